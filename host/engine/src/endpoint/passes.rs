//! What Bulkhead adds to each request of an endpoint.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_policy::kinds::endpoints::Binding;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};

use super::request::is_hosts_header;
use crate::credentials::Secrets;
use crate::login::{Login, Secret};

#[derive(Default)]
pub struct Passes {
    pub headers: HeaderMap,
    pub query: Vec<(String, String)>,
}

impl Passes {
    pub async fn read(binding: &Binding, login: Option<&Login>, secrets: &mut Secrets) -> Result<Self> {
        let (credentials, mut passes) = (&binding.credentials, Self::default());
        for (name, value) in &binding.plain_headers {
            ensure!(!is_hosts_header(&name.to_lowercase()), "`plain_headers` cannot set {name}; revoke it");
            passes.set(name, value)?;
        }
        if let Some(source) = &credentials.bearer {
            passes.set_bearer(secrets.line(source).await?)?;
        }
        if let Some(source) = &credentials.basic {
            let pair = secrets.line(source).await?.to_owned();
            ensure!(pair.contains(':'), "{source} must be USER:PASSWORD");
            passes.set_basic(&pair, secrets)?;
        }
        if let Some(login) = login {
            passes.set_login(binding, &login.secret, secrets)?;
        }
        for (name, source) in &credentials.headers {
            passes.set(name, secrets.line(source).await?)?;
        }
        for (name, source) in &credentials.query {
            passes.query.push((name.clone(), secrets.line(source).await?.into()));
        }
        let mut cookies = Vec::new();
        for (name, source) in &credentials.cookies {
            cookies.push(format!("{name}={}", secrets.line(source).await?));
        }
        if !cookies.is_empty() {
            passes.set(header::COOKIE.as_str(), &cookies.join("; "))?;
        }
        Ok(passes)
    }

    fn set_login(&mut self, binding: &Binding, secret: &Secret, secrets: &mut Secrets) -> Result<()> {
        match secret {
            Secret::Oauth(grant) => {
                grant.secrets().for_each(|secret| secrets.add_minted(secret));
                self.set_bearer(&grant.tokens.access)
            }
            Secret::Basic(pair) => {
                secrets.add_minted(pair);
                self.set_basic(pair, secrets)
            }
            Secret::Token(token) => {
                secrets.add_minted(token);
                self.query.extend(binding.declared.key_query.iter().map(|name| (name.clone(), token.clone())));
                match (&binding.declared.key_header, &binding.declared.key_query) {
                    (Some(name), _) => self.set(name, token),
                    (None, None) => self.set_bearer(token),
                    (None, Some(_)) => Ok(()),
                }
            }
        }
    }

    fn set_bearer(&mut self, token: &str) -> Result<()> {
        self.set(header::AUTHORIZATION.as_str(), &format!("Bearer {token}"))
    }

    fn set_basic(&mut self, pair: &str, secrets: &mut Secrets) -> Result<()> {
        let encoded = BASE64_STANDARD.encode(pair);
        secrets.add_minted(&encoded);
        self.set(header::AUTHORIZATION.as_str(), &format!("Basic {encoded}"))
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        self.headers.insert(HeaderName::try_from(name)?, HeaderValue::try_from(value)?);
        Ok(())
    }
}
