//! The ops that a lawyer needs beyond replacing words.

use bulkhead_tests::assert_says;
use bulkhead_tests::docx::*;
use serde_json::{Value, json};

use super::contract::{clause, contract, reference, target};
use super::oracle::{Package, Verdict};
use super::session::*;

const CAP: &str = "Cap. Subject to clause 2.1, liability shall not exceed 50% of the sums paid.";

impl Session {
    fn rewrite(&self, node: &str, after: &str) -> Value {
        self.edit("rewrite_paragraph", node, json!({"before": self.text(node), "after": after})).ok()
    }

    pub fn transcript(&self) -> String {
        string(&self.call("read_document", json!({})).ok()["text"])
    }

    /// Saves, and asserts that rejecting gives the source and that accepting gives the clean copy.
    #[track_caller]
    fn sound(&self) -> Package {
        let (saved, source) = (Package::read(&self.save()), Package::read(&self.original));
        assert_eq!(saved.new_fault(&[&source]), None);
        for (verdict, expected) in [(Verdict::Reject, source), (Verdict::Accept, Package::read(&self.save_clean()))] {
            assert_eq!(saved.departure_by(AUTHOR, verdict, &expected), None);
        }
        saved
    }

    #[track_caller]
    fn marks(&self) -> Vec<String> {
        self.sound().redlines(AUTHOR).into_iter().filter(|it| it.contains("[-") || it.contains("{+")).collect()
    }

    /// The lines of the clean copy.
    fn final_lines(&self) -> Vec<String> {
        Self::open(&self.save_clean()).lines()
    }
}

#[test]
fn a_rewrite_marks_words_and_keeps_the_field_the_note_and_the_heading() {
    let session = Session::open(&contract());
    let (cap, outage) = (session.find("Subject to"), session.find("every outage"));
    let result = session.rewrite(&cap, "Cap. Subject to clause 2.1, liability shall not exceed the greater of £2,000,000 and 200% of the sums paid or payable.");
    assert_eq!(result["also_removed"], Value::Null);
    session.rewrite(&outage, "report each outage within one hour. A report is due in writing.");
    session.rewrite(&session.find("Day rate"), "Hourly price");
    assert_eq!(
        session.marks(),
        [
            "report [-every-]{+each+} outage within one hour.{+ A report is due in writing.+}",
            "[-Day rate-]{+Hourly price+}",
            "Cap. Subject to clause 2.1, liability shall not exceed [-50-]{+the greater of £2,000,000 and 200+}% of the sums paid{+ or payable+}.",
        ]
    );
    let clean = Session::open(&session.save_clean());
    assert_says(&clean.transcript(), "within one hour.{^1} A report");
    assert_eq!(clean.read(&cap)["fields"][0]["text"], "2.1");
    assert_says(&body(&clean.original), &bold("Cap."));
}

#[test]
fn a_field_survives_a_rewrite_that_turns_its_sentence_round() {
    let session = Session::open(&contract());
    let cap = session.find("Subject to");
    session.rewrite(&cap, "Cap. Liability shall not exceed 50% of the sums paid, subject to clause 2.1.");
    session.add("before", &session.find("each invoice"), "Invoices are monthly.");
    assert_eq!(session.text(&cap), "Cap. Liability shall not exceed 50% of the sums paid, subject to clause 2.2.");
    session.sound();
}

#[test]
fn a_rewrite_needs_the_whole_text_and_the_half_rule_points_to_it() {
    let session = Session::open(&contract());
    let cap = session.find("Subject to");
    let rewrite =
        |before: &str, after: &str| session.edit("rewrite_paragraph", &cap, json!({"before": before, "after": after}));
    assert_says(&rewrite("Subject to clause 2.1", "Never").refusal("before_mismatch"), CAP);
    rewrite("", "Never").refusal("before_mismatch");
    rewrite(CAP, CAP).refusal("invalid_argument");
    rewrite(CAP, "").refusal("missing_field");
    assert_says(&session.replace(&cap, CAP, "No cap at all.").refusal("split_required"), "rewrite_paragraph");
    assert!(session.events().is_empty());
}

