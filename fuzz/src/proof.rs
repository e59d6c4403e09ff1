//! An input is tried as a proof, and is then signed as the claims of one.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bulkhead_signing::Digest;
use bulkhead_signing::approval::{FORMAT_VERSION, MAX_LIFETIME_SECONDS, verify};
use ed25519_dalek::Signer;
use serde_json::{Value, json};

use crate::package::{KEY, RAW_KEY};
use crate::{Target, mutate};

pub const TARGET: Target = Target { seeds, mutate: mutate::json, check };

const CHALLENGE: Digest = Digest([3; 32]);
const NOW: i64 = 1000;

static GENUINE: LazyLock<String> = LazyLock::new(|| sign(&claims()));

fn claims() -> Vec<u8> {
    let claims = json!({
        "format": FORMAT_VERSION, "challenge": CHALLENGE.to_string(), "approver": KEY.public(), "nonce": vec![1; 24],
        "issued_at": NOW - 100, "expires_at": NOW + 200,
    });
    claims.to_string().into()
}

fn seeds() -> Vec<Vec<u8>> {
    vec![GENUINE.clone().into(), claims()]
}

/// `approval::sign` takes no claims from outside.
fn sign(claims: &[u8]) -> String {
    let signature = RAW_KEY.sign(&[b"bulkhead approval\0", claims].concat());
    format!("{}.{}", URL_SAFE_NO_PAD.encode(claims), URL_SAFE_NO_PAD.encode(signature.to_bytes()))
}

fn check(input: &[u8]) {
    let approvers = [KEY.public()];
    let is_genuine = str::from_utf8(input).is_ok_and(|proof| proof.trim() == *GENUINE);
    assert_eq!(verify(input, CHALLENGE, &approvers, NOW).is_ok(), is_genuine, "only the genuine proof verifies");

    // Signing is slow, and is wasted on what is not JSON.
    let Ok(mut given) = serde_json::from_slice::<Value>(input) else { return };
    let proof = sign(input);
    let Ok(claims) = verify(proof.as_bytes(), CHALLENGE, &approvers, NOW) else { return };
    let claims = json!(claims);
    // A key has several spellings, and serde also reads a struct from an array.
    if let Some(approver) = given.get_mut("approver") {
        *approver = approver.as_str().unwrap().trim().to_lowercase().into();
        assert_eq!(given, claims);
    }
    assert_eq!(claims["format"], FORMAT_VERSION);
    assert_eq!(claims["challenge"], CHALLENGE.to_string());
    assert_eq!(claims["approver"], KEY.public().to_string());
    let [issued, expires] = ["issued_at", "expires_at"].map(|key| i128::from(claims[key].as_i64().unwrap()));
    assert!((issued..expires).contains(&NOW.into()) && expires - issued <= MAX_LIFETIME_SECONDS.into(), "{claims}");
    assert!(verify(proof.as_bytes(), CHALLENGE, &[], NOW).is_err(), "it verifies without an approver");
}
