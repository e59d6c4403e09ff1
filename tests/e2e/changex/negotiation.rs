//! Three rounds on a real contract, each opening the output of the last.

use std::collections::BTreeSet;
use std::fs;

use bulkhead_tests::test_data;
use serde_json::{Value, json};

use super::oracle::{Package, Verdict};
use super::session::*;
use super::upstream::verify;
use super::{libreoffice, pandoc};

const CUSTOMER: &str = "Customer counsel";
const PROVIDER: &str = "Provider counsel";
const CREDITS: &str = "Service Credits. Provider will credit 10% of the Fees for each day of outage.";

/// The words that pandoc must find when all revisions are rejected, and when all are accepted.
struct Expected {
    rejected: String,
    accepted: String,
}

fn change(text: &mut String, old: &str, new: &str) {
    assert_eq!(text.matches(old).count(), 1, "{old}");
    *text = text.replace(old, new);
}

fn words(session: &Session, node: &str) -> String {
    session.text(node).split_whitespace().collect::<Vec<_>>().join(" ") + " "
}

/// Returns the last round. pandoc reads each round's file, and `check_journal` is given its session.
fn negotiate(check_journal: impl Fn(&Session)) -> Session {
    let contract = test_data("corpus/docx/contract-cloud-service.docx");
    let check = |session: &Session, expected: &Expected| {
        let saved = session.save();
        assert!(pandoc::text(&saved, Verdict::Reject) == expected.rejected, "reject-all");
        assert!(pandoc::text(&saved, Verdict::Accept) == expected.accepted, "accept-all");
        check_journal(session);
    };
    let mut first = Session::unopened(&fs::read(contract).unwrap());
    first.open_with(json!({"author": CUSTOMER}));
    let original = pandoc::text(&first.original, Verdict::Accept);
    let mut expected = Expected { rejected: original.clone(), accepted: original };

    let [support, learning, suspension, taxes, payment] = ["1.2", "1.6", "2.2", "4.4", "4.5"].map(|it| first.find(it));
    let [support_text, learning_text, taxes_text, payment_text] =
        [&support, &learning, &taxes, &payment].map(|it| words(&first, it));
    let edits = json!([
        {"op": "replace_text", "node_id": suspension, "before": "30 days", "after": "60 days",
            "comment": "We pay monthly."},
        {"op": "insert_paragraph", "node_id": support, "text": CREDITS, "rationale": "No remedy for outages"},
        {"op": "format_text", "node_id": "#2", "before": "Service Credits.", "underline": true},
        {"op": "delete_paragraph", "node_id": learning, "comment": "No training on our data."},
        {"op": "move_paragraph", "node_id": taxes, "target_id": payment},
        {"op": "insert_row", "node_id": first.find("Print Name"), "cells": ["Witness"], "position": "before"},
    ]);
    first.call("edit_batch", json!({"edits": edits})).ok();
    change(&mut expected.accepted, "account for more than 30 days", "account for more than 60 days");
    change(&mut expected.accepted, &support_text, &format!("{support_text}{CREDITS} "));
    change(&mut expected.accepted, &learning_text, "");
    change(&mut expected.accepted, &format!("{taxes_text}{payment_text}"), &format!("{payment_text}{taxes_text}"));
    expected.accepted = expected.accepted.replacen("Print Name", "Witness Print Name", 1);
    check(&first, &expected);

    let second = first.hand_over(PROVIDER);
    let [row, _credits, deletion, _days, _moved] = &second.revisions()[..] else { panic!("{:#?}", second.revisions()) };
    second.resolve("accept", row).ok();
    second.resolve("reject", deletion).ok();
    assert_eq!(second.find("1.3"), second.find("Service Credits"));
    second.replace(&second.find("1.3"), "10%", "5%").ok();
    second.replace(&second.find("2.2"), "60", "45").ok();
    second.insert(&second.find("1.7"), None, " Customer may opt out.").ok();
    let threads = second.threads();
    second.call("comment", json!({"comment_id": threads[0]["comment_id"], "text": "You can opt out."})).ok();
    second.call("comment", json!({"comment_id": threads[1]["comment_id"], "text": "Meet us halfway."})).ok();
    expected.rejected = expected.rejected.replacen("Print Name", "Witness Print Name", 1);
    change(&mut expected.accepted, "credit 10%", "credit 5%");
    change(&mut expected.accepted, "account for more than 60 days", "account for more than 45 days");
    let next_heading = "Restrictions & Obligations Restrictions on Customer";
    change(&mut expected.accepted, next_heading, &format!("{learning_text}Customer may opt out. {next_heading}"));
    check(&second, &expected);

    let third = second.hand_over(CUSTOMER);
    let opt_out = |revision: &Value| revision["inserted"] == " Customer may opt out.";
    third.resolve("accept", &third.revisions().into_iter().find(opt_out).unwrap()).ok();
    third.call("comment", json!({"comment_id": third.threads()[0]["comment_id"], "resolved": true})).ok();
    third.edit("delete_row", &third.find("Witness"), json!({})).ok();
    change(&mut expected.rejected, &learning_text, &format!("{learning_text}Customer may opt out. "));
    change(&mut expected.accepted, "Witness Print Name", "Print Name");
    check(&third, &expected);
    assert!(pandoc::text(&third.save_clean(), Verdict::Reject) == expected.accepted, "the clean copy");
    third
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA, pandoc and changex"]
fn three_rounds_between_two_authors() {
    negotiate(|session| _ = verify(session).ok());
}

#[test]
#[ignore = "slow group libreoffice: needs soffice, BULKHEAD_TEST_DATA and pandoc"]
fn libreoffice_sees_the_authors_threads_and_moves_of_three_rounds() {
    let [flat, again] = libreoffice::convert(&negotiate(|_| ()).save(), ["fodt", "docx"]);
    let flat = String::from_utf8(flat).unwrap();
    let flat = roxmltree::Document::parse(&flat).unwrap();
    let all = |name: &'static str| flat.descendants().filter(move |node| node.tag_name().name() == name);
    let text_in = |node: roxmltree::Node, name: &str| {
        let inside = node.descendants().filter(|it| it.tag_name().name() == name).flat_map(|it| it.descendants());
        inside.filter(|it| it.is_text()).filter_map(|it| it.text()).collect::<String>()
    };
    let authors: BTreeSet<_> = all("change-info").map(|change| text_in(change, "creator")).collect();
    assert_eq!(Vec::from_iter(authors), [CUSTOMER, PROVIDER]);
    let is_resolved =
        |note: roxmltree::Node| note.attributes().any(|it| it.name() == "resolved" && it.value() == "true");
    let mut comments: Vec<_> =
        all("annotation").map(|it| json!([text_in(it, "creator"), text_in(it, "p"), is_resolved(it)])).collect();
    // Flat ODT lists a reply before its parent, also for threads that Word wrote.
    comments.sort_by_key(Value::to_string);
    let expected = json!([
        [CUSTOMER, "No training on our data.", true],
        [CUSTOMER, "We pay monthly.", false],
        [PROVIDER, "Meet us halfway.", false],
        [PROVIDER, "You can opt out.", true],
    ]);
    assert_eq!(json!(comments), expected);
    // Flat ODT has no moves. LibreOffice writes them back to Word's format if it took them for such.
    let again = Package::read(&again);
    for side in ["w:moveFrom", "w:moveTo"] {
        let moved = again.all(side).into_iter().filter(|it| it.is_by(CUSTOMER)).flat_map(|it| it.descendants());
        assert!(moved.map(|it| it.text.as_str()).collect::<String>().starts_with("Taxes."), "{side}");
    }
}