#[test]
fn a_term_is_renamed_everywhere_and_one_reject_takes_it_back() {
    let body = [
        styled("Heading1", "KEY PERSON"),
        paragraph(&[&run("“"), &bold("Key Person"), &run("” means the lead. “Key Person Event” means a departure.")]),
        plain(
            "The Key Person stays, and the Key\u{A0}Person’s deputy tells all Key Persons of a Key Person Event, or a key person does.",
        ),
        table(&[&["Key Person"]]),
        plain("The Monkey Personage is none."),
    ];
    let mut session = Session::open(&Docx::new(body.concat()).footer(&plain("Key Person list")).bytes());
    let rename = json!({"op": "rename_term", "before": "Key Person", "after": "Named Lead"});
    let result = session.call("edit", rename.clone()).ok();
    assert_eq!(result["replaced"], 6);
    let left: Vec<_> = result["left"].as_array().unwrap().iter().map(|it| string(&it["reason"])).collect();
    let longer = "it is part of \"Key Person Event\"";
    assert_eq!(left, [longer, "it is a plural", longer, "it has other capitals"]);
    assert_eq!(session.lines()[0], "NAMED LEAD");
    assert_says(
        &session.marks()[2],
        "The [-Key Person-]{+Named Lead+} stays, and the [-Key\u{A0}Person-]{+Named Lead+}’s deputy",
    );
    assert_says(&session.call("edit", rename).refusal("before_mismatch"), "nowhere to be renamed");

    session.crash();
    assert_eq!(session.reject(&result).ok()["active_ops"], 0);
    assert!(unzip(&session.save()) == unzip(&session.original));
    assert_eq!(session.accept(&result).ok()["active_ops"], 6);
    assert_eq!(session.reject(&session.events()[0]).ok()["active_ops"], 5);
}

#[test]
fn text_goes_before_a_paragraph_a_quote_or_a_link() {
    let session = Session::open(
        &Docx::new(plain("“Fees” are due.") + &paragraph(&[&link("The guide"), &run(" applies.")])).bytes(),
    );
    session
        .edit(
            "insert_text_after",
            FIRST,
            json!({"position": "before", "text": "Subject to clause 5, and to all else, "}),
        )
        .ok();
    session.edit("insert_text_before", FIRST, json!({"anchor": "due", "text": "not "})).ok();
    session.edit("insert_text_before", SECOND, json!({"text": "Note: "})).ok();
    assert_eq!(
        session.marks(),
        ["{+Subject to clause 5, and to all else, +}“Fees” are {+not +}due.", "{+Note: +}The guide applies."]
    );
    assert_eq!(session.read(SECOND)["fields"][0]["text"], "The guide");
}

#[test]
fn a_field_that_an_op_would_ignore_is_refused() {
    let session = Session::of(&[FOX]);
    let replace = |mut more: Value| {
        (more["before"], more["after"]) = (json!("quick"), json!("slow"));
        session.edit("replace_text", FIRST, more)
    };
    for field in
        [json!({"bold": true}), json!({"level": 1}), json!({"position": "before"}), json!({"url": "https://a.example"})]
    {
        assert_says(&replace(field).refusal("invalid_argument"), "replace_text takes no");
    }
    session.call("edit", json!({"op": "delete_paragraph"})).refusal("missing_field");
    session.edit("rename_term", FIRST, json!({"before": "fox", "after": "cat"})).refusal("invalid_argument");
    replace(json!({"bold": false, "position": "after", "cells": [], "target_id": ""})).ok();
}

#[test]
fn a_split_marks_no_word_and_numbers_follow() {
    let session = Session::open(&contract());
    let (records, cap) = (session.find("keep records"), session.find("Subject to"));
    let split = session.edit("split_paragraph", &records, json!({"anchor": "all work."})).ok();
    let second = string(&split["node_id"]);
    assert_eq!(
        (session.text(&second), &session.read(&second)["number"]),
        ("The Customer may inspect them on notice.".into(), &json!("1.3"))
    );
    assert_eq!(session.marks(), [""; 0]);
    assert_eq!(session.sound().all("w:ins").len(), 1);

    let edit = session.replace(&second, "inspect", "audit").ok();
    session.reject(&split).refusal("dependent_change");
    session.edit("split_paragraph", &cap, json!({"anchor": "Subject", "position": "before"})).ok();
    session.add("before", &session.find("each invoice"), "Invoices are monthly.");
    assert_eq!(session.lines(), session.final_lines());
    assert!(
        session.lines().contains(&"3.2 Subject to clause 2.2, liability shall not exceed 50% of the sums paid.".into())
    );
    session.sound();
    session.reject(&edit).ok();
    session.reject(&split).ok();

    session.edit("split_paragraph", &records, json!({"anchor": "notice."})).refusal("invalid_argument");
    assert_says(
        &session
            .edit("split_paragraph", &session.find("service guide"), json!({"anchor": "service"}))
            .refusal("unsupported_edit"),
        "inside a link",
    );
}

