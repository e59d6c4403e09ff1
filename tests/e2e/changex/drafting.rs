//! What is written is what a person would have typed, in the form that Word gives it.

use bulkhead_tests::docx::*;
use bulkhead_tests::{Client, Lifecycle};
use serde_json::json;

use super::oracle::{Branch, Package};
use super::session::*;

const TAIL: &str = " of the invoice date, in full and without set-off, to the account that the Supplier names.";

fn open(content: &[&str]) -> Session {
    Session::open(&Docx::new(paragraph(content) + &plain("End")).bytes())
}

/// Each inserted run's text, and the names of its properties.
fn new_runs(saved: &Package) -> Vec<String> {
    let runs = saved.all("w:ins").into_iter().flat_map(|it| &it.children);
    let described = runs.map(|run| {
        let properties = run.child("w:rPr").into_iter().flat_map(|it| &it.children);
        properties.fold(run.child("w:t").unwrap().text.clone(), |text, it| format!("{text} <{}>", it.name))
    });
    described.collect()
}

#[test]
fn a_replacement_marks_only_what_differs_and_each_word_keeps_its_look() {
    let session = open(&[&bold("Payment."), &run(" The Customer pays within 14 days"), &run(TAIL)]);
    session
        .replace(FIRST, "Payment. The Customer pays within 14 days", "Payment terms. A Buyer pays within 45 days")
        .ok();
    assert_eq!(
        session.redlines()[0],
        format!("Payment{{+ terms+}}. [-The Customer-]{{+A Buyer+}} pays within [-14-]{{+45+}} days{TAIL}")
    );
    assert_eq!(new_runs(&session.save_intact()), [" terms <w:b>", "A Buyer", "45"]);
}

