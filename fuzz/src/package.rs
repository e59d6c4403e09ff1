//! An input is tried as a package, and is then signed as a component, with its second half for a manifest.

use std::sync::LazyLock;

use bulkhead_signing::package::{PackageError, Verified, sign};
use bulkhead_signing::{Digest, SecretKey};
use ed25519_dalek::SigningKey;
use ed25519_dalek::pkcs8::EncodePrivateKey;

use crate::Target;

pub const TARGET: Target = Target { seeds, mutate: |_, _, _| None, check };

/// A header, a custom section, and a section of another kind.
const COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0\0\x06\x04name!\x07\x01\0";

/// The same in each run, so that the corpus stays signed.
pub static RAW_KEY: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::from_bytes(&[7; 32]));
pub static KEY: LazyLock<SecretKey> =
    LazyLock::new(|| SecretKey::from_pem(&RAW_KEY.to_pkcs8_pem(Default::default()).unwrap(), None).unwrap());
static GENUINE: LazyLock<Vec<u8>> = LazyLock::new(|| sign(COMPONENT, b"{}", &KEY).unwrap());

fn seeds() -> Vec<Vec<u8>> {
    vec![GENUINE.clone(), COMPONENT.into()]
}

fn verify(package: &[u8]) -> Result<Verified, PackageError> {
    let verified = Verified::new(package.to_vec().into(), |publisher| *publisher == KEY.public())?;
    verified.code()?;
    Ok(verified)
}

fn check(input: &[u8]) {
    assert_eq!(verify(input).is_ok(), input == *GENUINE, "only the genuine package verifies");

    let manifest = &input[input.len() / 2..];
    let Ok(mut package) = sign(input, manifest, &KEY) else { return };
    let verified = verify(&package).expect("what was signed verifies");
    assert_eq!(verified.manifest(), manifest);
    assert!(input.starts_with(verified.code().unwrap().bytes()), "signing changed the code");

    let [high, low, bit, ..] = Digest::of(input).0;
    let at = usize::from(u16::from_be_bytes([high, low])) % package.len();
    package[at] ^= 1 << (bit % 8);
    assert!(verify(&package).is_err(), "it verifies with byte {at} altered");
}
