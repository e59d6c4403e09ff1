//! Inserting, deleting, moving and formatting paragraphs.

use bulkhead_tests::docx::*;
use serde_json::json;

use super::oracle::{Branch, Element, Verdict};
use super::session::*;

const THIRD: &str = "p:00000003";

fn clauses(body: &[String]) -> Session {
    Session::open(&Docx::new(body.concat()).clauses().bytes())
}

/// Each paragraph's text and list once our revisions are accepted.
fn listed(session: &Session) -> Vec<String> {
    let accepted = session.accepted();
    accepted.looks("w:numId", "w:val").iter().map(|(text, list)| format!("{text}:{}", list.unwrap_or("-"))).collect()
}

#[test]
fn a_new_paragraph_takes_on_its_neighbours_number_and_can_be_edited() {
    let session = clauses(&[item(1, 0, "Fees"), item(1, 1, "Pay"), item(1, 1, "Tax"), plain("End")]);
    let new = session.add("after", SECOND, "Interest is due");
    session.add("before", &new, "Invoices");
    session.add("before", FIRST, "Scope");
    session.replace(&new, "due", "owed").ok();
    assert_eq!(
        session.lines(),
        ["1. Scope", "2. Fees", "2.1 Pay", "2.2 Invoices", "2.3 Interest is owed", "2.4 Tax", "End"]
    );
    assert_eq!(listed(&session), ["Scope:1", "Fees:1", "Pay:1", "Invoices:1", "Interest is owed:1", "Tax:1", "End:-"]);
    assert_eq!(session.redlines()[4], "{+Interest is owed+}");
    assert_eq!(session.save_intact().needless_rewrite(&super::oracle::Package::read(&session.original), AUTHOR), None);
}

