//! An input is a zip file, or the XML of a document's parts, apart by form feeds, which is then zipped.

use std::sync::LazyLock;

use changex::fuzzing::{Opened, zip};

use crate::{Target, journal, mutate};

pub const TARGET: Target = Target { seeds, mutate: mutate::xml, check };

const NAMESPACES: &str = concat!(
    r#"xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" "#,
    r#"xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006""#,
);
const BODY: &str = r#"<w:body>
<w:p><w:pPr><w:pStyle w:val="H"/><w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr></w:pPr>
<w:r><w:rPr><w:b/></w:rPr><w:t>one two</w:t><w:tab/><w:t>thr&#233;e two</w:t><w:br/></w:r></w:p>
<w:p><w:commentRangeStart w:id="1"/><w:ins w:id="2" w:author="A"><w:r><w:t>one</w:t></w:r></w:ins>
<w:del w:id="3" w:author="A"><w:r><w:delText>old</w:delText></w:r></w:del><w:commentRangeEnd w:id="1"/>
<w:r><w:commentReference w:id="1"/></w:r><w:hyperlink w:anchor="a"><w:r><w:t>two</w:t></w:r></w:hyperlink></w:p>
<w:p><w:pPr><w:rPr><w:ins w:id="4" w:author="B"/></w:rPr><w:pPrChange w:id="5"><w:pPr/></w:pPrChange></w:pPr>
<w:r><w:fldChar w:fldCharType="begin"/></w:r><w:r><w:instrText>PAGE</w:instrText></w:r>
<w:r><w:fldChar w:fldCharType="separate"/></w:r><w:r><w:t>one</w:t></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>
<w:r><w:footnoteReference w:id="1"/></w:r></w:p>
<w:tbl><w:tr><w:tc><w:tcPr><w:vMerge w:val="restart"/></w:tcPr><w:p><w:r><w:t>one</w:t></w:r></w:p></w:tc></w:tr>
<w:tr><w:trPr><w:ins w:id="6" w:author="A"/></w:trPr><w:tc><w:p/></w:tc></w:tr></w:tbl>
<w:sdt><w:sdtContent><w:p><w:bookmarkStart w:id="7" w:name="a"/><w:bookmarkEnd w:id="7"/></w:p></w:sdtContent></w:sdt>
<w:p><w:r><mc:AlternateContent><mc:Choice><w:txbxContent><w:p><w:r><w:t>one</w:t></w:r></w:p></w:txbxContent></mc:Choice>
<mc:Fallback><w:txbxContent><w:p><w:r><w:t>one</w:t></w:r></w:p></w:txbxContent></mc:Fallback></mc:AlternateContent></w:r></w:p>
<w:p><w:moveTo w:id="8" w:author="B"><w:r><w:t>two</w:t></w:r></w:moveTo></w:p>
<w:p><w:r><w:rPr><w:rPrChange w:id="9"><w:rPr/></w:rPrChange></w:rPr><w:t>one</w:t></w:r></w:p><w:sectPr/></w:body>"#;
const STYLES: &str = r#"<w:style w:type="paragraph" w:styleId="N" w:default="1"><w:name w:val="Normal"/></w:style>
<w:style w:type="paragraph" w:styleId="H"><w:name w:val="heading 1"/><w:basedOn w:val="N"/>
<w:pPr><w:outlineLvl w:val="0"/></w:pPr></w:style>"#;
const NUMBERING: &str = r#"<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="0"><w:start w:val="1"/>
<w:numFmt w:val="lowerRoman"/><w:lvlText w:val="%1."/></w:lvl><w:lvl w:ilvl="1"><w:numFmt w:val="upperLetter"/></w:lvl>
</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/>
<w:lvlOverride w:ilvl="0"><w:startOverride w:val="3"/></w:lvlOverride></w:num>"#;
const PARTS: [(&str, &str); 5] = [
    ("document", BODY),
    ("styles", STYLES),
    ("numbering", NUMBERING),
    ("comments", r#"<w:comment w:id="1" w:author="A"><w:p><w:r><w:t>Why?</w:t></w:r></w:p></w:comment>"#),
    ("footnotes", r#"<w:footnote w:id="1"><w:p><w:r><w:t>one</w:t></w:r></w:p></w:footnote>"#),
];

pub static SAMPLE: LazyLock<Vec<u8>> = LazyLock::new(|| package(&sample_parts()));

fn sample_parts() -> Vec<u8> {
    PARTS.map(|(name, content)| format!("<w:{name} {NAMESPACES}>{content}</w:{name}>")).join("\x0C").into()
}

fn seeds() -> Vec<Vec<u8>> {
    // The second is deflated, as ChangeX wrote it.
    vec![sample_parts(), Opened::new(&SAMPLE, &journal::SAMPLE).unwrap().save(false).unwrap()]
}

fn package(parts: &[u8]) -> Vec<u8> {
    let link =
        |kind: &str, target: &str| format!(r#"<Relationship Id="{kind}" Type="x/{kind}" Target="{target}.xml"/>"#);
    let list = |links: String| format!("<Relationships>{links}</Relationships>");
    let root = list(link("officeDocument", "word/document"));
    let related = list(PARTS[1..].iter().map(|(name, _)| link(name, name)).collect());
    let names = PARTS.map(|(name, _)| format!("word/{name}.xml"));
    let fixed = [
        ("[Content_Types].xml", "<Types></Types>"),
        ("_rels/.rels", &root),
        ("word/_rels/document.xml.rels", &related),
    ];
    let parts = names.iter().map(String::as_str).zip(parts.split(|byte| *byte == b'\x0C'));
    zip(fixed.map(|(name, text)| (name, text.as_bytes())).into_iter().chain(parts))
}

fn check(input: &[u8]) {
    if input.starts_with(b"PK") {
        // Parts that are read only on demand may be damaged here, so only an unedited copy is sure to save.
        let Ok(opened) = Opened::new(input, &journal::EMPTY) else { return };
        let saved = opened.save(false).expect("what opens saves");
        assert_eq!(Opened::new(&saved, &journal::EMPTY).expect("what was saved opens").texts(), opened.texts());
    } else if let Ok(opened) = Opened::new(&package(input), &journal::SAMPLE) {
        assert_saves(&opened);
    }
}

pub fn assert_saves(opened: &Opened) {
    opened.review().expect("what opens can be reviewed");
    let reopen = |is_clean| {
        let saved = opened.save(is_clean).expect("what opens saves");
        Opened::new(&saved, &journal::EMPTY).expect("what was saved opens")
    };
    reopen(false);
    reopen(true);
}
