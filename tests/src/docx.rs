//! Builds small Word files. The free functions return WordprocessingML, to be joined and nested at will.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveWriter};

const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\r\n";
const RELATIONSHIP: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const CONTENT_TYPE: &str = "application/vnd.openxmlformats-officedocument.wordprocessingml";
const NAMESPACES: &str = concat!(
    r#"xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" "#,
    r#"xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships" "#,
    r#"xmlns:wp="http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing" "#,
    r#"xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" "#,
    r#"xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" "#,
    r#"xmlns:w14="http://schemas.microsoft.com/office/word/2010/wordml" "#,
    r#"xmlns:wps="http://schemas.microsoft.com/office/word/2010/wordprocessingShape" "#,
    r#"xmlns:v="urn:schemas-microsoft-com:vml" mc:Ignorable="w14""#,
);
const STYLES: &str = r#"<w:style w:type="paragraph" w:default="1" w:styleId="Normal"><w:name w:val="Normal"/>
<w:pPr><w:spacing w:after="120"/></w:pPr><w:rPr><w:sz w:val="22"/></w:rPr></w:style>
<w:style w:type="paragraph" w:styleId="Title"><w:name w:val="Title"/><w:basedOn w:val="Normal"/>
<w:rPr><w:b/><w:sz w:val="44"/></w:rPr></w:style>
<w:style w:type="paragraph" w:styleId="Heading1"><w:name w:val="heading 1"/><w:basedOn w:val="Normal"/>
<w:pPr><w:spacing w:before="240"/><w:outlineLvl w:val="0"/></w:pPr><w:rPr><w:b/><w:sz w:val="30"/></w:rPr></w:style>
<w:style w:type="paragraph" w:styleId="Heading2"><w:name w:val="heading 2"/><w:basedOn w:val="Normal"/>
<w:pPr><w:outlineLvl w:val="1"/></w:pPr><w:rPr><w:b/><w:sz w:val="26"/></w:rPr></w:style>
<w:style w:type="paragraph" w:styleId="ClauseText"><w:name w:val="Clause Text"/><w:basedOn w:val="Normal"/>
<w:pPr><w:ind w:left="567"/></w:pPr></w:style>
<w:style w:type="character" w:styleId="Strong"><w:name w:val="Strong"/><w:rPr><w:b/></w:rPr></w:style>"#;

/// A zip entry's name and its uncompressed bytes.
pub type Entry = (String, Vec<u8>);

/// A document with the paragraph styles Normal, Title, Heading 1, Heading 2 and Clause Text.
#[derive(Clone)]
pub struct Docx {
    body: String,
    parts: Vec<Part>,
}

#[derive(Clone)]
struct Part {
    /// Serves as file name, relationship id, relationship type and content type.
    kind: &'static str,
    xml: String,
}

impl Docx {
    pub fn new(body: impl Into<String>) -> Self {
        Self { body: body.into(), parts: Vec::new() }.part("styles", "styles", STYLES)
    }

    /// One plain paragraph for each text.
    pub fn of(texts: &[&str]) -> Self {
        Self::new(texts.iter().map(|text| plain(text)).collect::<String>())
    }

    pub fn header(self, blocks: &str) -> Self {
        self.part("header", "hdr", blocks)
    }

    pub fn footer(self, blocks: &str) -> Self {
        self.part("footer", "ftr", blocks)
    }