#[test]
fn a_join_keeps_the_first_paragraphs_look() {
    let session = Session::open(&contract());
    let standard = session.find("Standard.");
    session.edit("join_paragraphs", &standard, json!({})).ok();
    assert_eq!(session.read(&standard)["joins_next"], true);
    let lines = session.final_lines();
    assert!(
        lines[3].starts_with("1.1 Standard.") && lines[4] == "(a) report every outage within one hour.",
        "{lines:#?}"
    );
    assert_says(&Session::open(&session.save_clean()).text(&standard), "and shall: keep a copy");
    session.sound();
    session.edit("join_paragraphs", &standard, json!({})).refusal("invalid_argument");
    session.edit("join_paragraphs", &session.find("each invoice"), json!({})).refusal("unsupported_edit");
    session.edit("join_paragraphs", &session.find("Signed"), json!({})).refusal("unsupported_edit");
}

#[test]
fn a_level_is_set_and_a_number_removed() {
    let session = Session::open(&contract());
    let (insurance, records) = (session.find("insurance"), session.find("keep records"));
    let new = session.edit("insert_paragraph", &insurance, json!({"text": "with a known insurer.", "level": 2})).ok();
    assert_eq!(session.read(&string(&new["node_id"]))["clause"], "3.2(a)");
    let promoted = session.edit("set_list_level", &records, json!({"level": 0})).ok();
    assert_eq!((&session.read(&records)["number"], &session.read(&records)["level"]), (&json!("2."), &json!(0)));
    assert_eq!(promoted["updated_references"][0]["after"], "3.1");
    session.edit("remove_number", &session.find("Liability"), json!({})).ok();
    session.edit("set_list_level", &session.find("Signed"), json!({"level": 1})).ok();
    assert_eq!(session.lines(), session.final_lines());
    assert!(
        session.lines().contains(&"Liability".into())
            && session.lines().contains(&"3.4 Signed for the parties.".into())
    );
    session.sound();

    assert_says(
        &session.edit("set_list_level", &insurance, json!({"level": 5})).refusal("invalid_argument"),
        "It has: 0, 1, 2",
    );
    session.edit("remove_number", FIRST, json!({})).refusal("invalid_argument");
    Session::of(&[FOX]).edit("set_list_level", FIRST, json!({"level": 0})).refusal("unsupported_edit");
}

#[test]
fn a_clause_moves_as_one_with_its_sub_clauses_and_notes() {
    let body = [
        item(1, 0, "Services"),
        clause(1, &[&run("The Supplier shall:")]),
        clause(2, &[&target(1, &run("report outages.")), FOOTNOTE_REFERENCE]),
        item(1, 0, "Payment"),
        clause(1, &[&run("Credits are due under clause "), &reference(1, "1.1(a)"), &run(".")]),
        item(1, 0, "Law"),
    ];
    let session = Session::open(&Docx::new(body.concat()).clauses().footnote(&plain("From the first alert.")).bytes());
    session.replace(&session.find("first alert"), "first", "last").ok();
    let moved = session.edit("move_clause", FIRST, json!({"target_id": session.find("Payment")})).ok();
    let expected = [
        "1. Payment",
        "1.1 Credits are due under clause 2.1(a).",
        "2. Services",
        "2.1 The Supplier shall:",
        "(a) report outages.",
        "3. Law",
        "From the last alert.",
    ];
    assert_eq!(
        (session.lines(), session.final_lines()),
        (expected.map(String::from).into(), expected.map(String::from).into())
    );
    for (action, lines) in [("accept", session.lines()), ("reject", Session::open(&session.original).lines())] {
        let theirs = session.hand_over("Supplier counsel");
        assert_eq!(theirs.revisions().iter().filter(|it| it["kind"] == "move").count(), 1);
        theirs.call("resolve_revisions", json!({"action": action, "all": true})).ok();
        assert_eq!(theirs.final_lines(), lines);
    }
    session.reject(&moved).ok();
    session.edit("move_clause", FIRST, json!({"target_id": SECOND})).refusal("invalid_argument");
    let with_table = Session::open(&contract());
    assert_says(
        &with_table
            .edit("move_clause", &with_table.find("Payment"), json!({"target_id": FIRST}))
            .refusal("unsupported_edit"),
        "table",
    );
}

