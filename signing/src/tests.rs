use fastrand::Rng;

use crate::package::{self, PackageError, Verified};
use crate::{Digest, SecretKey, approval};

/// A header and one custom section.
const COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0\0\x06\x04name!";
const SIGNATURE_NAME: &[u8] = b"\x12bulkhead-signature";

fn verify(package: &[u8], key: &SecretKey) -> Result<(), PackageError> {
    Verified::new(package.to_vec().into(), |publisher| *publisher == key.public())?.code().map(drop)
}

/// The package, and where its last section starts: an id and a length of two bytes stand before the name.
fn signed(key: &SecretKey) -> (Vec<u8>, usize) {
    let package = package::sign(COMPONENT, b"{}", key).unwrap();
    let name = package.windows(SIGNATURE_NAME.len()).position(|window| window == SIGNATURE_NAME).unwrap();
    (package, name - 3)
}

/// Copies of `original` that differ from it.
fn damaged(original: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let mut rng = Rng::with_seed(1);
    let damage = move |_| {
        let mut bytes = original.to_vec();
        let (at, from) = (rng.usize(..bytes.len()), rng.usize(..bytes.len()));
        match rng.u8(..6) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at + 1, rng.u8(..)),
            2 => _ = bytes.remove(at),
            3 => _ = bytes.splice(at..at, original[from..].iter().copied()),
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
        bytes
    };
    (0..1000).map(damage)
}

#[test]
fn no_altered_package_verifies() {
    let key = SecretKey::generate();
    let (package, _) = signed(&key);
    assert_eq!(verify(&package, &key), Ok(()));
    for altered in damaged(&package) {
        assert!(verify(&altered, &key).is_err(), "{altered:?}");
    }
}

#[test]
fn no_altered_proof_verifies() {
    let (key, challenge) = (SecretKey::generate(), Digest::of("call"));
    let verify = |proof: &[u8]| approval::verify(proof, challenge, &[key.public()], 1000);
    let proof = approval::sign(challenge, &key, 1000, 60);
    assert!(verify(proof.as_bytes()).is_ok());
    for altered in damaged(proof.as_bytes()) {
        let altered_text = String::from_utf8_lossy(&altered);
        assert_eq!(verify(&altered).is_ok(), altered_text.trim() == proof, "{altered_text}");
    }
}

#[test]
fn a_signature_without_a_manifest_is_replaced() {
    let key = SecretKey::generate();
    let (package, signature) = signed(&key);
    assert_eq!(package::sign(&[COMPONENT, &package[signature..]].concat(), b"{}", &key), Ok(package));
}

#[test]
fn a_signature_section_has_one_spelling() {
    let key = SecretKey::generate();
    let (mut package, signature) = signed(&key);
    // The same length, in three bytes.
    package[signature + 2] |= 0x80;
    package.insert(signature + 3, 0);
    assert_eq!(verify(&package, &key), Err(PackageError::Altered("signature")));
}