#[test]
fn new_words_take_the_look_of_their_sentence() {
    let raised = formatted(r#"<w:vertAlign w:val="superscript"/>"#, "2");
    let session = open(&[
        &run("The area of 5 m"),
        &raised,
        &run(" is shown at "),
        &link("the site"),
        &run(" of the "),
        &bold("Supplier"),
    ]);
    session.insert(FIRST, Some("m2"), " net").ok();
    session.insert(FIRST, Some("site"), " today").ok();
    session.replace(FIRST, "Supplier", "Supplier and others").ok();
    let saved = session.save_intact();
    assert_eq!(new_runs(&saved), [" net", " today", " and others"]);
    assert!(saved.all("w:hyperlink")[0].child("w:ins").is_none());
}

#[test]
fn a_row_under_the_header_is_a_body_row() {
    let shaded =
        |text: &str| format!(r#"<w:tcPr><w:shd w:val="clear" w:fill="D9D9D9"/></w:tcPr>{}"#, paragraph(&[&bold(text)]));
    let rows: [&[&str]; 2] = [&["Item"], &["Hosting"]];
    for (rows, mark) in [(&rows[..], ""), (&rows[..], "<w:tblHeader/>"), (&rows[..1], "<w:tblHeader/>")] {
        let table = table(rows).replace(&plain("Item"), &shaded("Item")).replacen(
            "<w:tr>",
            &format!("<w:tr><w:trPr>{mark}</w:trPr>"),
            1,
        );
        let session = Session::open(&Docx::new(table + &plain("End")).bytes());
        session.edit("insert_row", "p:x1", json!({"cells": ["Set-up"]})).ok();
        let saved = session.save_intact();
        let counts = [saved.all("w:shd").len(), saved.all("w:tblHeader").len()];
        assert_eq!((new_runs(&saved), counts), (vec!["Set-up".into()], [1, usize::from(!mark.is_empty())]));
    }
}

#[test]
fn an_offer_that_its_author_takes_back_leaves_no_trace() {
    let first = Session::open(
        &Docx::new(plain(&format!("Pay in 14 days{TAIL}")) + &table(&[&["Fee"]]) + &plain("End")).bytes(),
    );
    first.replace(FIRST, "14", "30").ok();
    first.add("before", FIRST, "We waive 30 percent.");
    first.edit("insert_row", "p:x1", json!({"cells": ["Rebate of 30"]})).ok();
    for (author, moves, keeps_offer) in [(AUTHOR, false, false), (AUTHOR, true, false), ("Someone else", false, true)] {
        let session = first.hand_over(author);
        session.replace(&session.find("Pay in"), "30", "60").ok();
        session.remove(&session.find("waive")).ok();
        session.edit("delete_row", &session.find("Rebate"), json!({})).ok();
        if moves {
            session.relocate(&session.find("Pay in"), "before", &session.find("End")).ok();
        }
        let saved = session.save();
        assert_eq!(
            [">30<", "waive", "Rebate"].map(|it| body(&saved).contains(it)),
            [keeps_offer; 3],
            "{}",
            body(&saved)
        );
        if !moves && !keeps_offer {
            assert_eq!(
                Package::read(&saved).redlines(AUTHOR),
                [&format!("Pay in [-14-]{{+60+}} days{TAIL}"), "Fee", "End"]
            );
            assert_eq!(Package::read(&saved).damage(&Package::read(&first.original), AUTHOR), None);
        }
    }
}

#[test]
fn deleting_the_second_half_of_a_joined_paragraph_joins_no_more() {
    let joined = format!(
        r#"<w:p><w:pPr><w:rPr><w:del w:id="1" w:author="Other"/></w:rPr></w:pPr>{}</w:p>"#,
        run("First half, ")
    );
    for moves in [false, true] {
        let session =
            Session::open(&Docx::new(joined.clone() + &plain("second half.") + &plain("Law.") + &plain("End")).bytes());
        assert_eq!(session.read(FIRST)["joins_next"], true);
        if moves { session.relocate(SECOND, "after", "p:00000003") } else { session.remove(SECOND) }.ok();
        session.save_intact();
        assert_eq!(Package::read(&session.save_clean()).texts(Branch::Choice)[..2], ["First half, ", "Law."]);
    }
}

#[test]
fn a_moved_mark_lies_inside_its_range() {
    for (node, position, target) in
        [(FIRST, "after", SECOND), (FIRST, "after", "p:00000003"), ("p:00000003", "before", FIRST)]
    {
        let session = Session::of(&["One", "Two", "Three"]);
        session.relocate(node, position, target).ok();
        let (saved, xml) = (session.save_intact(), body(&session.save()));
        for side in ["w:moveFrom", "w:moveTo"] {
            let marked = |it: &&super::oracle::Element| {
                it.child("w:pPr").and_then(|it| it.child("w:rPr")?.child(side)).is_some()
            };
            let end = saved.all("w:p").into_iter().find(marked).unwrap().source.end;
            let [start_at, end_at] = ["Start", "End"].map(|edge| xml.find(&format!("<{side}Range{edge}")).unwrap());
            assert!(start_at < end && end <= end_at, "{xml}");
        }
        let theirs = session.hand_over("Other");
        let [revision] = &theirs.revisions()[..] else { panic!("a move is one revision") };
        theirs.resolve("reject", revision).ok();
        assert_eq!(Package::read(&theirs.save()).texts(Branch::Choice), ["One", "Two", "Three"]);
    }
}

#[test]
fn dates_are_local_with_utc_beside_them() {
    let mut session = Session::unopened(&Docx::of(&[FOX]).bytes());
    let mut command = server(&session.sandbox);
    command.env("TZ", "NPT-5:45");
    session.client = Client::start(command, Lifecycle::Discover);
    session.reopen();
    session.edit("delete_text", FIRST, json!({"before": "quick ", "comment": "Why?"})).ok();
    let utc: jiff::Timestamp = string(&session.events()[0]["ts"]).parse().unwrap();
    let [utc, local] = [utc, utc + jiff::SignedDuration::from_mins(345)].map(|time| format!("{time:.0}"));
    let saved = session.save();
    assert!(body(&saved).contains(&format!(r#"w:date="{local}" w16du:dateUtc="{utc}""#)));
    assert!(Package::read(&saved).all("w:document")[0].attributes["mc:Ignorable"].contains("w16du"));
    assert!(
        part(&saved, "word/comments.xml").contains(&local)
            && part(&saved, "word/commentsExtensible.xml").contains(&utc)
    );
}

#[test]
fn a_reply_is_anchored_after_the_earlier_ones() {
    let mut session = Session::of(&[FOX]);
    session.call("comment", json!({"node_id": FIRST, "text": "First"})).ok();
    for author in ["Second", "Third"] {
        session = session.hand_over(author);
        session.call("comment", json!({"comment_id": session.threads()[0]["comment_id"], "text": author})).ok();
    }
    let saved = Package::read(&session.save());
    for marker in ["w:commentRangeStart", "w:commentRangeEnd", "w:commentReference"] {
        let ids: Vec<u32> = saved.all(marker).iter().map(|it| it.attributes["w:id"].parse().unwrap()).collect();
        assert!(ids.len() == 3 && ids.is_sorted(), "{marker}: {ids:?}");
    }
}

#[test]
fn bold_comes_after_a_font_that_is_wrapped() {
    let font = r#"<mc:AlternateContent><mc:Choice Requires="w14"><w:rFonts w:ascii="A"/></mc:Choice><mc:Fallback><w:rFonts w:ascii="B"/></mc:Fallback></mc:AlternateContent>"#;
    let session = open(&[&formatted(font, FOX)]);
    session.edit("format_text", FIRST, json!({"bold": true})).ok();
    assert!(body(&session.save()).contains("</mc:AlternateContent><w:b/>"));
}

#[test]
fn an_underline_comes_before_an_extension_with_a_known_name() {
    let session = open(&[&formatted("<w14:shadow/>", FOX)]);
    session.edit("format_text", FIRST, json!({"underline": true})).ok();
    assert!(body(&session.save()).contains(r#"<w:u w:val="single"/><w14:shadow/>"#));
}
