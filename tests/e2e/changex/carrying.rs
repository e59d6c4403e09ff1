//! The source changes on disk while edits are pending.

use std::fs;
use std::thread;

use bulkhead_tests::docx::*;
use serde_json::{Value, json};

use super::session::*;

const FEE: &str = "The Customer shall pay each invoice within 14 days of its date, and may dispute it within 14 days.";
const CAP: &str = "The liability of each party is capped at the fees for one year.";
const LAW: &str = "This agreement is governed by the law of England and Wales.";

fn save_in_word(session: &mut Session, file: Vec<u8>) {
    let temporary = session.sandbox.write("documents/~save.tmp", &file);
    fs::rename(temporary, &session.source).unwrap();
    session.original = file;
}

fn news(session: &Session) -> Value {
    session.call("get_outline", json!({})).ok()["source_changed"].clone()
}

fn counts(news: &Value) -> [u64; 3] {
    let left = news["left_behind"].as_array().unwrap().len() as u64;
    [news["carried_over"].as_u64().unwrap(), news["already_in_file"].as_u64().unwrap(), left]
}

#[test]
fn edits_follow_their_words_and_those_that_cannot_are_listed() {
    for restarts in [false, true] {
        let mut session = Session::of(&[FEE, CAP, LAW]);
        let first = session
            .edit(
                "replace_text",
                FIRST,
                json!({"before": "14", "after": "45", "occurrence": 2, "comment": "Too short"}),
            )
            .ok();
        let unfit = session.replace(SECOND, "one year", "two years").ok();
        let added = session.add("after", SECOND, "Nothing limits liability for fraud or for death.");
        session.replace(&added, "death", "injury").ok();
        let doomed = session.remove("p:00000003").ok();
        let journal = session.journal();
        let changed = [
            "Terms",
            &FEE.replace("The C", "From 14 May the C"),
            &CAP.replace("one year", "six months"),
            &LAW.replace("Wales", "Scotland"),
        ];
        save_in_word(&mut session, Docx::of(&changed).bytes());
        if restarts {
            session.crash();
        }
        session.call("save_tracked", json!({"out": session.out()})).refusal("source_changed");
        assert!(!session.out().exists());
        session.remove(FIRST).refusal("source_changed");

        let saved = session.call("save_tracked", json!({"out": session.out()})).ok();
        let left: Vec<_> = saved["left_behind"].as_array().unwrap().iter().map(|it| &it["op_id"]).collect();
        assert_eq!(left, [&unfit["op_id"], &doomed["op_id"]]);
        let expected = changed[1].replace("it within 14", "it within [-14-]{+45+}");
        assert_eq!(session.redlines()[1], expected);
        assert_eq!(session.lines()[2..], [changed[2], "Nothing limits liability for fraud or for injury.", changed[3]]);
        assert_eq!(session.threads()[0]["quote"], "45");
        session.reject(&first["comment"]).ok();
        let kept = &session.records()[0]["succession"]["earlier_journal"];
        assert_eq!(fs::read_to_string(string(kept)).unwrap(), journal);
    }
}

#[test]
fn an_edit_never_lands_on_a_look_alike() {
    let rows: [&[&str]; 3] = [&["Hosting", "10"], &["Support", "10"], &["Backup", "10"]];
    let mut session = Session::open(&Docx::new(table(&rows) + &plain(FEE) + &plain(LAW) + &plain(FEE)).bytes());
    session.replace("p:x4", "10", "12").ok();
    session.replace("p:x6", "10", "13").ok();
    session.replace(FIRST, "each", "every").ok();
    save_in_word(
        &mut session,
        Docx::new(table(&[&["Setup", "10"], rows[0], rows[1]]) + &plain(LAW) + &plain(FEE)).bytes(),
    );
    assert_eq!(counts(&news(&session)), [1, 0, 2]);
    assert_eq!(session.lines(), ["Setup", "10", "Hosting", "10", "Support", "12", LAW, FEE]);
}

#[test]
fn verdicts_and_replies_find_their_subjects_again() {
    let theirs = Session::of(&[FEE, CAP, LAW]);
    theirs.edit("replace_text", SECOND, json!({"before": "one year", "after": "one month", "comment": "Policy"})).ok();
    let mut session = theirs.hand_over("Customer");
    session.resolve("reject", &session.revisions()[0]).ok();
    session.call("comment", json!({"comment_id": session.threads()[0]["comment_id"], "text": "No."})).ok();
    theirs.edit("replace_text", FIRST, json!({"before": "each", "after": "any", "comment": "Style"})).ok();
    save_in_word(&mut session, theirs.save());
    assert_eq!(counts(&news(&session)), [2, 0, 0]);
    assert_eq!((session.text(SECOND), session.revisions().len()), (CAP.into(), 1));
    assert_eq!(session.threads()[1]["replies"][0]["text"], "No.");
}