    /// The note that [`FOOTNOTE_REFERENCE`] points to.
    pub fn footnote(self, blocks: &str) -> Self {
        self.part("footnotes", "footnotes", &format!(r#"<w:footnote w:id="1">{blocks}</w:footnote>"#))
    }

    /// The note that [`ENDNOTE_REFERENCE`] points to.
    pub fn endnote(self, blocks: &str) -> Self {
        self.part("endnotes", "endnotes", &format!(r#"<w:endnote w:id="1">{blocks}</w:endnote>"#))
    }

    /// The list that [`item`] belongs to. Its levels read "1.", "1.1" and "(a)".
    pub fn clauses(self) -> Self {
        let levels =
            [list_level(0, "decimal", "%1."), list_level(1, "decimal", "%1.%2"), list_level(2, "lowerLetter", "(%3)")];
        let list = r#"<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>"#;
        let definition = format!(r#"<w:abstractNum w:abstractNumId="0">{}</w:abstractNum>"#, levels.concat());
        self.part("numbering", "numbering", &(definition + list))
    }

    /// Adds more `w:style` elements.
    pub fn styles(mut self, styles: &str) -> Self {
        self.parts[0].xml = self.parts[0].xml.replace("</w:styles>", &format!("{styles}</w:styles>"));
        self
    }

    /// Adds `word/KIND.xml`.
    pub fn part(mut self, kind: &'static str, root: &str, content: &str) -> Self {
        self.parts.push(Part { kind, xml: format!("<w:{root} {NAMESPACES}>{content}</w:{root}>") });
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        zip(&self.entries())
    }

    pub fn entries(&self) -> Vec<Entry> {
        let mut types =
            format!(r#"<Override PartName="/word/document.xml" ContentType="{CONTENT_TYPE}.document.main+xml"/>"#);
        let mut related = format!(
            r#"<Relationship Id="link" Type="{RELATIONSHIP}/hyperlink" Target="https://example.com/" TargetMode="External"/>"#
        );
        let mut section = String::new();
        for Part { kind, .. } in &self.parts {
            types += &format!(r#"<Override PartName="/word/{kind}.xml" ContentType="{CONTENT_TYPE}.{kind}+xml"/>"#);
            related += &format!(r#"<Relationship Id="{kind}" Type="{RELATIONSHIP}/{kind}" Target="{kind}.xml"/>"#);
            if matches!(*kind, "header" | "footer") {
                section += &format!(r#"<w:{kind}Reference w:type="default" r:id="{kind}"/>"#);
            }
        }
        let package = "http://schemas.openxmlformats.org/package/2006";
        let relationships =
            |list: &str| format!(r#"<Relationships xmlns="{package}/relationships">{list}</Relationships>"#);
        let main =
            format!(r#"<Relationship Id="main" Type="{RELATIONSHIP}/officeDocument" Target="word/document.xml"/>"#);
        let defaults = concat!(
            r#"<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>"#,
            r#"<Default Extension="xml" ContentType="application/xml"/>"#,
        );
        let page = r#"<w:pgSz w:w="11906" w:h="16838"/><w:pgMar w:top="1440" w:right="1440" w:bottom="1440" w:left="1440" w:header="708" w:footer="708" w:gutter="0"/>"#;
        let body = format!("<w:body>{}<w:sectPr>{section}{page}</w:sectPr></w:body>", self.body);
        [
            (
                "[Content_Types].xml".into(),
                format!(r#"<Types xmlns="{package}/content-types">{defaults}{types}</Types>"#),
            ),
            ("_rels/.rels".into(), relationships(&main)),
            ("word/_rels/document.xml.rels".into(), relationships(&related)),
            ("word/document.xml".into(), format!("<w:document {NAMESPACES}>{body}</w:document>")),
        ]
        .into_iter()
        .chain(self.parts.iter().map(|part| (format!("word/{}.xml", part.kind), part.xml.clone())))
        .map(|(name, xml)| (name, format!("{DECLARATION}{xml}").into_bytes()))
        .collect()
    }
}

pub const FOOTNOTE_REFERENCE: &str = r#"<w:r><w:footnoteReference w:id="1"/></w:r>"#;
pub const ENDNOTE_REFERENCE: &str = r#"<w:r><w:endnoteReference w:id="1"/></w:r>"#;

/// A paragraph of one run.
pub fn plain(text: &str) -> String {
    paragraph(&[&run(text)])
}

pub fn paragraph(content: &[&str]) -> String {
    format!("<w:p>{}</w:p>", content.concat())
}

pub fn styled(style_id: &str, text: &str) -> String {
    paragraph(&[&format!(r#"<w:pPr><w:pStyle w:val="{style_id}"/></w:pPr>"#), &run(text)])
}

/// A paragraph in list number `list`, at a depth counted from 0.
pub fn item(list: u32, depth: u32, text: &str) -> String {
    let numbering = format!(r#"<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list}"/></w:numPr>"#);
    paragraph(&[&format!("<w:pPr>{numbering}</w:pPr>"), &run(text)])
}

pub fn list_level(depth: u32, format: &str, pattern: &str) -> String {
    format!(
        r#"<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{format}"/><w:lvlText w:val="{pattern}"/></w:lvl>"#
    )
}

pub fn run(text: &str) -> String {
    format!("<w:r>{}</w:r>", text_element(text))
}

/// A run with properties such as `<w:b/>`.
pub fn formatted(properties: &str, text: &str) -> String {
    format!("<w:r><w:rPr>{properties}</w:rPr>{}</w:r>", text_element(text))
}

pub fn bold(text: &str) -> String {
    formatted("<w:b/>", text)
}

pub fn link(text: &str) -> String {
    format!(r#"<w:hyperlink r:id="link">{}</w:hyperlink>"#, formatted(r#"<w:u w:val="single"/>"#, text))
}

/// A complex field.
pub fn field(instruction: &str, result: &str) -> String {
    let mark = |kind: &str| format!(r#"<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>"#);
    let instruction = format!(r#"<w:r><w:instrText xml:space="preserve"> {instruction} </w:instrText></w:r>"#);
    [mark("begin"), instruction, mark("separate"), run(result), mark("end")].concat()
}

pub fn bookmark(id: u32, content: &str) -> String {
    format!(r#"<w:bookmarkStart w:id="{id}" w:name="mark{id}"/>{content}<w:bookmarkEnd w:id="{id}"/>"#)
}

/// A pending insertion.
pub fn inserted(id: u32, author: &str, text: &str) -> String {
    format!(r#"<w:ins w:id="{id}" w:author="{author}" w:date="2025-03-04T09:30:00Z">{}</w:ins>"#, run(text))
}

/// A pending deletion.
pub fn deleted(id: u32, author: &str, text: &str) -> String {
    let run = run(text).replace("w:t ", "w:delText ").replace("w:t>", "w:delText>");
    format!(r#"<w:del w:id="{id}" w:author="{author}" w:date="2025-03-04T09:30:00Z">{run}</w:del>"#)
}

/// Holds runs inside a paragraph, or paragraphs outside one.
pub fn content_control(content: &str) -> String {
    format!(r#"<w:sdt><w:sdtPr><w:alias w:val="Term"/></w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>"#)
}

/// A run with a text box, stored twice as Word does it.
pub fn text_box(blocks: &str) -> String {
    let content = format!("<w:txbxContent>{blocks}</w:txbxContent>");
    format!(
        r#"<w:r><mc:AlternateContent><mc:Choice Requires="wps"><w:drawing><wp:inline>
<wp:extent cx="2743200" cy="685800"/><wp:docPr id="1" name="Box"/><a:graphic>
<a:graphicData uri="http://schemas.microsoft.com/office/word/2010/wordprocessingShape"><wps:wsp><wps:cNvSpPr txBox="1"/>
<wps:spPr><a:prstGeom prst="rect"/></wps:spPr><wps:txbx>{content}</wps:txbx><wps:bodyPr/></wps:wsp></a:graphicData>
</a:graphic></wp:inline></w:drawing></mc:Choice><mc:Fallback><w:pict><v:rect style="width:216pt;height:54pt">
<v:textbox>{content}</v:textbox></v:rect></w:pict></mc:Fallback></mc:AlternateContent></w:r>"#
    )
}

/// A ruled table with one plain paragraph in each cell.
pub fn table(rows: &[&[&str]]) -> String {
    let columns = rows[0].len();
    let grid = format!(r#"<w:gridCol w:w="{}"/>"#, 9000 / columns).repeat(columns);
    let borders = ["top", "left", "bottom", "right", "insideH", "insideV"]
        .map(|edge| format!(r#"<w:{edge} w:val="single" w:sz="4"/>"#))
        .concat();
    let cell = |text: &&str| ["<w:tc>", &plain(text), "</w:tc>"].concat();
    let row = |cells: &&[&str]| ["<w:tr>", &cells.iter().map(cell).collect::<String>(), "</w:tr>"].concat();
    let rows: String = rows.iter().map(row).collect();
    format!(
        r#"<w:tbl><w:tblPr><w:tblW w:w="9000" w:type="dxa"/><w:tblBorders>{borders}</w:tblBorders></w:tblPr><w:tblGrid>{grid}</w:tblGrid>{rows}</w:tbl>"#
    )
}

fn text_element(text: &str) -> String {
    format!(r#"<w:t xml:space="preserve">{}</w:t>"#, text.replace('&', "&amp;").replace('<', "&lt;"))
}

pub fn zip(entries: &[Entry]) -> Vec<u8> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    add_entries(&mut archive, entries);
    archive.finish().unwrap()
}

pub fn add_entries(archive: &mut ZipArchiveWriter<Vec<u8>>, entries: &[Entry]) {
    for (name, bytes) in entries {
        let file = archive.new_file(name.as_str()).compression_method(CompressionMethod::DEFLATE);
        let (mut entry, config) = file.start().unwrap();
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::default()));
        writer.write_all(bytes).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
}

/// The entries in their order, with sizes and checksums verified.
pub fn unzip(bytes: &[u8]) -> Vec<Entry> {
    let archive = ZipArchive::from_slice(bytes).unwrap();
    let (mut records, mut entries) = (archive.entries(), Vec::new());
    while let Some(record) = records.next_entry().unwrap() {
        let entry = archive.get_entry(record.wayfinder()).unwrap();
        let reader: Box<dyn Read> = match record.compression_method() {
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
            _ => Box::new(entry.data()),
        };
        let mut content = Vec::new();
        entry.verifying_reader(reader).read_to_end(&mut content).unwrap();
        entries.push((String::from_utf8(record.file_path().as_ref().to_vec()).unwrap(), content));
    }
    entries
}
