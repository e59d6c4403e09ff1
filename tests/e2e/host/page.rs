//! The web page, by hand with a passkey in memory. `browser` has real Chromium.

mod access;
mod activity;
mod approving;
#[cfg(target_os = "linux")]
pub mod browser;
mod enrolling;
mod plugins;

use bulkhead_tests::page::{Ceremony, Passkey, link_in, origin_of};
use bulkhead_tests::{Outcome, Run, Sandbox};
use serde_json::{Value, json};

use super::wire::{Reply, Request};
use super::{Desk, assert_says};

const CODE_QUESTION: &str = "Type the code";

fn get(url: &str) -> String {
    Request::new("GET", url).send().ok()
}

/// As the page's own script sends it.
fn post(page: &str, path: &str, body: &Value) -> Request {
    Request::new("POST", &format!("{page}{path}")).header("origin", &origin_of(page)).json(body)
}

/// The JSON in the first such attribute.
#[track_caller]
fn attribute(html: &str, name: &str) -> Value {
    let (_, rest) = html.split_once(&format!(" {name}=\"")).unwrap_or_else(|| panic!("no {name} in: {html}"));
    serde_json::from_str(&rest.split('"').next().unwrap().replace("&quot;", "\"")).unwrap()
}

/// What a person reads, with single spaces.
fn words(html: &str) -> String {
    let bare = regex_lite::Regex::new("<[^>]*>").unwrap().replace_all(html, " ");
    bare.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn creating(page: &str) -> Ceremony {
    Ceremony::new("create", &attribute(&get(page), "data-enrol")["challenge"], page)
}

/// `make` is given the page's address, and gives what is then typed.
fn enrol_by(sandbox: &Sandbox, mut make: impl FnMut(&str) -> String) -> Run {
    Run::answering(sandbox.command(["approver", "passkey", "--no-browser"]), &[], CODE_QUESTION, |shown| {
        make(&link_in(shown))
    })
}

pub fn enrol(sandbox: &Sandbox) -> Passkey {
    let passkey = Passkey::generate();
    enrol_by(sandbox, |page| post(page, "enrol", &passkey.creation(&creating(page))).send().ok()).ok();
    passkey
}

/// A deed as the page's script would send it, once `alter` has had its way.
fn signed(page: &str, deed: &Value, passkey: &Passkey, alter: impl FnOnce(&mut Ceremony)) -> Value {
    let draft: Value = serde_json::from_str(&post(page, "draft", deed).send().ok()).unwrap();
    let mut ceremony = Ceremony::new("get", &draft["challenge"], page);
    alter(&mut ceremony);
    json!({"deed": deed, "claims": draft["claims"], "assertion": passkey.assertion(&ceremony)})
}

fn sign(page: &str, deed: &Value, passkey: &Passkey) -> Reply {
    post(page, "sign", &signed(page, deed, passkey, |_| ())).send()
}

/// `action` is `approve` or `decline`.
#[track_caller]
pub fn decide(link: &str, action: &str, passkey: &Passkey) -> String {
    sign(link, &json!({action: attribute(&get(link), "data-deed")["approve"]}), passkey).ok()
}

/// A call that has been refused for want of approval.
struct Asked {
    link: String,
    reference: String,
}

impl Asked {
    #[track_caller]
    fn from(outcome: Outcome) -> Self {
        let reference = super::reference_of(outcome.clone());
        Self { link: link_in(&outcome.refused("policy_denied")), reference }
    }

    fn approval(&self) -> Value {
        json!({"approve": self.reference})
    }
}

impl Desk {
    fn publishing(&self, text: &str) -> Outcome {
        self.client.call("publish", json!({"path": "a.txt", "text": text}))
    }
}
