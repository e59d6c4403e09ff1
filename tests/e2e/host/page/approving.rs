//! A passkey approves one call, on one page.

use std::fs;

use bulkhead_tests::page::{Ceremony, Passkey, Ui};
use serde_json::json;

use super::{Asked, Desk, assert_says, decide, enrol, get, post, sign, signed, words};

fn asking() -> (Desk, Passkey, Asked) {
    let desk = Desk::new("");
    let (passkey, asked) = (enrol(&desk.sandbox), Asked::from(desk.publishing("new")));
    (desk, passkey, asked)
}

#[track_caller]
fn assert_not_approved(desk: &Desk) {
    desk.publishing("new").refused("policy_denied");
    assert_eq!(desk.text("a.txt"), "the user's");
}

#[test]
fn the_link_in_a_refusal_approves_that_call_once() {
    let (desk, passkey, asked) = asking();
    assert_says(&words(&get(&asked.link)), "Allow publish to run once?");
    assert_says(&decide(&asked.link, "approve", &passkey), "Approved");
    desk.publishing("other").refused("policy_denied");
    desk.publishing("new").ok();
    assert_eq!(desk.text("a.txt"), "new");
    assert_says(&get(&asked.link), "This call no longer waits");
    let records = desk.sandbox.records(&["--event", "approval"]);
    let story = Vec::from_iter(records.iter().map(|record| [&record["outcome"], &record["approver"]]));
    assert_eq!(story, [["signed", "passkey"], ["redeemed", "passkey"]]);
}

#[test]
fn the_whole_page_approves_a_call_whose_server_has_ended() {
    let desk = Desk::new("");
    let (passkey, ui) = (enrol(&desk.sandbox), Ui::open(&desk.sandbox));
    assert_says(&get(&ui.url), "No call waits");
    let (call, news) = (["call", "publish", r#"{"path": "a.txt", "text": "new"}"#], get(&format!("{}news", ui.url)));
    assert!(!desk.sandbox.run(call).fails_with("approve it in `bulkhead ui`").contains("http://"));
    assert_ne!(get(&format!("{}news", ui.url)), news);
    decide(&ui.url, "approve", &passkey);
    desk.sandbox.run(call).ok();
}

#[test]
fn a_file_that_is_saved_during_the_review_needs_a_new_approval() {
    let (desk, passkey, asked) = asking();
    let approval = signed(&asked.link, &asked.approval(), &passkey, |_| ());
    desk.save("a.txt", "edited meanwhile");
    post(&asked.link, "sign", &approval).send().ok();
    assert_says(&desk.publishing("new").refused("policy_denied"), "has changed since it was approved");
    assert_eq!(desk.text("a.txt"), "edited meanwhile");
}

#[test]
fn declining_voids_an_approval_which_cannot_be_sent_again() {
    let (desk, passkey, asked) = asking();
    let (ui, approval) = (Ui::open(&desk.sandbox), signed(&asked.link, &asked.approval(), &passkey, |_| ()));
    post(&asked.link, "sign", &approval).send().ok();
    assert_says(&decide(&asked.link, "decline", &passkey), "Declined");
    assert_says(&get(&ui.url), "No call waits");
    assert_eq!(desk.sandbox.last_record("approval")["outcome"], "declined");
    post(&asked.link, "sign", &approval).send().refused(400, "has been used");
    assert_not_approved(&desk);
    assert_says(&get(&ui.url), "Waiting for your approval");
}

#[test]
fn only_a_verified_use_of_the_passkey_on_this_page_counts() {
    let (desk, passkey, asked) = asking();
    let refused = |passkey: &Passkey, alter: fn(&mut Ceremony), words| {
        for deed in [asked.approval(), json!({"decline": asked.reference})] {
            post(&asked.link, "sign", &signed(&asked.link, &deed, passkey, alter)).send().refused(400, words);
        }
    };
    refused(&passkey, |ceremony| ceremony.flags = 0x01, "did not check who used it");
    refused(&passkey, |ceremony| ceremony.flags = 0x04, "did not check who used it");
    refused(&passkey, |ceremony| ceremony.client["origin"] = "http://localhost:1".into(), "on another page");
    refused(&passkey, |ceremony| ceremony.client["crossOrigin"] = true.into(), "on another page");
    refused(&passkey, |ceremony| ceremony.party = "example.test", "on another page");
    refused(&passkey, |ceremony| ceremony.client["type"] = "webauthn.create".into(), "another request");
    refused(&passkey, |ceremony| ceremony.client["challenge"] = "AAAA".into(), "another request");
    refused(&passkey.impostor(), |_| (), "not this passkey's");
    refused(&Passkey::generate(), |_| (), "not an approver");
    assert!(desk.sandbox.records(&["--event", "approval"]).is_empty());
    assert_not_approved(&desk);
}

#[test]
fn a_signature_fits_no_other_port_call_or_deed() {
    let (desk, passkey, asked) = asking();
    let (ui, other) = (Ui::open(&desk.sandbox), Asked::from(desk.publishing("other")));
    let elsewhere = signed(&ui.url, &asked.approval(), &passkey, |_| ());
    post(&asked.link, "sign", &elsewhere).send().refused(400, "signed on another page");
    for deed in [other.approval(), json!({"decline": asked.reference})] {
        let mut moved = signed(&ui.url, &deed, &passkey, |_| ());
        moved["deed"] = asked.approval();
        post(&ui.url, "sign", &moved).send().refused(400, "given for another call");
    }
    assert_not_approved(&desk);
}

#[test]
fn the_server_checks_a_stored_proof_for_itself() {
    let (desk, passkey, asked) = asking();
    let file = desk.sandbox.home().join("approvals/signed").join(&asked.reference);
    sign(&asked.link, &asked.approval(), &passkey).ok();
    let proof = fs::read(&file).unwrap();
    desk.publishing("new").ok();
    desk.save("a.txt", "the user's");
    bulkhead_sys::files::write_atomically(&file, &proof).unwrap();
    assert_says(&desk.publishing("new").refused("approval_invalid"), "used already");

    sign(&asked.link, &asked.approval(), &passkey).ok();
    desk.sandbox.run(["approver", "remove", "passkey"]).ok();
    assert_says(&desk.publishing("new").refused("approval_invalid"), "not an approver");
}

#[test]
fn the_terminal_works_beside_a_passkey() {
    let (desk, _, asked) = asking();
    desk.sandbox.run(["approve", &asked.reference]).fails_with("a passkey signs in the browser");
    desk.sandbox.init_approver();
    desk.sandbox.approve(&asked.reference);
    assert_says(&get(&asked.link), "Approved, and not yet run");
    desk.publishing("new").ok();
}

#[test]
fn a_review_shows_markup_as_text_and_no_secret() {
    let desk = Desk::new("");
    let rows = json!([{"name": "<img src=x>\u{202e}", "token": "hunter2"}]);
    let call =
        json!({"path": "a.txt", "text": "</div><script>x()</script>\u{1b}[2J", "rows": rows, "password": "hunter2"});
    let shown = get(&Asked::from(desk.client.call("publish", call)).link);
    for absent in ["<img src=x", "<script>", "\u{202e}", "\u{1b}", "hunter2"] {
        assert!(!shown.contains(absent), "{absent:?} in: {shown}");
    }
    for present in ["&lt;img src=x&gt; U+202E", "&lt;/script&gt; U+001B", "not shown: password"] {
        assert_says(&words(&shown), present);
    }
}
