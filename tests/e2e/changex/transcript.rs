//! `read_document`.

use std::fs;

use bulkhead_tests::docx::*;
use bulkhead_tests::{assert_says, test_data};
use serde_json::{Value, json};

use super::contract::{self, clause, contract, reference, with_body};
use super::random::reading;
use super::session::*;

#[test]
fn the_text_has_numbers_revisions_comments_notes_and_references() {
    let mut body = contract::body();
    body[12] = clause(
        1,
        &[
            &run("Cover of "),
            &deleted(1, "Them", "£5m"),
            &inserted(2, "Them", "£1m"),
            &formatted("<w:vanish/>", " or less"),
            &run(" {r:9}."),
        ],
    );
    let session = Session::open(&with_body(&body).bytes());
    session.replace("9", "30", "45").ok();
    session.call("comment", json!({"node_id": "9", "anchor": "45", "text": "Our payment run."})).ok();
    session.add("after", "9", "No set-off.");
    session.remove("5").ok();
    let read = session.call("read_document", json!({})).ok();
    let expected = "\
[1] Hosting Agreement
[2] Between Alder Limited (the “Supplier”) and Birch Limited (the “Customer”).
[3] 1. Services
[4] 1.1 Standard. The Supplier shall run the platform as the service guide{>https://example.com/} describes, and shall:
[5] {-keep a copy of all data for six years; and-}
[6] (a) report every outage within one hour.{^1}
[7] 1.2 The Supplier shall keep records of all work. The Customer may inspect them on notice.
[8] 2. Payment
[9] 2.1 The Customer shall pay each invoice within {-30-}{+45+}{c:n2 Test reviewer: Our payment run.} days of its date.
[n3] 2.2 {+No set-off.+}
[10] Role|Day rate
[12] Lead engineer|EUR 1,450
[14] Engineer|EUR 980
[16] 3. Liability
[17] 3.1 Cap. Subject to clause 2.1{>9}, liability shall not exceed 50% of the sums paid.
[18] 3.2 Cover of {-£5m-}{+£1m+}{r:1}{hidden:  or less} \\{r:9\\}.
[19] Signed for the parties.{text_box}
[20] {text box} Strictly confidential draft
{footer}
[21] Hosting Agreement, page 1
{footnotes}
[22] {^1} Measured from the first alert.
";
    assert_eq!(read, json!({"text": expected, "authors": {"Them": "r:1"}, "next_cursor": null}));
    assert_eq!(session.text("13"), "EUR 1,450");
    assert_eq!(session.replace("n3", "No", "Any").ok()["node_id"], "p:n3");
    assert_eq!(session.events()[0]["op"]["node_id"], "p:00000009");
}

#[test]
fn pages_hold_all_the_text_once() {
    let texts: Vec<_> =
        (0..900).map(|number| format!("Clause {number} says that {FOX} And then it says so again.")).collect();
    let session = Session::of(&texts.iter().map(String::as_str).collect::<Vec<_>>());
    let (mut pages, mut cursor) = (Vec::new(), json!("0"));
    while !cursor.is_null() {
        let page = session.call("read_document", json!({"cursor": cursor})).ok();
        pages.push(string(&page["text"]));
        cursor = page["next_cursor"].clone();
    }
    assert!(pages.len() > 1);
    assert_eq!(pages.concat(), (1..).zip(&texts).map(|(id, text)| format!("[{id}] {text}\n")).collect::<String>());
    assert_eq!(session.call("read_document", json!({"cursor": "99999"})).ok()["text"], "");
}

fn names(list: &Value, key: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|it| string(if key.is_empty() { it } else { &it[key] })).collect()
}

#[test]
fn terms_are_listed_with_the_unused_and_the_undefined() {
    let body = [
        styled("Heading1", "Service Levels And Other Words"),
        plain(
            "This Agreement is between Alder Limited (the “Supplier”) and Birch Limited of Elm Street (the “Customer”).",
        ),
        plain("“Deliverable” means a report. “Escrow Agent” means a bank."),
        table(&[&["Fees", "means the sums due."]]),
        plain(
            "The Supplier shall hand all Deliverables to the Customer’s Project Manager by 1 May, under the Data Protection Act.",
        ),
        plain("Late Fees are due. The Customer pays a Fee and any Service Credit. “Fees” includes tax."),
    ];
    let listed = Session::open(&Docx::new(body.concat()).bytes()).call("read_document", json!({"list": "terms"})).ok();
    assert_eq!(names(&listed["terms"], "term"), ["Supplier", "Customer", "Deliverable", "Escrow Agent", "Fees"]);
    assert_eq!(names(&listed["unused"], ""), ["Escrow Agent"]);
    assert_eq!(names(&listed["undefined"], "term"), ["Project Manager", "Service Credit"]);
    assert_eq!(
        (&listed["terms"][1]["uses"], &listed["terms"][4]["also_defined_at"]),
        (&json!(2), &json!(["p:00000005"]))
    );
}

#[test]
fn references_are_listed_with_the_broken() {
    let mut body = contract::body();
    body.push(plain("See clauses 1.1(a) and 9.4, section 12 of the Companies Act, Schedule 1 and Schedule 4."));
    body.push(paragraph(&[&run("Under "), &reference(7, "5.5"), &run(" and "), &reference(99, "2.1")]));
    body.push(styled("Heading1", "Schedule 1: Prices"));
    let listed = Session::open(&with_body(&body).bytes()).call("read_document", json!({"list": "references"})).ok();
    assert_eq!(
        names(&listed["references"], "text"),
        ["2.1", "1.1(a)", "9.4", "Schedule 1", "Schedule 4", "5.5", "2.1"]
    );
    assert_eq!(names(&listed["broken"], "text"), ["9.4", "Schedule 4", "5.5", "2.1"]);
    assert_eq!(
        (&listed["broken"][2]["should_read"], &listed["references"][1]["target_id"]),
        (&json!("2.1"), &json!("p:00000005"))
    );
    assert_says(
        &Session::open(&contract()).call("read_document", json!({"list": "pictures"})).error().to_string(),
        "terms",
    );
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA"]
fn a_contract_costs_at_most_a_quarter_more_than_its_text() {
    for name in [
        "cases/changex/agreement",
        "corpus/docx/contract-cloud-service",
        "corpus/docx/contract-contributor-libreoffice",
        "corpus/docx/contract-cover-page",
    ] {
        let session = Session::open(&fs::read(test_data(&format!("{name}.docx"))).unwrap());
        let (mut cost, mut cursor) = (0, json!("0"));
        while !cursor.is_null() {
            let page = session.call("read_document", json!({"cursor": cursor}));
            cost += page.text.chars().count();
            cursor = page.ok()["next_cursor"].clone();
        }
        let ratio = cost as f64 / reading(&session).chars().count() as f64;
        println!("{name}: {ratio:.2}");
        assert!(ratio <= 1.25, "{name}: {ratio}");
    }
}