#[test]
fn new_text_looks_like_most_of_its_neighbour_and_a_style_brings_its_numbering() {
    let heading = item(1, 0, "Fees").replace("<w:pPr>", r#"<w:pPr><w:pStyle w:val="Heading1"/>"#);
    let clause = paragraph(&[&bold("Pay. "), &formatted("<w:i/>", "Within thirty days."), &link("Terms")]);
    let session = clauses(&[heading, clause, plain("End")]);
    for (text, style) in [("Title", Some("Title")), ("Tax", Some("Heading 1")), ("More", None)] {
        session.edit("insert_paragraph", SECOND, json!({"text": text, "style": style})).ok();
    }
    assert_eq!(session.lines()[2..], ["More", "2. Tax", "Title", "End"]);
    let accepted = session.accepted();
    let styles: Vec<_> = accepted.looks("w:pStyle", "w:val").into_iter().map(|(_, style)| style).collect();
    assert_eq!(styles[2..], [None, Some("Heading1"), Some("Title"), None]);
    assert_eq!((accepted.all("w:i").len(), accepted.all("w:b").len()), (2, 1));
}

#[test]
fn deleting_a_list_item_leaves_no_bare_number_wherever_it_is() {
    let cell = |content: String| table(&[&["x"]]).replace(&plain("x"), &content);
    let section = item(1, 0, "gone").replace("</w:pPr>", "<w:sectPr/></w:pPr>");
    for (body, expected) in [
        (vec![item(1, 0, "gone"), plain("b")], vec!["b:-"]),
        (vec![plain("a"), item(1, 0, "gone")], vec!["a:-"]),
        (vec![item(1, 0, "a"), item(1, 0, "gone"), plain("gone")], vec!["a:1"]),
        (vec![cell(plain("a") + &item(1, 0, "gone")), plain("b")], vec!["a:-", "b:-"]),
        (vec![cell(item(1, 0, "gone")), plain("b")], vec![":0", "b:-"]),
        (vec![plain("a"), item(1, 0, "gone"), cell(plain("b")), plain("c")], vec!["a:-", "b:-", "c:-"]),
        (vec![plain("a"), section, plain("b")], vec!["a:-", "b:-"]),
    ] {
        let session = clauses(&body);
        for node in session.nodes().iter().filter(|node| node["preview"] == "gone") {
            session.remove(&string(&node["node_id"])).ok();
        }
        assert_eq!(listed(&session), expected);
        assert_eq!(session.accepted().all("w:sectPr").len(), body.concat().matches("<w:sectPr").count() + 1);
    }
}

#[test]
fn the_only_paragraph_can_be_replaced_by_new_ones() {
    let session = clauses(&[item(1, 0, "old")]);
    session.remove(FIRST).ok();
    session.replace(FIRST, "old", "x").refusal("node_not_found");
    let new = session.add("after", FIRST, "one");
    session.add("after", &new, "two");
    assert_eq!(listed(&session), ["one:1", "two:1"]);
}

#[test]
fn a_deleted_paragraph_takes_its_notes_boxes_and_equations_along() {
    let math = r#"<m:oMath xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"><m:r><m:t>x</m:t></m:r></m:oMath>"#;
    let full = paragraph(&[&run("a"), FOOTNOTE_REFERENCE, &text_box(&plain("Box")), math, &field("PAGE", "1")]);
    let session = Session::open(&Docx::new(full + &plain("b")).footnote(&plain("Note")).bytes());
    session.edit("delete_paragraph", FIRST, json!({"before": "other words"})).refusal("before_mismatch");
    session.remove(FIRST).ok();
    assert_eq!(session.lines(), ["b", "Note"]);
    assert_eq!(session.accepted().all("w:body")[0].children[0].children.len(), 1);
}

#[test]
fn a_move_is_a_word_move_and_keeps_the_paragraphs_id_and_edits() {
    let moved = paragraph(&[&bookmark(7, &bold("Pay")), &run(" in thirty days, see "), &link("terms")]);
    let session = clauses(&[moved, plain("Second"), plain("Third")]);
    session.replace(FIRST, "thirty", "sixty").ok();
    let relocation = session.relocate(FIRST, "after", SECOND).ok();
    session.delete(FIRST, " days").ok();
    assert_eq!(session.ids(), [SECOND, FIRST, THIRD]);
    let saved = session.save_intact();
    assert_eq!(saved.redlines(AUTHOR)[0], "[-Pay in thirty days, see terms-]");
    assert_eq!(saved.redlines(AUTHOR)[2], "{+Pay in [-thirty-]sixty[- days-], see terms+}");
    let names =
        ["w:moveFromRangeStart", "w:moveToRangeStart"].map(|name| saved.all(name)[0].attribute("w:name").unwrap());
    assert_eq!(names[0], names[1]);
    assert_eq!(saved.all("w:instrText")[0].text, " HYPERLINK \"https://example.com/\" ");
    assert_eq!(session.accepted().texts(Branch::Choice), ["Second", "Pay in sixty, see terms", "Third"]);

    session.reject(&relocation).ok();
    assert_eq!(session.redlines()[0], "Pay in [-thirty-]{+sixty+}[- days-], see terms");
}

#[test]
fn the_last_paragraph_can_move_away_and_another_to_the_end() {
    let session = clauses(&[item(1, 0, "a"), plain("b"), plain("c")]);
    session.relocate(THIRD, "before", FIRST).ok();
    session.relocate(FIRST, "after", SECOND).ok();
    assert_eq!(listed(&session), ["c:-", "b:-", "a:1"]);
}

#[test]
fn paragraph_ops_that_cannot_work_are_refused_and_leave_no_trace() {
    let body = [plain("a"), paragraph(&[&run("b"), &text_box(&plain("Box"))])].concat();
    let session = Session::open(&Docx::new(body).footer(&plain("Footer")).bytes());
    for (code, op, node, fields) in [
        ("missing_field", "insert_paragraph", FIRST, json!({})),
        ("unknown_style", "insert_paragraph", FIRST, json!({"text": "x", "style": "Fancy"})),
        ("invalid_argument", "insert_paragraph", FIRST, json!({"text": "\u{b}"})),
        ("node_not_found", "insert_paragraph", "p:none", json!({"text": "x"})),
        ("missing_field", "move_paragraph", FIRST, json!({})),
        ("node_not_found", "move_paragraph", FIRST, json!({"target_id": "p:none"})),
        ("invalid_argument", "move_paragraph", FIRST, json!({"target_id": FIRST})),
        ("unsupported_edit", "move_paragraph", FIRST, json!({"target_id": session.find("Footer")})),
        ("unsupported_edit", "move_paragraph", SECOND, json!({"target_id": FIRST})),
        ("missing_field", "format_text", FIRST, json!({"before": "a"})),
        ("before_mismatch", "format_text", FIRST, json!({"before": "z", "bold": true})),
    ] {
        assert_eq!(session.edit(op, node, fields.clone()).error()["error"], code, "{op} {fields}");
    }
    assert_eq!(session.records().len(), 1);
    assert!(unzip(&session.save()) == unzip(&session.original));
}

#[test]
fn formatting_covers_just_the_stretch_and_records_the_old_properties() {
    let session = clauses(&[paragraph(&[&run("a fee, a "), &formatted("<w:i/><w:sz w:val=\"20\"/>", "fee due")])]);
    session.edit("format_text", FIRST, json!({"before": "a fee", "bold": true})).refusal("ambiguous_match");
    session.edit("format_text", FIRST, json!({"before": "a fee", "occurrence": 2, "bold": true, "italic": false})).ok();
    let saved = session.save_intact();
    assert_eq!(saved.all("w:rPrChange").len(), 2);
    let describe = |run: &&Element| {
        let properties = run.child("w:rPr").into_iter().flat_map(|properties| &properties.children);
        let properties =
            properties.map(|it| format!(" {}{}", &it.name[2..], it.attribute("w:val").unwrap_or_default()));
        format!("{}|{}", run.child("w:t").unwrap().text, properties.collect::<String>())
    };
    let runs: Vec<_> = saved.resolved(AUTHOR, Verdict::Accept).all("w:r").iter().map(describe).collect();
    assert_eq!(runs, ["a fee, |", "a | b bCs i0 iCs0", "fee| b bCs i0 iCs0 sz20", " due| i sz20"]);
}

#[test]
fn ids_of_new_paragraphs_outlast_rejects_and_restarts() {
    let mut session = Session::of(&["a", "b"]);
    let first = session.edit("insert_paragraph", FIRST, json!({"text": "one"})).ok();
    let second = session.add("after", SECOND, "the first fee and the second fee are due");
    let shadowing = session.replace(&second, "first fee", "deposit").ok();
    session.replace(&second, "fee", "sum").ok();
    session.reject(&first).ok();
    session.reject(&shadowing).ok();
    session.crash();
    assert_eq!(session.text(&second), "the first fee and the second sum are due");
    session.reject(&session.events()[0]).refusal("dependent_change");
}