#[test]
fn a_file_that_holds_our_edits_starts_a_new_round() {
    for accepts in [false, true] {
        let mut session = Session::of(&[FEE, CAP, LAW]);
        session.insert(FIRST, Some("each"), " undisputed").ok();
        session.add("after", SECOND, "Nothing limits liability for fraud.");
        session.replace(SECOND, "one year", "two years").ok();
        let theirs = session.hand_over("Supplier");
        session.replace("p:00000003", "Wales", "Ireland").ok();
        theirs.resolve("reject", &theirs.revisions()[1]).ok();
        save_in_word(&mut session, if accepts { theirs.save_clean() } else { theirs.save() });
        session.crash();
        session.reopen();
        let news = &session.opened["source_changed"];
        assert_eq!((&news["new_round"], counts(news)), (&json!(true), [1, 2, 1]));
        let expected = [
            &FEE.replace("each", "each undisputed"),
            CAP,
            "Nothing limits liability for fraud.",
            &LAW.replace("Wales", "Ireland"),
        ];
        assert_eq!(session.lines(), expected);
        session.call("save_tracked", json!({"out": session.out()})).refusal("file_exists");
    }
}

#[test]
fn one_edit_typed_by_hand_does_not_end_the_round() {
    let mut session = Session::of(&[FEE, CAP, LAW]);
    for (node, before, after) in [(FIRST, "each", "every"), (SECOND, "one", "any"), ("p:00000003", "Wales", "Ireland")]
    {
        session.replace(node, before, after).ok();
    }
    session.save();
    save_in_word(&mut session, Docx::of(&[FEE, &CAP.replace("one", "any"), LAW]).bytes());
    assert_eq!(counts(&news(&session)), [2, 1, 0]);
    session.save();
}

#[test]
fn a_source_that_comes_back_has_its_journal_again() {
    let mut session = Session::of(&[FEE, CAP]);
    save_in_word(&mut session, Docx::of(&[FEE, CAP, LAW]).bytes());
    session.reopen();
    assert_eq!(fs::read_dir(session.sandbox.path("documents")).unwrap().count(), 2);
    session.replace(SECOND, "one", "any").ok();
    let source = session.original.clone();
    fs::write(&session.source, &source[..source.len() / 2]).unwrap();
    session.call("save_tracked", json!({"out": session.out()})).refusal("open_failed");
    save_in_word(&mut session, Docx::of(&["The wrong file"]).bytes());
    assert_eq!(counts(&news(&session)), [0, 0, 1]);
    save_in_word(&mut session, source);
    assert_eq!(counts(&news(&session)), [1, 0, 0]);
    assert_eq!(session.redlines()[1], CAP.replace("one", "[-one-]{+any+}"));
}

#[test]
fn two_servers_lose_no_edit_while_the_source_is_saved_again_and_again() {
    let text = |round: usize| {
        (0..20)
            .map(|it| format!("Clause {it} says that word{it} is binding."))
            .chain([format!("Draft {round}")])
            .collect::<Vec<_>>()
    };
    let file = |round| Docx::of(&text(round).iter().map(String::as_str).collect::<Vec<_>>()).bytes();
    let mut session = Session::open(&file(0));
    let (sandbox, source) = (&session.sandbox, &session.source);
    thread::scope(|scope| {
        for server in 0..2 {
            scope.spawn(move || {
                let client = serve(sandbox);
                let handle = client.call("open_tracked", json!({"path": source})).ok()["handle"].clone();
                for clause in (server..20).step_by(2) {
                    let node = format!("p:{:08X}", clause + 1);
                    let edit = json!({"handle": handle, "op": "replace_text", "node_id": node, "before": "binding", "after": "void"});
                    while let outcome = client.call("edit", edit.clone()) && outcome.is_error {
                        outcome.refusal("source_changed");
                    }
                    bulkhead_sys::files::write_unsynced(source, &file(clause + 1)).unwrap();
                }
            });
        }
    });
    session.crash();
    assert_eq!(session.lines().iter().filter(|line| line.ends_with("is void.")).count(), 20);
    assert_eq!(session.events().len(), 20);
}
