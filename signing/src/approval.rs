//! A proof: one approver's signature over the digest of one challenge, good for a short time.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use crate::{Digest, PublicKey, SecretKey, random_bytes};

pub const FORMAT_VERSION: u32 = 1;
pub const MAX_LIFETIME_SECONDS: i64 = 300;

/// Keeps a proof from passing as any other signature by the same key.
pub(crate) const CONTEXT: &[u8] = b"bulkhead approval\0";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claims {
    format: u32,
    challenge: String,
    pub approver: PublicKey,
    /// Whoever accepts the proof must remember this until it has expired.
    pub nonce: [u8; 24],
    issued_at: i64,
    expires_at: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum ProofError {
    #[error("it is damaged, or of a newer format")]
    Malformed,
    #[error("its signer is not an approver")]
    Untrusted,
    #[error("it was changed after it was signed")]
    Altered,
    #[error("it was given for another call")]
    OtherCall,
    #[error("it has expired")]
    Expired,
    #[error("it is dated in the future, or lasts more than {MAX_LIFETIME_SECONDS} seconds")]
    BadLifetime,
}

/// Times are in seconds since the Unix epoch.
pub fn sign(challenge: Digest, key: &SecretKey, now: i64, lifetime: i64) -> String {
    let claims = Claims {
        format: FORMAT_VERSION,
        challenge: challenge.to_string(),
        approver: key.public(),
        nonce: random_bytes(),
        issued_at: now,
        expires_at: now + lifetime,
    };
    let json = serde_json::to_vec(&claims).expect("claims are plain data");
    let signature = key.sign(&[CONTEXT, &json].concat());
    format!("{}.{}", URL_SAFE_NO_PAD.encode(json), URL_SAFE_NO_PAD.encode(signature))
}

pub fn verify(proof: &[u8], challenge: Digest, approvers: &[PublicKey], now: i64) -> Result<Claims, ProofError> {
    let parse = || {
        let (json, signature) = split(proof)?;
        let signature: [u8; 64] = signature.try_into().ok()?;
        let claims: Claims = serde_json::from_slice(&json).ok()?;
        (claims.format == FORMAT_VERSION).then_some((claims, json, signature))
    };
    let (claims, json, signature) = parse().ok_or(ProofError::Malformed)?;
    if !approvers.contains(&claims.approver) {
        Err(ProofError::Untrusted)
    } else if !claims.approver.verifies(&[CONTEXT, &json].concat(), &signature) {
        Err(ProofError::Altered)
    } else {
        check_scope(&claims.challenge, claims.issued_at..claims.expires_at, challenge, now).map(|()| claims)
    }
}

/// The claims, and what signs them.
pub(crate) fn split(proof: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let (claims, signature) = str::from_utf8(proof).ok()?.trim().split_once('.')?;
    URL_SAFE_NO_PAD.decode(claims).ok().zip(URL_SAFE_NO_PAD.decode(signature).ok())
}

pub(crate) fn check_scope(claimed: &str, life: Range<i64>, challenge: Digest, now: i64) -> Result<(), ProofError> {
    if claimed != challenge.to_string() {
        Err(ProofError::OtherCall)
    } else if now < life.start || life.end.saturating_sub(life.start) > MAX_LIFETIME_SECONDS {
        Err(ProofError::BadLifetime)
    } else if now >= life.end {
        Err(ProofError::Expired)
    } else {
        Ok(())
    }
}
