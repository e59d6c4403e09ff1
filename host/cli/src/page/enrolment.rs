//! Has the browser make a passkey. The page stores nothing: the terminal does, once it is given the page's code.

use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use bulkhead_engine::approvals::Approvers;
use bulkhead_policy::home::Home;
use bulkhead_signing::passkey::{ALGORITHMS, Bytes, Creation, Passkey};
use bulkhead_signing::random_bytes;
use maud::{Markup, html};
use serde::Serialize;

use super::frame;

pub struct Enrolment {
    name: String,
    challenge: [u8; 32],
    /// The latest, with its code.
    made: Mutex<Option<(Passkey, String)>>,
}

#[derive(Serialize)]
struct Request<'a> {
    name: &'a str,
    user: Bytes,
    challenge: Bytes,
    algorithms: [i32; 3],
    /// The ids of those that are enrolled already.
    passkeys: Vec<Bytes>,
}

impl Enrolment {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), challenge: random_bytes(), made: Mutex::default() }
    }

    pub fn passkey(&self, typed: &str) -> Result<Passkey> {
        let (passkey, code) = self.made.lock().unwrap().clone().context("The page has made no passkey yet.")?;
        let digits = |text: &str| text.replace([' ', '-'], "");
        ensure!(digits(typed) == digits(&code), "That is not the code of the passkey that was made last.");
        Ok(passkey)
    }

    /// Gives the code.
    pub(super) fn receive(&self, creation: Creation, origin: &str) -> Result<String> {
        let passkey = Passkey::enrol(creation, &self.challenge, origin)?;
        let number = u32::from_le_bytes(random_bytes()) % 1_000_000;
        let code = format!("{:03} {:03}", number / 1000, number % 1000);
        *self.made.lock().unwrap() = Some((passkey, code.clone()));
        Ok(code)
    }

    pub(super) fn view(&self, home: &Home) -> Result<Markup> {
        let request = serde_json::to_string(&Request {
            name: &self.name,
            user: Bytes(random_bytes::<16>().into()),
            challenge: Bytes(self.challenge.into()),
            algorithms: ALGORITHMS,
            passkeys: Approvers::new(home).passkey_ids()?,
        })?;
        Ok(frame::page(
            "Make a passkey",
            None,
            html! {
                section.card.narrow {
                    h1 { "Make a passkey" }
                    p {
                        "With it you approve calls by your fingerprint, your face, a PIN or a security key. Bulkhead "
                        "keeps only its public half, and your assistant cannot use it."
                    }
                    .actions { button.primary type="button" data-enrol=(request) { "Make a passkey" } }
                    #enrolled hidden { p { "Now type this code in your terminal:" } p #code .code {} }
                    (frame::status())
                }
            },
        ))
    }
}
