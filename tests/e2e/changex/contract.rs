//! A short contract with something of everything.

use bulkhead_tests::docx::*;

pub fn clause(depth: u32, content: &[&str]) -> String {
    let numbering = format!(r#"<w:pPr><w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="1"/></w:numPr></w:pPr>"#);
    paragraph(&[&numbering, &content.concat()])
}

pub fn target(id: u32, content: &str) -> String {
    format!(r#"<w:bookmarkStart w:id="{id}" w:name="_Ref{id}"/>{content}<w:bookmarkEnd w:id="{id}"/>"#)
}

pub fn reference(id: u32, number: &str) -> String {
    field(&format!(r"REF _Ref{id} \r \h"), number)
}

pub fn body() -> Vec<String> {
    vec![
        styled("Title", "Hosting Agreement"),
        paragraph(&[
            &run("Between Alder Limited (the “"),
            &bold("Supplier"),
            &run("”) and Birch Limited (the “Customer”)."),
        ]),
        item(1, 0, "Services"),
        clause(
            1,
            &[
                &bold("Standard."),
                &run(" The Supplier shall run the platform as the "),
                &link("service guide"),
                &run(" describes, and shall:"),
            ],
        ),
        item(1, 2, "keep a copy of all data for six years; and"),
        clause(2, &[&run("report every outage within one hour."), FOOTNOTE_REFERENCE]),
        item(1, 1, "The Supplier shall keep records of all work. The Customer may inspect them on notice."),
        item(1, 0, "Payment"),
        clause(1, &[&target(7, &run("The Customer shall pay each invoice within 30 days of its date."))]),
        table(&[&["Role", "Day rate"], &["Lead engineer", "EUR 1,450"], &["Engineer", "EUR 980"]]),
        item(1, 0, "Liability"),
        clause(
            1,
            &[
                &bold("Cap."),
                &run(" Subject to clause "),
                &reference(7, "2.1"),
                &run(", liability shall not exceed 50% of the sums paid."),
            ],
        ),
        item(1, 1, "The Supplier shall hold insurance of at least £5,000,000."),
        paragraph(&[&run("Signed for the parties."), &text_box(&plain("Strictly confidential draft"))]),
    ]
}

pub fn with_body(body: &[String]) -> Docx {
    let note = paragraph(&["<w:r><w:footnoteRef/></w:r>", &run(" Measured from the first alert.")]);
    let footer = paragraph(&[&run("Hosting Agreement, page "), &field("PAGE", "1")]);
    Docx::new(body.concat()).clauses().footnote(&note).footer(&footer)
}

pub fn contract() -> Vec<u8> {
    with_body(&body()).bytes()
}

/// The file with some of its XML replaced, in whichever part that is.
#[track_caller]
pub fn tampered(file: &[u8], changes: &[(&str, &str)]) -> Vec<u8> {
    let mut entries = unzip(file);
    for (old, new) in changes {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (_, bytes) =
            entries.iter_mut().find(|(_, bytes)| text(bytes).contains(old)).unwrap_or_else(|| panic!("no {old}"));
        *bytes = text(bytes).replace(old, new).into_bytes();
    }
    zip(&entries)
}

/// Adds a part that `source` refers to as `id`. The package itself is the empty name.
pub fn with_part(file: &[u8], source: &str, (id, kind): (&str, &str), name: &str, content: &[u8]) -> Vec<u8> {
    let mut entries = unzip(file);
    let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
    let link = format!(r#"<Relationship Id="{id}" Type="{kind}" Target="/{name}"/></Relationships>"#);
    let links = if source.is_empty() { "_rels/.rels".into() } else { format!("word/_rels/{source}.rels") };
    for (known, bytes) in &mut entries {
        let text = String::from_utf8_lossy(bytes).into_owned();
        if *known == links {
            *bytes = text.replace("</Relationships>", &link).into();
        } else if known == "[Content_Types].xml" && name.ends_with(".png") {
            *bytes = text
                .replace("</Types>", &format!(r#"<Override PartName="/{name}" ContentType="image/png"/></Types>"#))
                .into();
        }
    }
    entries.push((name.into(), content.into()));
    zip(&entries)
}

pub fn picture(link: &str, description: &str) -> String {
    format!(
        r#"<w:r><w:drawing><wp:inline><wp:extent cx="9525" cy="9525"/><wp:docPr id="5" name="Picture" descr="{description}"/>
<a:graphic><a:graphicData uri="picture"><a:blip r:embed="{link}"/></a:graphicData></a:graphic></wp:inline></w:drawing></w:r>"#
    )
}
