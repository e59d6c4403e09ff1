//! What a model reads is what a person sees.

use bulkhead_tests::docx::*;
use serde_json::json;

use super::session::*;

fn open(content: &[&str]) -> Session {
    Session::open(&Docx::new(paragraph(content) + &plain("End")).bytes())
}

#[test]
fn text_that_is_not_on_the_page_is_marked_however_it_is_hidden() {
    let styles = r#"<w:style w:type="character" w:styleId="Secret"><w:rPr><w:vanish/></w:rPr></w:style>
        <w:style w:type="paragraph" w:styleId="Note"><w:name w:val="Note"/><w:rPr><w:vanish/></w:rPr></w:style>"#;
    let ways = ["<w:vanish/>", r#"<w:rStyle w:val="Secret"/>"#, r#"<w:color w:val="FFFFFF"/>"#, r#"<w:sz w:val="2"/>"#];
    let hiding = ways.map(|way| paragraph(&[&run("Fees rise. "), &formatted(way, "rise")])).concat();
    let shown = paragraph(&[
        &formatted(r#"<w:rStyle w:val="Secret"/><w:vanish w:val="0"/>"#, "Seen "),
        &formatted("<w:strike/>", "struck"),
    ]);
    let session = Session::open(&Docx::new(hiding + &styled("Note", "All of it") + &shown).styles(styles).bytes());
    let nodes = session.nodes();
    for node in &nodes[..4] {
        assert_eq!(node["hidden"], json!([{"text": "rise", "occurrence": 2}]));
    }
    assert_eq!((&nodes[4]["hidden"], &nodes[5]["hidden"]), (&json!([{"text": "All of it"}]), &json!(null)));
    assert_eq!(session.read(FIRST)["hidden"], nodes[0]["hidden"]);
    assert_eq!(session.call("find_text", json!({"query": "rise"})).ok()["matches"][1]["hidden"], nodes[0]["hidden"]);
    assert_eq!(session.read("p:00000006")["struck_through"], json!([{"text": "struck"}]));
    assert!(string(&session.call("render_review", json!({})).ok()["report"]).contains("[hidden:"));

    for id in &session.ids()[..5] {
        session.insert(id, None, "Seen").ok();
    }
    session.add("after", "p:00000005", "Seen too");
    let next = session.hand_over("Reader");
    let hidden: Vec<_> =
        next.nodes().iter().map(|node| node["hidden"][0]["text"].as_str().unwrap_or("").to_owned()).collect();
    assert_eq!(hidden, ["rise", "rise", "rise", "rise", "All of it", "", ""]);
}

#[test]
fn symbols_equations_ruby_and_form_fields_read_as_they_are_drawn() {
    let math = |text: &str| format!("<m:r><m:t>{text}</m:t></m:r>");
    let equation = format!(
        r#"<m:oMath xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"><m:f><m:num>{}</m:num><m:den>{}</m:den></m:f></m:oMath>"#,
        math("a+b"),
        math("2")
    );
    let ruby =
        format!("<w:r><w:ruby><w:rt>{}</w:rt><w:rubyBase>{}</w:rubyBase></w:ruby></w:r>", run("こう"), run("甲"));
    let check_box = field("FORMCHECKBOX", "")
        .replace(r#""begin"/>"#, r#""begin"><w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData></w:fldChar>"#);
    let (at_most, micro) =
        (r#"<w:r><w:sym w:font="Symbol" w:char="F0A3"/></w:r>"#, formatted(r#"<w:rFonts w:ascii="Symbol"/>"#, "m"));
    let page = r#"<w:r><w:br w:type="page"/></w:r>"#;
    let session = open(&[
        &run("A dose "),
        at_most,
        &run(" 50 "),
        &micro,
        &run("g or "),
        &equation,
        page,
        &ruby,
        &run(" agrees "),
        &check_box,
        &run(" to all of this."),
    ]);
    assert_eq!(session.text(FIRST), "A dose ≤ 50 μg or (a+b)/2\n甲(こう) agrees ☒ to all of this.");
    assert!(session.replace(FIRST, "a+b", "a").refusal("unsupported_edit").contains("equation"));
    assert!(session.replace(FIRST, "☒", "☐").refusal("unsupported_edit").contains("form field"));
    session.replace(FIRST, "≤ 50 μg", "< 60 μg").ok();
    session.delete(FIRST, " or (a+b)/2").ok();
    let expected = "A dose < 60 μg\n甲(こう) agrees ☒ to all of this.";
    assert_eq!((session.text(FIRST), session.hand_over("Reader").text(FIRST)), (expected.into(), expected.into()));
    session.save_intact();
}

#[test]
fn notes_fields_and_pictures_are_named_beside_the_text() {
    let picture =
        r#"<w:r><w:drawing><wp:inline><wp:docPr id="1" name="" descr="A seal"/></wp:inline></w:drawing></w:r>"#;
    let content = paragraph(&[&run("Due"), FOOTNOTE_REFERENCE, &run(" on "), &field("DATE", "1 May"), picture]);
    let session = Session::open(&Docx::new(content).footnote(&plain("Net of tax")).bytes());
    let read = session.read(FIRST);
    assert_eq!(read["fields"], json!([{"text": "1 May", "instruction": "DATE"}]));
    let objects = json!([{"kind": "footnote", "after": "Due", "node_id": "p:x1"}, {"kind": "picture", "after": "Due on 1 May", "text": "A seal"}]);
    assert_eq!(read["objects"], objects);
    let removed = json!(["the footnote \"Net of tax\"", "the DATE field \"1 May\"", "a picture or another object"]);
    assert_eq!(session.remove(FIRST).ok()["also_removed"], removed);
}

#[test]
fn revisions_say_what_they_change() {
    let by = r#"w:id="9" w:author="Other""#;
    let hidden = paragraph(&[&formatted(
        &format!("<w:vanish/><w:rPrChange {by}><w:rPr><w:b/></w:rPr></w:rPrChange>"),
        "shall not",
    )]);
    let old = format!(
        r#"<w:pPrChange {by}><w:pPr><w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr></w:pPr></w:pPrChange></w:pPr>"#
    );
    let cells = ["Licences", "1", "500"];
    let row = cells.iter().fold(table(&[&cells]), |row, text| row.replace(&run(text), &inserted(1, "Other", text)));
    let row = row.replace("<w:tr>", &format!("<w:tr><w:trPr><w:ins {by}/></w:trPr>"));
    let session = Session::open(
        &Docx::new(hidden + &item(1, 1, "Demoted").replace("</w:pPr>", &old) + &row + &plain("End")).clauses().bytes(),
    );
    let revisions = session.revisions();
    assert_eq!(revisions[0]["changes"], json!(["bold: on → off", "hidden: off → on"]));
    assert_eq!(revisions[1]["changes"], json!(["list level: 1 → 2"]));
    assert_eq!(revisions[2]["inserted"], "Licences\t1\t500");
}

#[test]
fn changes_come_in_pages() {
    let session = Session::of(&[FOX]);
    let edits: Vec<_> = (0..101).map(|_| json!({"op": "insert_paragraph", "node_id": FIRST, "text": "More"})).collect();
    session.call("edit_batch", json!({"edits": edits})).ok();
    let first = session.call("get_changes", json!({})).ok();
    let second = session.call("get_changes", json!({"cursor": first["next_cursor"]})).ok();
    assert_eq!((first["events"].as_array().unwrap().len(), &first["count"]), (100, &json!(101)));
    assert_eq!((&second["events"][0]["seq"], &second["next_cursor"]), (&json!(101), &json!(null)));
}
