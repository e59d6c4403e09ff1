//! What the other side changed without tracking it.

use std::fs;

use bulkhead_tests::assert_says;
use bulkhead_tests::docx::*;
use serde_json::{Value, json};

use super::contract::{self, contract, tampered, with_body};
use super::corpus::for_each_file;
use super::libreoffice;
use super::oracle::{Package, Verdict};
use super::random::{reading, work};
use super::session::*;

const THEM: &str = "Supplier counsel";
const MARKER: &str = "Untracked change";

impl Session {
    /// Opens `received`, with `sent.docx` beside it.
    fn receiving(sent: &[u8], received: &[u8]) -> Self {
        let session = Self::open(received);
        session.sandbox.write("documents/sent.docx", sent);
        session
    }

    /// Each as `what: deleted → inserted`, or with what else it changes.
    #[track_caller]
    fn untracked(&self, sent: Option<&str>) -> Vec<String> {
        let line = |it: &Value| {
            let text = |key: &str| it[key].as_str().unwrap_or_default().to_owned();
            let details = it["changes"]
                .as_array()
                .map(|all| all.iter().map(|it| format!(" ({})", string(it))).collect::<String>());
            format!(
                "{}: {}{} → {}{}",
                text("what"),
                text("deleted"),
                text("formatted"),
                text("inserted"),
                details.unwrap_or_default()
            )
        };
        self.call("get_untracked_changes", json!({"sent": sent})).ok()["changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(line)
            .collect()
    }

    #[track_caller]
    fn mark(&self) -> Value {
        self.call("mark_untracked_changes", json!({"sent": "sent.docx"})).ok()
    }
}

#[track_caller]
fn found(sent: &[u8], received: &[u8]) -> Vec<String> {
    Session::receiving(sent, received).untracked(Some("sent.docx"))
}

fn payment(terms: &[&str]) -> String {
    paragraph(&[&run("Pay within "), &terms.concat(), &run(" days.")])
}

fn our_offer() -> String {
    payment(&[&deleted(1, AUTHOR, "14"), &inserted(2, AUTHOR, "45")])
}

/// The cover is cut, our offer is undone, and only the way of giving notice is tracked.
fn round() -> (Vec<u8>, Vec<u8>) {
    let notices = paragraph(&[&run("Notices by "), &deleted(3, THEM, "post"), &inserted(4, THEM, "e-mail"), &run(".")]);
    let sent = [plain("Insurance of at least £5,000,000."), our_offer(), plain("Notices by post.")];
    let received = [plain("Insurance of at least £500,000."), plain("Pay within 14 days."), notices];
    (Docx::new(sent.concat()).bytes(), Docx::new(received.concat()).bytes())
}

#[test]
fn a_change_that_was_slipped_in_and_a_silent_rejection_are_found() {
    let (sent, received) = round();
    assert_eq!(found(&sent, &received), ["untracked: 5,000,000 → 500,000", "ours_rejected: 45 → 14"]);
    let result = Session::receiving(&sent, &received)
        .call("get_untracked_changes", json!({"sent": "sent.docx", "limit": 1}))
        .ok();
    assert_eq!(
        (&result["changes"][0]["node_id"], &result["total"], &result["next_cursor"]),
        (&json!(FIRST), &json!(2), &json!("1"))
    );
}

#[test]
fn each_fate_of_a_revision_is_told_apart() {
    let sent = Docx::new(our_offer()).bytes();
    let answer = |terms: &[&str]| found(&sent, &Docx::new(payment(terms)).bytes());
    let nested = format!(
        r#"<w:ins w:id="2" w:author="{AUTHOR}" w:date="2025-03-04T09:30:00Z">{}</w:ins>"#,
        deleted(5, THEM, "45")
    );
    assert_eq!(answer(&[&deleted(7, AUTHOR, "14"), &inserted(8, AUTHOR, "45")]), [""; 0]);
    assert_eq!(answer(&[&deleted(7, "Author", "14"), &inserted(8, "Author", "45")]), [""; 0]);
    assert_eq!(answer(&[&deleted(1, AUTHOR, "14"), &nested, &inserted(6, THEM, "30")]), [""; 0]);
    assert_eq!(answer(&[&run("45")]), ["ours_accepted: 14 → 45"]);
    assert_eq!(answer(&[&deleted(5, THEM, "45"), &inserted(6, THEM, "30")]), ["ours_accepted: 14 → 45"]);
    assert_eq!(answer(&[&deleted(5, THEM, "14"), &inserted(6, THEM, "30")]), ["ours_rejected: 45 → 14"]);
    assert_eq!(answer(&[&run("21")]), ["ours_altered: 45 → 21"]);
    assert_eq!(answer(&[&deleted(1, AUTHOR, "14"), &inserted(2, AUTHOR, "4")]), ["untracked: 45 → 4"]);
    let forged =
        answer(&[&deleted(1, AUTHOR, "14"), &inserted(2, AUTHOR, "45"), &run(" "), &inserted(3, AUTHOR, "working")]);
    assert_eq!(forged, ["in_our_name:  → working"]);

    let theirs = [our_offer(), payment(&[&deleted(3, THEM, "60"), &inserted(4, THEM, "7")])];
    let answer = |days: &str| {
        found(&Docx::new(theirs.concat()).bytes(), &Docx::new(our_offer() + &payment(&[&run(days)])).bytes())
    };
    assert_eq!(answer("7"), ["theirs_accepted: 60 → 7"]);
    assert_eq!(answer("60"), ["theirs_withdrawn: 60 → 7"]);
}

#[test]
fn changes_are_found_in_every_place_and_in_what_is_not_text() {
    for (old, new, expected) in [
        ("EUR 980", "EUR 890", "980 → 890"),
        ("first alert", "last alert", "first → last"),
        ("Strictly", "Not", "Strictly → Not"),
        ("Agreement, page", "Offer, page", "Agreement → Offer"),
        ("https://example.com/", "https://example.org/", "service guide →"),
        (&run("Signed for the parties."), &formatted("<w:vanish/>", "Signed for the parties."), "(hidden: off → on)"),
        (
            r#"<w:b/><w:sz w:val="44"/>"#,
            r#"<w:b/><w:color w:val="FFFFFF"/><w:sz w:val="44"/>"#,
            "Hosting Agreement →  (colour: 000000 → FFFFFF)",
        ),
        (&item(1, 0, "Liability"), &plain("Liability"), "(list level: 1 → default)"),
        (
            &item(1, 2, "keep a copy of all data for six years; and"),
            "",
            "keep a copy of all data for six years; and\n →",
        ),
    ] {
        let changes = found(&contract(), &tampered(&contract(), &[(old, new)]));
        assert!(changes.iter().all(|it| it.starts_with("untracked: ")), "{changes:?}");
        assert_says(&changes.concat(), expected);
    }
}

#[test]
fn their_tracked_work_of_every_kind_is_not_reported() {
    for seed in 0..8 {
        println!("seed {seed}");
        let mut rng = fastrand::Rng::with_seed(seed);
        let ours = Session::open(&contract());
        work(&ours, &mut rng, 12);
        let theirs = ours.hand_over(THEM);
        for _ in 0..15 {
            let node = rng.choice(theirs.ids()).unwrap();
            let (text, other) = (theirs.text(&node), rng.choice(theirs.ids()).unwrap());
            let word = rng.choice(text.split(' ').collect::<Vec<_>>()).unwrap();
            match rng.u8(..7) {
                0 => theirs.replace(&node, word, "other"),
                1 => theirs.remove(&node),
                2 => theirs.relocate(&node, "after", &other),
                3 => theirs.edit("split_paragraph", &node, json!({"anchor": word})),
                4 => theirs.edit("join_paragraphs", &node, json!({})),
                5 => theirs.edit("insert_row", &node, json!({"cells": ["New"]})),
                _ => theirs.edit("insert_paragraph", &node, json!({"text": "A clause of theirs."})),
            };
        }
        assert_eq!(found(&theirs.original, &theirs.save()), [""; 0]);
    }
}

#[test]
fn marked_changes_are_decided_like_the_others_and_the_marking_can_be_rejected() {
    let (sent, received) = round();
    let mut session = Session::receiving(&sent, &received);
    let earlier = session.replace(FIRST, "Insurance", "Cover").ok();
    let (ids, marked) = (session.ids(), session.mark());
    assert_eq!(marked["revision_ids"], json!(["r:2", "r:3"]));
    assert_eq!(session.ids(), ids);
    let listed: Vec<_> =
        session.revisions().iter().map(|it| format!("{} {}", string(&it["author"]), string(&it["inserted"]))).collect();
    assert_eq!(listed, ["Supplier counsel e-mail", "Untracked change 500,000", "Untracked change 14"]);
    assert_eq!(session.call("get_untracked_changes", json!({"sent": "sent.docx"})).ok()["marked"], true);
    assert!(!session.call("get_changes", json!({})).text.contains("patches"));

    fs::remove_file(session.sandbox.path("documents/sent.docx")).unwrap();
    session.crash();
    let verdict = session.call("resolve_revisions", json!({"action": "reject", "author": MARKER})).ok();
    assert_eq!(session.lines(), ["Cover of at least £5,000,000.", "Pay within 45 days.", "Notices by e-mail."]);
    assert_says(&session.reject(&marked).refusal("dependent_change"), &string(&verdict["op_id"]));
    for event in [&verdict, &marked, &earlier] {
        session.reject(event).ok();
    }
    assert!(unzip(&session.save()) == unzip(&received));
    session.accept(&marked).ok();
    assert_eq!(
        Package::read(&session.save()).redlines(MARKER)[..2],
        ["Insurance of at least £[-5,000,000-]{+500,000+}.", "Pay within [-45-]{+14+} days."]
    );
}

#[test]
fn a_clause_that_was_cut_comes_back_with_its_note_and_no_id_shifts() {
    let mut body = contract::body();
    body.remove(5);
    body[8] = table(&[&["Role", "Day rate"], &["Engineer", "EUR 980"]]);
    let received = with_body(&body).bytes();
    let session = Session::receiving(&contract(), &received);
    let (insurance, text) = (session.find("insurance"), reading(&session));
    session.mark();
    assert_eq!(session.find("insurance"), insurance);
    let marked = Package::read(&session.save());
    assert_eq!(marked.departure(Verdict::Reject, &Package::read(&contract())), None);
    assert_eq!(marked.departure(Verdict::Accept, &Package::read(&received)), None);
    assert_eq!(reading(&session), text);
    session.call("resolve_revisions", json!({"action": "reject", "all": true})).ok();
    assert!(session.lines().contains(&"(b) report every outage within one hour.".into()));
    assert_says(
        &session.call("mark_untracked_changes", json!({"sent": "sent.docx"})).refusal("dependent_change"),
        "already",
    );
    assert_eq!(Session::receiving(&contract(), &contract()).mark(), json!({"revision_ids": []}));
}

#[test]
fn marks_and_verdicts_follow_a_source_that_is_saved_in_word() {
    let (sent, received) = round();
    let session = Session::receiving(&sent, &received);
    session.mark();
    session.resolve("reject", &session.revisions()[1]).ok();
    fs::write(
        &session.source,
        tampered(&received, &[("<w:body>", &format!("<w:body>{}", paragraph(&[&inserted(9, AUTHOR, "Draft 3")])))]),
    )
    .unwrap();
    let news = session.call("get_outline", json!({})).ok()["source_changed"].clone();
    assert_eq!((&news["carried_over"], &news["left_behind"]), (&json!(2), &json!([])));
    assert_eq!(session.lines()[1], "Insurance of at least £5,000,000.");
}

#[test]
fn opening_tells_of_them_under_whatever_name_the_answer_comes_back() {
    for name in ["redline.docx", "contract.docx", "Re contract (their comments).docx", "inbox/v7.docx"] {
        let mut session = Session::open(&contract());
        session.replace(&session.find("30 days"), "30", "45").ok();
        session.call("save_tracked", json!({"out": "redline.docx", "for_sending": true})).ok();
        let sent = fs::read(session.out()).unwrap();
        session.call("close_document", json!({})).ok();
        let mut open = |file: &[u8]| {
            session.source = session.sandbox.write(&format!("documents/{name}"), file);
            session.reopen();
            let told = (session.opened.clone(), session.call("get_untracked_changes", json!({})));
            session.call("close_document", json!({})).ok();
            told
        };
        let (opened, listed) = open(&tampered(&sent, &[("5,000,000", "500,000")]));
        assert_eq!(opened["untracked_changes"]["count"], 1, "{name}");
        assert_says(&string(&opened["note"]), "redline.docx, it has 1 change(s) that are not tracked");
        assert_eq!(listed.ok()["changes"][0]["inserted"], "500,000");
        let (opened, listed) = open(&tampered(&sent, &[("<w:body>", "<w:body> ")]));
        assert_eq!((&opened["untracked_changes"], &listed.ok()["total"]), (&Value::Null, &json!(0)));
    }
}

#[test]
fn opening_says_nothing_of_the_source_or_of_another_matter() {
    let session = Session::open(&contract());
    session.replace(&session.find("30 days"), "30", "45").ok();
    session.save();
    let same_template = session.sandbox.write("documents/elm/msa.docx", tampered(&contract(), &[("Birch", "Elm")]));
    let unrelated = session.sandbox.write("documents/letter.docx", Docx::of(&[FOX]).bytes());
    for path in [&same_template, &unrelated, &session.source, &session.out()] {
        assert_eq!(session.try_open(path).ok()["untracked_changes"], Value::Null, "{path:?}");
    }
    assert_says(&session.call("get_untracked_changes", json!({})).refusal("missing_field"), "Pass `sent`");
    session.call("get_untracked_changes", json!({"sent": "contract.docx"})).refusal("invalid_argument");
    session.call("get_untracked_changes", json!({"sent": "absent.docx"})).refusal("open_failed");
    session
        .call("mark_untracked_changes", json!({"sent": session.sandbox.write("private/x.docx", contract())}))
        .refusal("not_granted");
}

#[test]
#[ignore = "slow group libreoffice: needs soffice and BULKHEAD_TEST_DATA"]
fn a_file_that_libreoffice_only_saved_again_has_none() {
    // LibreOffice does change these: it unmarks revisions whose dates it cannot read, and loses terms of equations.
    let damaged = ["arabic-revisions", "equations"];
    for_each_file(|name, session| {
        let worded = session.ids().into_iter().filter(|id| session.text(id).chars().count() > 40).step_by(3).take(3);
        for (index, node) in worded.enumerate() {
            match index {
                0 => session.insert(&node, None, " And more."),
                1 => session.edit("insert_paragraph", &node, json!({"text": "A clause of ours."})),
                _ => session.remove(&node),
            };
        }
        let sent = session.save();
        let [received] = libreoffice::convert(&sent, ["docx"]);
        let changes = found(&sent, &received);
        assert_eq!(changes.is_empty(), !damaged.contains(&name), "{changes:?}");
    });
}
