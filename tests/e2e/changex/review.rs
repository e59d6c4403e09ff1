//! `reject`, `accept` and `render_review`.

use bulkhead_tests::docx::*;
use serde_json::json;

use super::session::*;

#[test]
fn reject_hides_an_edit_and_accept_brings_it_back() {
    let session = Session::of(&[FOX]);
    let edit = session.replace(FIRST, "quick", "swift").ok();
    let restyle = session.restyle(FIRST, "Normal", "Title").ok();
    session.delete(FIRST, "lazy ").ok();
    let result = |status, reverted, active| json!({"op_id": edit["op_id"], "status": status, "reverted": reverted, "active_ops": active, "verified": true});

    assert_eq!(session.reject(&edit).ok(), result("rejected", true, 2));
    session.reject(&restyle).ok();
    assert_eq!(session.text(FIRST), FOX.replace("lazy ", ""));
    assert_eq!(session.nodes()[0]["style"], "Normal");
    assert_eq!(session.events().len(), 1);
    assert_eq!(session.redlines(), [FOX.replace("lazy ", "[-lazy -]")]);
    assert!(session.save_intact().all("w:pPrChange").is_empty());

    assert_eq!(session.accept(&edit).ok(), result("accepted", false, 2));
    assert_eq!(session.redlines(), ["The [-quick-]{+swift+} brown fox jumps over the [-lazy -]dog."]);
    for tool in ["reject", "accept"] {
        session.call(tool, json!({"op_id": "none"})).refusal("unknown_op_id");
    }
}

#[test]
fn an_edit_that_a_later_one_builds_on_cannot_be_rejected_alone() {
    let session = Session::of(&[FOX]);
    let pairs = [
        (session.replace(FIRST, "quick", "swift").ok(), session.replace(FIRST, "swift", "rapid").ok()),
        (session.restyle(FIRST, "Normal", "Title").ok(), session.restyle(FIRST, "Title", "Heading 1").ok()),
    ];
    for (earlier, later) in pairs {
        let journal = session.journal();
        assert!(session.reject(&earlier).refusal("dependent_change").contains(&string(&later["op_id"])));
        assert_eq!(session.journal(), journal);
        session.reject(&later).ok();
        session.reject(&earlier).ok();
        session.accept(&later).refusal("dependent_change");
    }
    assert_eq!(session.redlines(), [FOX]);
}

#[test]
fn a_rejected_edit_cannot_return_once_its_text_is_taken() {
    let session = Session::of(&[FOX]);
    let first = session.replace(FIRST, "quick", "swift").ok();
    session.reject(&first).ok();
    session.replace(FIRST, "quick", "rapid").ok();
    session.accept(&first).refusal("dependent_change");
    assert_eq!(session.redlines(), [FOX.replace("quick", "[-quick-]{+rapid+}")]);
}

#[test]
fn a_reject_never_moves_another_edit_to_a_look_alike() {
    let mut session = Session::of(&["The first fee and the second fee are due."]);
    let first = session.replace(FIRST, "first fee", "deposit").ok();
    session.replace(FIRST, "fee", "sum").ok();
    session.reject(&first).ok();
    let expected = ["The first fee and the second [-fee-]{+sum+} are due."];
    assert_eq!(session.redlines(), expected);
    session.crash();
    assert_eq!(session.redlines(), expected);
}

fn report(session: &Session, format: &str) -> String {
    let review = session.call("render_review", json!({"fmt": format})).ok();
    assert_eq!(review["format"], format.to_lowercase());
    string(&review["report"])
}

#[test]
fn reviews_show_each_active_change_in_its_paragraph() {
    let mut session = Session::unopened(&Docx::of(&[FOX, "Summary"]).bytes());
    session.open_with(json!({"agent_context": {"model": "modelone"}}));
    let edit =
        json!({"op": "replace_text", "node_id": FIRST, "before": "quick", "after": "swift", "rationale": "tighter"});
    session.call("edit", edit).ok();
    session.restyle(SECOND, "Normal", "Heading 1").ok();
    session.reject(&session.insert(FIRST, None, " Withdrawn").ok()).ok();
    for format in ["html", "markdown", "HTML", "Markdown"] {
        let report = report(&session, format);
        for words in ["quick", "swift", "brown fox jumps", "Heading 1", "Summary", "modelone", "declared", "tighter"] {
            assert!(report.contains(words), "{words:?} is not in {report}");
        }
        assert!(!report.contains("Withdrawn"));
    }
    let default = session.call("render_review", json!({})).ok();
    let page = string(&default["report"]);
    assert_eq!(default["format"], "html");
    assert!(page.contains("quick</del>") && page.contains("swift</ins>"), "{page}");
    assert!(!["src=", "<link", "<script", "url("].iter().any(|outside| page.contains(outside)), "{page}");
    session.call("render_review", json!({"fmt": "pdf"})).refusal("bad_format");
}

