use bulkhead_tests::docx::*;
use serde_json::{Value, json};

use super::oracle::Package;
use super::session::*;

fn comment(session: &Session, arguments: Value) -> Value {
    session.call("comment", arguments).ok()
}

/// With a comment by a clerk, as Word 2007 wrote them: no paragraph ids, and no part for threads.
fn commented(wrap: impl Fn(String) -> String) -> Session {
    let range = format!(r#"<w:commentRangeStart w:id="4"/>{}<w:commentRangeEnd w:id="4"/>"#, run("30 days"));
    let body = paragraph(&[&run("Pay in "), &wrap(range + r#"<w:r><w:commentReference w:id="4"/></w:r>"#)]);
    let clerk =
        format!(r#"<w:comment w:id="4" w:author="Clerk" w:date="2025-03-04T09:30:00Z">{}</w:comment>"#, plain("Why?"));
    Session::open(&Docx::new(body).part("comments", "comments", &clerk).bytes())
}

#[test]
fn a_comment_covers_a_stretch_a_paragraph_or_an_edit() {
    let linked = paragraph(&[&run("See "), &link("the terms"), &run(" and the terms.")]);
    let session = Session::open(&Docx::new(plain(FOX) + &linked + &plain("Gone") + &plain("End")).bytes());
    comment(&session, json!({"node_id": SECOND, "anchor": "terms", "occurrence": 1, "text": "a <b> &\r\n\tc"}));
    let edit = session.replace(FIRST, "quick", "swift").ok();
    comment(&session, json!({"op_id": edit["op_id"], "text": "Better"}));
    comment(&session, json!({"node_id": FIRST, "text": "All"}));
    session.edit("delete_paragraph", "p:00000003", json!({"comment": "Not needed"})).ok();
    let expected = [
        "a <b> &\n\tc [terms]",
        "Better [quickswift]",
        &format!("All [{}]", FOX.replace("quick", "quickswift")),
        "Not needed [Gone]",
    ];
    assert_eq!(session.save_intact().comments(), expected.map(|comment| format!("{AUTHOR}: {comment}")));
    let quotes: Value = session.threads().iter().map(|thread| thread["quote"].clone()).collect();
    assert_eq!(quotes, json!(["swift", FOX.replace("quick", "swift"), "terms", "Gone"]));
    let found = session.call("find_text", json!({"query": "not NEEDED"})).ok();
    assert_eq!(found["matches"][0]["comment_id"], session.threads()[3]["comment_id"]);
}

#[test]
fn replies_and_resolutions_reach_the_next_round() {
    let first = commented(|content| content);
    let thread = json!({
        "comment_id": "c:4", "author": "Clerk", "date": "2025-03-04T09:30:00Z", "text": "Why?", "node_id": FIRST,
        "quote": "30 days", "resolved": false, "replies": [],
    });
    assert_eq!(first.threads(), [thread]);
    let reply = comment(&first, json!({"comment_id": "c:4", "text": "Policy"}));
    comment(&first, json!({"comment_id": reply["comment_id"], "text": "See annex", "resolved": true}));
    let expected = ["Clerk: Why?".into(), format!("> {AUTHOR}: Policy"), format!("> {AUTHOR}: See annex")];
    assert_eq!(first.save_intact().comments(), expected.clone().map(|comment| comment + " [30 days] (done)"));

    let second = first.hand_over("Clerk");
    assert_eq!(
        json!([second.threads()[0]["resolved"], second.threads()[0]["replies"][1]["text"]]),
        json!([true, "See annex"])
    );
    comment(&second, json!({"comment_id": "c:4", "resolved": false}));
    assert_eq!(Package::read(&second.save()).comments(), expected.map(|comment| comment + " [30 days]"));
}

#[test]
fn every_comment_event_can_be_rejected_and_accepted_again() {
    let mut session = Session::of(&[FOX]);
    let edit = session.edit("delete_text", FIRST, json!({"before": "lazy ", "comment": "Rude"})).ok();
    let reply =
        comment(&session, json!({"comment_id": edit["comment"]["comment_id"], "text": "Agreed", "resolved": true}));
    let (events, saved) = ([&reply["resolution"], &reply, &edit["comment"], &edit], session.save());
    session.reject(&edit).refusal("dependent_change");
    session.reject(&edit["comment"]).refusal("dependent_change");
    events.iter().for_each(|event| _ = session.reject(event).ok());
    assert!(session.threads().is_empty() && unzip(&session.save()) == unzip(&session.original));
    session.crash();
    events.iter().rev().for_each(|event| _ = session.accept(event).ok());
    assert!(session.save() == saved);
}

#[test]
fn a_thread_goes_with_the_rejected_text_that_it_is_in() {
    let session = commented(|content| format!(r#"<w:ins w:id="9" w:author="Clerk">{content}</w:ins>"#));
    comment(&session, json!({"comment_id": "c:4", "text": "No"}));
    session.resolve("reject", &session.revisions()[0]).ok();
    let saved = Package::read(&session.save());
    assert!(session.threads().is_empty() && saved.comments().is_empty(), "{:?}", saved.comments());
    assert!(saved.all("w:commentRangeStart").is_empty() && saved.all("w:commentReference").is_empty());
}

#[test]
fn comments_that_cannot_be_made_are_refused() {
    let session = Session::open(
        &Docx::new(plain("a fee, a fee") + &paragraph(&[&text_box(&plain("Box"))])).footer(&plain("Footer")).bytes(),
    );
    let rejected = session.insert(FIRST, None, "!").ok();
    session.reject(&rejected).ok();
    for (code, arguments) in [
        ("missing_field", json!({"text": "x"})),
        ("missing_field", json!({"node_id": FIRST, "text": " "})),
        ("missing_field", json!({"comment_id": "c:1"})),
        ("invalid_argument", json!({"node_id": FIRST, "comment_id": "c:1", "text": "x"})),
        ("invalid_argument", json!({"node_id": FIRST, "text": "\0"})),
        ("ambiguous_match", json!({"node_id": FIRST, "anchor": "fee", "text": "x"})),
        ("before_mismatch", json!({"node_id": FIRST, "anchor": "sum", "text": "x"})),
        ("unknown_comment", json!({"comment_id": "c:n1", "text": "x"})),
        ("unknown_op_id", json!({"op_id": rejected["op_id"], "text": "x"})),
        ("unsupported_edit", json!({"node_id": session.find("Footer"), "text": "x"})),
        ("unsupported_edit", json!({"node_id": session.find("Box"), "text": "x"})),
    ] {
        assert_eq!(session.call("comment", arguments.clone()).error()["error"], code, "{arguments}");
    }
    session
        .edit("delete_text", &session.find("Footer"), json!({"before": "F", "comment": "x"}))
        .refusal("unsupported_edit");
    assert!(unzip(&session.save()) == unzip(&session.original));
}
