//! What `bulkhead login` gets for an endpoint: how it is obtained, stored and renewed.

pub mod discovery;
pub mod keychain;
pub mod oauth;
mod renewal;
mod vault;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use renewal::all_ended as all_renewals_ended;
pub(crate) use renewal::current;
pub use vault::{Place, Vault};

#[derive(Clone)]
pub struct Login {
    /// New with each `bulkhead login`, and the same after a renewal.
    pub id: String,
    pub place: Place,
    pub secret: Secret,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Secret {
    Token(String),
    /// `USER:PASSWORD`.
    Basic(String),
    Oauth(Box<oauth::Grant>),
}

/// Its kind, and nothing secret.
impl fmt::Display for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Token(_) => formatter.write_str("a token"),
            Self::Basic(_) => formatter.write_str("a password"),
            Self::Oauth(grant) if grant.client.scopes.is_empty() => {
                write!(formatter, "OAuth at {}", grant.client.issuer)
            }
            Self::Oauth(grant) => {
                write!(formatter, "OAuth at {} for {}", grant.client.issuer, grant.client.scopes.join(" "))
            }
        }
    }
}

impl Login {
    pub fn new_id() -> String {
        hex::encode(bulkhead_signing::random_bytes::<16>())
    }

    pub(crate) fn tokens(&self) -> Option<&oauth::Tokens> {
        if let Secret::Oauth(grant) = &self.secret { Some(&grant.tokens) } else { None }
    }
}
