//! What one open page knows. Each address starts with a key, which opens one thing.
//!
//! No cookie is used, as a browser would send that to every other port of `localhost` too.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use bulkhead_engine::approvals::Challenge;
use bulkhead_policy::home::Home;
use bulkhead_signing::passkey::RELYING_PARTY;
use bulkhead_signing::{Digest, random_bytes};
use subtle::ConstantTimeEq;

use super::enrolment::Enrolment;

const KEY_BYTES: usize = 16;

pub struct Site {
    pub home: Home,
    pub host: String,
    pub origin: String,
    pub enrolment: Option<Arc<Enrolment>>,
    /// Those of the signatures that it has acted on.
    pub nonces: Mutex<HashSet<[u8; 24]>>,
    secret: [u8; 32],
}

#[derive(Clone, PartialEq)]
pub enum Access {
    /// Only `bulkhead ui` gives this key out.
    Owner,
    /// By its reference. The model sees this key.
    Review(String),
    Enrolment,
}

impl Site {
    pub fn new(home: &Home, port: u16, enrolment: Option<Arc<Enrolment>>) -> Self {
        // A browser leaves the usual port out.
        let host = if port == 80 { RELYING_PARTY.into() } else { format!("{RELYING_PARTY}:{port}") };
        let (origin, secret) = (format!("http://{host}"), random_bytes());
        Self { home: home.clone(), host, origin, enrolment, nonces: Mutex::default(), secret }
    }

    pub fn url(&self, access: &Access) -> String {
        format!("{}/{}/", self.origin, self.key(access))
    }

    pub fn opened_by(&self, key: &str) -> Option<Access> {
        let access = match key.rsplit_once('-')?.0 {
            "home" => Access::Owner,
            "enrol" => Access::Enrolment,
            reference => Access::Review(Challenge::is_reference(reference).then_some(reference)?.into()),
        };
        bool::from(self.key(&access).as_bytes().ct_eq(key.as_bytes())).then_some(access)
    }

    fn key(&self, access: &Access) -> String {
        let name = match access {
            Access::Owner => "home",
            Access::Enrolment => "enrol",
            Access::Review(reference) => reference,
        };
        let digest = Digest::of([self.secret, Digest::of(name).0].concat());
        format!("{name}-{}", hex::encode(&digest.0[..KEY_BYTES]))
    }
}