#[test]
fn a_footnote_a_cross_reference_and_a_link_are_real_ones() {
    for source in [
        contract(),
        Docx::new(
            item(1, 0, "The Supplier shall keep records of all work.")
                + &item(1, 0, "The Supplier shall hold insurance."),
        )
        .clauses()
        .bytes(),
    ] {
        let session = Session::open(&source);
        let (records, insurance) = (session.find("keep records"), session.find("insurance"));
        session.edit("insert_footnote", &records, json!({"anchor": "all work.", "text": "Time sheets & <logs>."})).ok();
        session.insert(&records, Some("records"), " (see )").ok();
        session.edit("insert_cross_reference", &records, json!({"anchor": "(see ", "target_id": insurance})).ok();
        session
            .edit(
                "insert_link",
                &insurance,
                json!({"anchor": "hold ", "text": "approved", "url": "https://example.com/\"a b"}),
            )
            .ok();
        let added =
            session.edit("insert_paragraph", &insurance, json!({"text": "Before it.", "position": "before"})).ok();
        let number = string(&session.read(&insurance)["number"]).trim_end_matches('.').to_owned();
        assert_eq!(added["updated_references"][0]["after"], number);
        session.sound();

        let clean = Session::open(&session.save_clean());
        let (read, insurance) = (clean.read(&records), clean.find("insurance"));
        assert_eq!((&read["fields"][0]["text"], &read["fields"][0]["target_id"]), (&json!(number), &json!(insurance)));
        assert_eq!(clean.text(&string(&read["objects"][0]["node_id"])), " Time sheets & <logs>.");
        assert_eq!(clean.read(&insurance)["fields"][0]["instruction"], r#"HYPERLINK "https://example.com/%22a%20b""#);
        assert_eq!(session.remove(&session.find("insurance")).ok()["broken_references"][0]["node_id"], records);
    }
    let session = Session::open(&contract());
    session.edit("insert_link", FIRST, json!({"text": "x", "url": "file:///etc/passwd"})).refusal("invalid_argument");
    session.edit("insert_footnote", &session.find("page"), json!({"text": "x"})).refusal("unsupported_edit");
    session
        .edit("insert_footnote", &session.find("service guide"), json!({"anchor": "service", "text": "x"}))
        .refusal("unsupported_edit");
    session
        .edit("insert_cross_reference", FIRST, json!({"target_id": session.find("first alert")}))
        .refusal("invalid_argument");
}

#[test]
fn a_new_table_takes_edits_and_rows() {
    for (anchor, paragraphs) in [(FIRST, 2), (SECOND, 3)] {
        let session = Session::of(&["Credits are:", "The end."]);
        let result = session
            .edit("insert_table", anchor, json!({"rows": [["Outage", "Credit"], ["1 hour", "5%"], ["1 day"]]}))
            .ok();
        let cells: Vec<_> = result["cell_ids"].as_array().unwrap().iter().map(string).collect();
        session.replace(&cells[3], "5%", "8%").ok();
        session.edit("insert_row", &cells[2], json!({"cells": ["4 hours", "12%"]})).ok();
        session.edit("delete_row", &cells[4], json!({})).ok();
        assert_eq!(session.read(&cells[3])["location"], "table");
        session.sound();
        let clean = Session::open(&session.save_clean());
        assert_says(&clean.transcript(), "Outage|Credit\n");
        assert_says(&clean.transcript(), "1 hour|8%\n");
        assert_eq!(clean.ids().len(), paragraphs + 6);
        session.edit("insert_table", anchor, json!({"rows": [[]]})).refusal("invalid_argument");
    }
}