#[test]
fn the_html_review_is_the_whole_document_with_a_note_for_each_change_and_thread() {
    let theirs = paragraph(&[
        &run("Pay "),
        &inserted(1, "Supplier counsel", "promptly"),
        &run(", "),
        &deleted(2, "Supplier counsel", "net"),
    ]);
    let body = [
        item(1, 0, "Untouched"),
        item(1, 1, "Mover"),
        theirs,
        table(&[&["Cell"]]),
        paragraph(&[&text_box(&plain("Boxed")), FOOTNOTE_REFERENCE]),
    ];
    let session = Session::open(
        &Docx::new(body.concat()).clauses().header(&plain("Top")).footnote(&plain("Small print")).bytes(),
    );
    session.edit("move_paragraph", SECOND, json!({"target_id": "p:00000003", "rationale": "Reads better"})).ok();
    let row = session.edit("insert_row", &session.find("Cell"), json!({"cells": ["Row"], "comment": "Agreed?"})).ok();
    session.call("comment", json!({"comment_id": row["comment"]["comment_id"], "text": "Yes", "resolved": true})).ok();
    session
        .call("resolve_revisions", json!({"action": "reject", "revision_ids": ["r:2"], "rationale": "We need it"}))
        .ok();
    let page = report(&session, "html");
    let mut rest = page.split_once("</header>").unwrap().1;
    for words in [
        ">1.</span>Untouched",
        "moved\">Mover</del>",
        AUTHOR,
        "Reads better",
        "promptly</ins>",
        ", net",
        "Supplier counsel",
        "2025-03-04 09:30",
        ">1.1</span>",
        "moved\">Mover</ins>",
        "Cell",
        "<tr class=\"added\">",
        "<mark>Row</mark>",
        "Resolved comment",
        "Agreed?",
        "Yes",
        "Boxed",
        "Top",
        "Small print",
        "Rejected 1 earlier",
        "We need it",
    ] {
        rest = rest.split_once(words).unwrap_or_else(|| panic!("{words} is not in {rest}")).1;
    }
    assert_eq!(page.matches("Reads better").count(), 1);
}

fn session_full_of_markup() -> Session {
    let markup = "<img src=x> [a](b) **c**";
    let mut session = Session::unopened(&Docx::of(&[&format!("{markup} {FOX}")]).bytes());
    session.open_with(json!({"agent_context": {"model": markup, "vendor": markup}, "author": markup}));
    let (text, rationale) = (format!("{markup}\n# d"), format!("{markup}\n\n# d"));
    session
        .call("edit", json!({"op": "insert_text_after", "node_id": FIRST, "text": text, "rationale": rationale}))
        .ok();

    let thread = session.call("comment", json!({"node_id": FIRST, "text": markup})).ok();
    session.call("comment", json!({"comment_id": thread["comment_id"], "text": markup})).ok();
    session
}

#[test]
fn text_in_an_html_review_stays_text() {
    let session = session_full_of_markup();
    let earlier = report(&session.hand_over(AUTHOR), "html");
    assert!(!earlier.contains("<img") && earlier.matches("&lt;img src=x").count() >= 7, "{earlier}");
    let page = report(&session, "html");
    assert!(!page.contains("<img") && page.matches("&lt;img src=x").count() >= 9, "{page}");
}

#[test]
#[ignore = "slow group programs: needs pandoc"]
fn text_in_a_markdown_review_stays_text() {
    let rendered = super::pandoc::markdown_to_html(&report(&session_full_of_markup(), "markdown"));
    assert!(rendered.matches("&lt;img src=x&gt; [a](b) **c**").count() >= 3, "{rendered}");
    assert!(!["<img", "<a ", "<strong>c", ">d</h1>"].iter().any(|tag| rendered.contains(tag)), "{rendered}");
}
