//! `bulkhead ui`, and a passkey that is a key in memory.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bulkhead_signing::{Digest, random_bytes};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};

use crate::Sandbox;

/// What goes before a point of P-256 in a SubjectPublicKeyInfo.
const KEY_PREFIX: &str = "3059301306072a8648ce3d020106082a8648ce3d030107034200";

/// It is killed when this is dropped.
pub struct Ui {
    pub url: String,
    child: Child,
}

pub struct Passkey {
    id: [u8; 16],
    key: EcdsaKeyPair,
}

/// What a browser and an authenticator say of one use.
#[derive(Clone)]
pub struct Ceremony {
    pub client: Value,
    pub party: &'static str,
    pub flags: u8,
}

impl Ui {
    pub fn open(sandbox: &Sandbox) -> Self {
        Self::start(&mut sandbox.command(["ui", "--no-browser"]))
    }

    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().expect("it has ended").unwrap();
        Self { url: link_in(&line), child }
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[track_caller]
pub fn link_in(text: &str) -> String {
    let mut words = text.split_whitespace();
    words.find(|word| word.starts_with("http://localhost:")).unwrap_or_else(|| panic!("no link in: {text}")).into()
}

pub fn origin_of(url: &str) -> String {
    url::Url::parse(url).unwrap().origin().ascii_serialization()
}

impl Ceremony {
    /// The user is present, and verified.
    pub fn new(kind: &str, challenge: &Value, page: &str) -> Self {
        let client = json!({"type": format!("webauthn.{kind}"), "challenge": challenge, "origin": origin_of(page)});
        Self { client, party: "localhost", flags: 0x05 }
    }

    fn parts(&self) -> (Vec<u8>, Vec<u8>) {
        (self.client.to_string().into(), [&Digest::of(self.party).0[..], &[self.flags, 0, 0, 0, 0]].concat())
    }
}

impl Passkey {
    pub fn generate() -> Self {
        let (algorithm, random) = (&ECDSA_P256_SHA256_ASN1_SIGNING, SystemRandom::new());
        let secret = EcdsaKeyPair::generate_pkcs8(algorithm, &random).unwrap();
        Self { id: random_bytes(), key: EcdsaKeyPair::from_pkcs8(algorithm, secret.as_ref(), &random).unwrap() }
    }

    /// Another key that passes itself off as this one.
    pub fn impostor(&self) -> Self {
        Self { id: self.id, ..Self::generate() }
    }

    pub fn creation(&self, ceremony: &Ceremony) -> Value {
        let (client, authenticator) = ceremony.parts();
        let key = [&hex::decode(KEY_PREFIX).unwrap()[..], self.key.public_key().as_ref()].concat();
        let [id, key, client, authenticator] = [&self.id[..], &key, &client, &authenticator].map(encoded);
        json!({"id": id, "public_key": key, "client_data": client, "authenticator_data": authenticator})
    }

    pub fn assertion(&self, ceremony: &Ceremony) -> Value {
        let (client, authenticator) = ceremony.parts();
        let signature =
            self.key.sign(&SystemRandom::new(), &[&authenticator[..], &Digest::of(&client).0].concat()).unwrap();
        let [id, client, authenticator, signature] =
            [&self.id[..], &client, &authenticator, signature.as_ref()].map(encoded);
        json!({"id": id, "client_data": client, "authenticator_data": authenticator, "signature": signature})
    }
}

fn encoded(bytes: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}
