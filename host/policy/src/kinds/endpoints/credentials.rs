//! Where an endpoint's credentials come from, and how each is sent.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bulkhead_signing::Digest;
use serde::{Deserialize, Serialize};

use crate::kinds::{Context, if_same, meet_entries};
use crate::secrets::SecretSource;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Credentials {
    pub bearer: Option<SecretSource>,
    /// `USER:PASSWORD`.
    pub basic: Option<SecretSource>,
    pub login: Option<Login>,
    pub query: BTreeMap<String, SecretSource>,
    pub headers: BTreeMap<String, SecretSource>,
    pub cookies: BTreeMap<String, SecretSource>,
    /// A certificate chain and its key, in one PEM text.
    pub client_certificate: Option<SecretSource>,
    /// `USER:PASSWORD`.
    pub proxy_login: Option<SecretSource>,
}

/// The place of what `bulkhead login` stores.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Login {
    /// Another publisher, slot or origin has another folder, and so finds no token.
    pub folder: PathBuf,
    /// What the user runs to log in.
    pub command: String,
}

impl Login {
    pub(super) fn of(slot: &str, origin: &str, context: &Context) -> Self {
        // Each build has a key of its own, and a login must outlast an upgrade.
        let publisher = if context.is_from_build { "built-in".into() } else { context.publisher.to_string() };
        let (plugin, owner) = (&context.manifest.name, Digest::of(format!("{publisher} {origin}")).to_string());
        Self {
            folder: context.home.logins(plugin).join(slot).join(&owner[..32]),
            command: context.home.command(&format!("login {plugin} {slot}")),
        }
    }
}

impl Credentials {
    /// Whether the backend gets none.
    pub fn is_empty(&self) -> bool {
        *self == Self { proxy_login: self.proxy_login.clone(), ..Self::default() }
    }

    pub fn sources(&self) -> impl Iterator<Item = &SecretSource> {
        let single = [&self.bearer, &self.basic, &self.client_certificate, &self.proxy_login].into_iter().flatten();
        single.chain(self.headers.values()).chain(self.cookies.values()).chain(self.query.values())
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.sources().filter_map(SecretSource::file)
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.sources()
            .filter_map(|source| if let SecretSource::Env(name) = source { Some(name.as_str()) } else { None })
    }

    pub(super) fn meet(&self, other: &Self) -> Self {
        Self {
            bearer: if_same(&self.bearer, &other.bearer).flatten(),
            basic: if_same(&self.basic, &other.basic).flatten(),
            login: if_same(&self.login, &other.login).flatten(),
            query: meet_entries(&self.query, &other.query, if_same),
            headers: meet_entries(&self.headers, &other.headers, if_same),
            cookies: meet_entries(&self.cookies, &other.cookies, if_same),
            client_certificate: if_same(&self.client_certificate, &other.client_certificate).flatten(),
            proxy_login: if_same(&self.proxy_login, &other.proxy_login).flatten(),
        }
    }
}
