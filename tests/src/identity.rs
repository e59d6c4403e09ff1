//! The real `oidc-provider`, as `tests/oauth/provider.mjs` sets it up.

use std::process::Command;

use serde_json::Value;

use crate::browser::{Browser, Page};
use crate::service::Service;
use crate::{in_project, program};

pub const ROBOT_SECRET: &str = "a robot's secret: +&=";

pub struct Provider(Service);

impl Provider {
    pub fn start() -> Self {
        Self(Service::start(|address, _| {
            let mut node = Command::new(program("node-with-oidc-provider"));
            node.arg(in_project("tests/oauth/provider.mjs")).arg(format!("http://{address}"));
            node
        }))
    }

    pub fn issuer(&self) -> &str {
        &self.0.origin
    }

    /// Logs in on the page at `url` and agrees, and gives the last page.
    pub fn consent(&self, person: &str, url: &str) -> Page {
        let mut browser = Browser::default();
        let page = browser.open(url);
        Self::agree(&mut browser, person, &page)
    }

    pub fn consent_by_code(&self, person: &str, url: &str, code: &str) {
        let mut browser = Browser::default();
        let page = browser.open(url);
        let page = browser.submit(&page, "user_code", &[("user_code", code)]);
        let page = browser.submit(&page, "confirm", &[]);
        Self::agree(&mut browser, person, &page);
    }

    fn agree(browser: &mut Browser, person: &str, page: &Page) -> Page {
        let page = browser.submit(page, "login", &[("login", person), ("password", "any")]);
        browser.submit(&page, "prompt", &[])
    }

    /// How many tokens it has `refreshed` and `refused`, and how many requests its API has `accepted` and `rejected`.
    pub fn counts(&self) -> Value {
        self.control("counts").json()
    }

    /// It carries the next request for a token out, and hangs up.
    pub fn lose_next_reply(&self) {
        self.control("lose-reply");
    }

    /// `query` has `person` and `audience`, and perhaps `scope`, `seconds` and `alg`.
    pub fn mint(&self, query: &str) -> String {
        self.control(&format!("mint?{query}")).text
    }

    fn control(&self, what: &str) -> Page {
        Some(Browser::default().open(&format!("{}/test/{what}", self.issuer())))
            .filter(|page| page.status == 200)
            .unwrap()
    }
}
