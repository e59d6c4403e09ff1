//! A passkey comes in through the terminal alone.

use bulkhead_tests::page::{Ceremony, Passkey, Ui, link_in};
use bulkhead_tests::{Run, Sandbox};
use serde_json::{Value, json};

use super::{Asked, CODE_QUESTION, Desk, assert_says, creating, enrol, enrol_by, get, post};

fn approvers(sandbox: &Sandbox) -> Value {
    sandbox.run(["approver", "list", "--json"]).json()
}

#[test]
fn each_passkey_is_listed_logged_and_removed_like_a_key() {
    let sandbox = Sandbox::new();
    enrol(&sandbox);
    enrol(&sandbox);
    let listed = approvers(&sandbox);
    assert_eq!([&listed[0]["name"], &listed[1]["name"]], ["passkey", "passkey-2"]);
    assert_eq!(sandbox.last_record("approver")["details"], json!(["passkey-2", listed[1]["key"]]));
    sandbox.run(["approver", "remove", "passkey"]).ok();
    assert_eq!(approvers(&sandbox), json!([listed[1]]));
}

#[test]
fn a_passkey_that_someone_else_made_on_the_page_is_not_enrolled() {
    let (sandbox, mut own_code) = (Sandbox::new(), None);
    let make = |page: &str| post(page, "enrol", &Passkey::generate().creation(&creating(page))).send().ok();
    let run = enrol_by(&sandbox, |page| {
        let code = own_code.get_or_insert_with(|| make(page)).clone();
        make(page);
        code
    });
    assert_says(&run.fails_with("no passkey was enrolled"), "That is not the code");
    assert_eq!(approvers(&sandbox), json!([]));
}

#[test]
fn a_passkey_needs_this_page_and_a_verified_user() {
    let sandbox = Sandbox::new();
    let run = enrol_by(&sandbox, |page| {
        let refused = |alter: fn(&mut Ceremony), words| {
            let mut ceremony = creating(page);
            alter(&mut ceremony);
            post(page, "enrol", &Passkey::generate().creation(&ceremony)).send().refused(400, words);
        };
        refused(|ceremony| ceremony.flags = 0x01, "did not check who used it");
        refused(|ceremony| ceremony.client["origin"] = "http://localhost:1".into(), "on another page");
        refused(|ceremony| ceremony.client["challenge"] = "AAAA".into(), "another request");
        let mut keyless = Passkey::generate().creation(&creating(page));
        keyless["public_key"] = "".into();
        post(page, "enrol", &keyless).send().refused(400, "not supported");
        String::new()
    });
    run.fails_with("no passkey was enrolled");
    assert_eq!(approvers(&sandbox), json!([]));
}

#[test]
fn neither_a_link_nor_the_whole_page_enrols() {
    let desk = Desk::new("");
    let (asked, ui) = (Asked::from(desk.publishing("new")), Ui::open(&desk.sandbox));
    assert_says(&get(&asked.link), "bulkhead approver passkey");
    for page in [&asked.link, &ui.url] {
        let creation = Passkey::generate().creation(&Ceremony::new("create", &json!(""), page));
        post(page, "enrol", &creation).send().expect(404);
        post(page, "draft", &asked.approval()).send().refused(400, "no passkey yet");
    }
    assert_eq!(approvers(&desk.sandbox), json!([]));
}

#[test]
#[cfg(target_os = "linux")]
fn setup_enrols_one_for_whoever_says_yes() {
    let sandbox = Sandbox::new();
    let mut setup = sandbox.command(["setup", "--no-client"]);
    // So that no browser is found.
    setup.env("PATH", "");
    let dialogue = [("Which folder", ""), ("Make a passkey", "y")];
    let run = Run::answering(setup, &dialogue, CODE_QUESTION, |shown| {
        let page = link_in(shown);
        post(&page, "enrol", &Passkey::generate().creation(&creating(&page))).send().ok()
    });
    assert_says(&run.ok(), "passkey can now approve calls");
    assert_says(&sandbox.config(), r#"dirs.documents = ["~/Bulkhead"]"#);
}
