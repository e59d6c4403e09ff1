//! The values that have been read for one endpoint.

use anyhow::{Result, ensure};
use bulkhead_policy::secrets::SecretSource;
use bulkhead_signing::Digest;
use secrecy::{ExposeSecret, SecretString};

use super::{Redactor, read};

/// Each with whether it was minted, by a command or a provider, and so may differ while the grant stays the same.
#[derive(Default)]
pub struct Secrets(Vec<(SecretString, bool)>);

impl Secrets {
    pub async fn read(&mut self, source: &SecretSource) -> Result<&str> {
        let is_minted = matches!(source, SecretSource::Command(_));
        Ok(self.0.push_mut((read(source).await?, is_minted)).0.expose_secret())
    }

    pub async fn line(&mut self, source: &SecretSource) -> Result<&str> {
        let secret = self.read(source).await?;
        ensure!(!secret.contains(char::is_control), "the credential from {source} must be one line of text");
        Ok(secret)
    }

    pub fn add_minted(&mut self, secret: &str) {
        self.0.push((secret.into(), true));
    }

    /// Of `context`, and of the values that are not minted.
    pub fn fingerprint(&self, context: &str) -> Digest {
        let fixed = self.0.iter().filter(|(_, is_minted)| !is_minted).map(|(secret, _)| secret.expose_secret());
        Digest::of(serde_json::json!([context, fixed.collect::<Vec<_>>()]).to_string())
    }

    pub fn digest(&self) -> Digest {
        Digest::of(serde_json::json!(self.values().collect::<Vec<_>>()).to_string())
    }

    pub fn redactor(&self) -> Redactor {
        Redactor::new(self.values().flat_map(telling_parts))
    }

    fn values(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(secret, _)| secret.expose_secret())
    }
}

/// What gives a secret away: all of it, the value in `Scheme value` or `user:password`, or a line of a PEM key.
fn telling_parts(secret: &str) -> Vec<&str> {
    match (secret.split_once("PRIVATE KEY-----"), secret.split_once([' ', ':'])) {
        (Some((_, key)), _) => key.lines().map(str::trim).take_while(|line| !line.starts_with("-----END")).collect(),
        // Some services take their key as the user of a Basic login, with no password.
        (None, Some((key, ""))) => vec![secret, key],
        (None, parts) => [secret].into_iter().chain(parts.map(|(_, value)| value)).collect(),
    }
}
