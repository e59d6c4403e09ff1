//! Clauses keep their sub-clauses, and references their targets.

use bulkhead_tests::docx::*;
use serde_json::json;

use super::oracle::{Package, Verdict};
use super::session::*;

const CAP: &str = "p:00000003";
const TERM: &str = "p:00000004";
const CITING: &str = "p:00000006";

fn marked(depth: u32, id: u32, text: &str) -> String {
    item(1, depth, text).replace(&run(text), &bookmark(id, &run(text)))
}

/// 1.2 and 1.3(a) are cited by a complex field and a simple one, and 1.3 by hand.
fn contract() -> Session {
    let simple = format!(r#"<w:fldSimple w:instr=" REF mark2 \w \h ">{}</w:fldSimple>"#, run("1.3(a)"));
    let citing = [
        &run("Clause "),
        &*field(r"REF mark1 \r \h", "1.2"),
        &run(" and clause "),
        &simple,
        &run(" survive, as does clause 1.3."),
    ];
    let clauses = [
        item(1, 0, "Terms"),
        item(1, 1, "Fees"),
        marked(1, 1, "Cap"),
        item(1, 1, "Term:"),
        marked(2, 2, "breach"),
        paragraph(&citing),
    ];
    Session::open(&Docx::new(clauses.concat()).clauses().bytes())
}

fn citing(first: &str, second: &str) -> String {
    format!("Clause {first} and clause {second} survive, as does clause 1.3.")
}

/// The text of the paragraph that each live reference leads to.
fn targets(file: &Package) -> Vec<String> {
    let simple = file.all("w:fldSimple").into_iter().map(|it| &it.attributes["w:instr"]);
    let instructions = file.all("w:instrText").into_iter().map(|it| &it.text).chain(simple);
    let target = |instruction: &String| {
        let name = instruction.split_whitespace().nth(1);
        let holder = file.all("w:p").into_iter().find(|it| it.descendants().any(|it| it.attribute("w:name") == name));
        holder.map_or("lost".into(), |it| it.descendants().filter(|it| it.name == "w:t").map(|it| &*it.text).collect())
    };
    instructions.map(target).collect()
}

#[test]
fn references_follow_their_clauses_as_tracked_fields() {
    let mut session = contract();
    let inserted = session.edit("insert_paragraph", SECOND, json!({"text": "Audit"})).ok();
    assert_eq!(inserted["updated_references"][0], json!({"node_id": CITING, "before": "1.2", "after": "1.3"}));
    assert_eq!(session.redlines()[6], citing("[-1.2-]{+1.3+}", "[-1.3(a)-]{+1.4(a)+}"));
    assert_eq!(targets(&session.accepted()), ["Cap", "breach"]);
    assert_eq!(session.read(CITING)["fields"][0]["target_id"], CAP);
    let saved = session.call("save_tracked", json!({"out": session.out()})).ok();
    assert_eq!(saved["typed_references"], json!([{"node_id": CITING, "text": "1.3", "clause_is_now": "1.4"}]));

    let reworded = session.replace(CITING, "1.3 and", "1.3 or").ok();
    session.reject(&inserted).refusal("dependent_change");
    session.reject(&reworded).ok();
    session.add("before", SECOND, "Scope");
    session.crash();
    assert_eq!(session.text(CITING), citing("1.4", "1.5(a)"));
    session.reject(&inserted).ok();
    session.remove(SECOND).ok();
    assert_eq!(session.redlines()[6], citing("1.2", "1.3(a)"));
}

#[test]
fn a_corrected_reference_stays_a_field() {
    let session = contract();
    session.replace(CITING, "Clause 1.2 and", "Section 9.9 and").ok();
    session.add("after", TERM, "Law");
    assert_eq!(targets(&session.accepted()), ["Cap", "breach"]);
    assert_eq!(session.read(CITING)["fields"][0]["text"], "9.9");
    session.add("after", SECOND, "Audit");
    assert_eq!(session.read(CITING)["fields"][0]["text"], "1.3");
}

#[test]
fn a_reference_that_loses_its_target_is_reported_and_leads_nowhere() {
    let session = contract();
    let broken = json!([{"node_id": CITING, "was": "1.2", "bookmark": "mark1"}]);
    assert_eq!(session.remove(CAP).ok()["broken_references"], broken);
    assert_eq!(session.call("save_tracked", json!({"out": session.out()})).ok()["broken_references"], broken);
    assert_eq!(targets(&session.accepted()), ["lost", "breach"]);
    assert_eq!(session.text(CITING), citing("Error! Reference source not found.", "1.2(a)"));
    assert_eq!(targets(&Package::read(&session.save_clean())), ["lost", "breach"]);
    session.reject(&session.events()[0]).ok();
    assert_eq!(session.text(CITING), citing("1.2", "1.3(a)"));

    let theirs = contract();
    let struck = body(&theirs.original).replace(&run("Cap"), &deleted(7, "Other", "Cap"));
    let struck = struck.replace(
        r#"</w:pPr><w:bookmarkStart w:id="1""#,
        r#"<w:rPr><w:del w:id="8" w:author="Other"/></w:rPr></w:pPr><w:bookmarkStart w:id="1""#,
    );
    let mut entries = unzip(&theirs.original);
    entries.iter_mut().find(|(name, _)| name == "word/document.xml").unwrap().1 = struck.into();
    assert_eq!(targets(&Package::read(&Session::open(&zip(&entries)).save_clean())), ["lost", "breach"]);
}

#[test]
fn references_to_a_moved_clause_hold_whether_the_move_is_accepted_or_not() {
    let session = contract();
    session.relocate(CAP, "before", SECOND).ok();
    session.relocate("p:00000005", "before", CAP).ok();
    session.relocate("p:00000005", "after", SECOND).ok();
    assert_eq!(session.text(CITING), citing("1.1", "1.2(a)"));
    let saved = Package::read(&session.save());
    for file in [
        saved.resolved(AUTHOR, Verdict::Accept),
        saved.resolved(AUTHOR, Verdict::Reject),
        Package::read(&session.save_clean()),
    ] {
        assert_eq!(targets(&file), ["Cap", "breach"]);
    }
    for (action, expected) in [("accept", citing("1.1", "1.2(a)")), ("reject", citing("1.2", "1.3(a)"))] {
        let theirs = session.hand_over("Other");
        let resolved = theirs.call("resolve_revisions", json!({"action": action, "all": true})).ok();
        assert_eq!((&resolved["broken_references"], theirs.lines().pop()), (&json!(null), Some(expected)));
        assert_eq!(targets(&Package::read(&theirs.save())), ["Cap", "breach"]);
        assert!(!body(&theirs.save()).contains("<w:ins "));
    }
}

#[test]
fn a_new_clause_goes_after_the_sub_clauses_of_the_one_before() {
    let clauses = [
        item(1, 0, "Terms"),
        item(1, 1, "It shall:"),
        item(1, 2, "host;"),
        item(1, 2, "support,"),
        plain("at its cost."),
        item(1, 1, "Law"),
        plain("Signed"),
    ];
    let session = Session::open(&Docx::new(clauses.concat()).clauses().bytes());
    assert!(
        string(&session.edit("insert_paragraph", SECOND, json!({"text": "Audit"})).ok()["note"]).contains("p:00000005")
    );
    session.add("after", "p:00000004", "train,");
    session.add("after", FIRST, "General");
    let expected = [
        "1. Terms",
        "1.1 It shall:",
        "(a) host;",
        "(b) support,",
        "(c) train,",
        "at its cost.",
        "1.2 Audit",
        "1.3 Law",
        "2. General",
        "Signed",
    ];
    assert_eq!(session.lines(), expected);
    assert!(string(&session.remove(SECOND).ok()["note"]).contains("sub-clauses"));
    session.add("after", SECOND, "It must:");
    assert_eq!(session.lines()[1..3], ["1.1 It must:", "(a) host;"]);
    session.save_intact();
}

#[test]
fn a_reference_to_a_note_follows_its_number() {
    let second = bookmark(1, &FOOTNOTE_REFERENCE.replace('1', "2"));
    let blocks = [
        paragraph(&[&run("One"), FOOTNOTE_REFERENCE]),
        paragraph(&[&run("Two"), &second]),
        paragraph(&[&run("See note "), &field("NOTEREF mark1", "2")]),
    ];
    let session = Session::open(&Docx::new(blocks.concat()).footnote(&plain("Note")).bytes());
    session.remove(FIRST).ok();
    assert_eq!(session.redlines()[2], "See note [-2-]{+1+}");
}
