//! A proof of format 2: a passkey's signature over the digest of one challenge and the origin of one page.

use serde::{Deserialize, Serialize};

use crate::approval::{self, CONTEXT, MAX_LIFETIME_SECONDS, ProofError};
use crate::passkey::{Assertion, Bytes, Passkey, PasskeyError};
use crate::{Digest, random_bytes};

pub const FORMAT_VERSION: u32 = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claims {
    format: u32,
    challenge: String,
    /// A passkey for `localhost` answers on every port. So a page takes only a proof that names its own.
    pub origin: String,
    pub nonce: [u8; 24],
    issued_at: i64,
    expires_at: i64,
}

/// Claims that wait for a passkey.
#[derive(Serialize)]
pub struct Draft {
    pub claims: Bytes,
    /// What the browser is asked to have signed.
    pub challenge: Bytes,
}

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Proof(#[from] ProofError),
    #[error(transparent)]
    Passkey(#[from] PasskeyError),
}

impl Draft {
    /// It lasts as long as any proof may, as that time starts before the person has found their key.
    pub fn new(challenge: Digest, origin: &str, now: i64) -> Self {
        let claims = Claims {
            format: FORMAT_VERSION,
            challenge: challenge.to_string(),
            origin: origin.into(),
            nonce: random_bytes(),
            issued_at: now,
            expires_at: now + MAX_LIFETIME_SECONDS,
        };
        let claims = Bytes(serde_json::to_vec(&claims).expect("claims are plain data"));
        Self { challenge: Bytes(signed(&claims.0).into()), claims }
    }
}

pub fn assemble(claims: Bytes, assertion: &Assertion) -> String {
    let assertion = Bytes(serde_json::to_vec(assertion).expect("an assertion is plain data"));
    format!("{}.{}", String::from(claims), String::from(assertion))
}

/// `None` if the proof is not of this format.
pub fn verify<'a>(
    proof: &[u8],
    challenge: Digest,
    passkeys: impl IntoIterator<Item = &'a Passkey>,
    now: i64,
) -> Option<Result<(Claims, &'a Passkey), Fault>> {
    let (json, assertion) = approval::split(proof)?;
    let claims = serde_json::from_slice::<Claims>(&json).ok().filter(|claims| claims.format == FORMAT_VERSION)?;
    let check = || {
        let assertion: Assertion = serde_json::from_slice(&assertion).map_err(|_| ProofError::Malformed)?;
        let passkey = passkeys.into_iter().find(|passkey| passkey.id == assertion.id).ok_or(ProofError::Untrusted)?;
        passkey.verify(&assertion, &signed(&json), &claims.origin)?;
        approval::check_scope(&claims.challenge, claims.issued_at..claims.expires_at, challenge, now)?;
        Ok((claims, passkey))
    };
    Some(check())
}

fn signed(claims: &[u8]) -> [u8; 32] {
    Digest::of([CONTEXT, claims].concat()).0
}
