//! The flags that choose a transport.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bulkhead_engine::credentials;
use bulkhead_policy::home::Home;
use bulkhead_policy::secrets::SecretSource;
use bulkhead_sys::paths;
use clap::Args;
use url::Url;

use super::aliases;
use crate::mcp::http::oauth::{ResourceServer, Settings};
use crate::mcp::http::{Gate, HostName, Options, Origin, Protocol, Token, parse_path};

const DEFAULT_PORT: u16 = 9000;
const DEFAULT_PATH: &str = "/mcp";
const TOKEN_VARIABLE: &str = "BULKHEAD_HTTP_TOKEN";

#[derive(Args)]
#[command(next_help_heading = "Transport")]
pub struct Transport {
    /// Serve one client over stdin and stdout. This is the default
    #[arg(long, conflicts_with_all = ["http", "sse"])]
    stdio: bool,
    /// Serve Streamable HTTP
    #[arg(long, conflicts_with = "sse")]
    http: bool,
    /// Serve the deprecated HTTP+SSE transport, for old clients
    #[arg(long)]
    sse: bool,
    #[command(flatten)]
    listening: Listening,
}

#[derive(Args, Default, PartialEq)]
struct Listening {
    /// Listen on this address. Any but loopback needs --public and a token [default: 127.0.0.1]
    #[arg(long)]
    host: Option<HostName>,
    /// Listen on this port; 0 takes a free one [default: 9000]
    #[arg(long)]
    port: Option<u16>,
    /// Serve at this path [default: /mcp]
    #[arg(long, value_parser = parse_path)]
    path: Option<String>,
    /// Confirm that other machines may connect
    #[arg(long)]
    public: bool,
    /// Require the bearer token in this file. Without it, $BULKHEAD_HTTP_TOKEN is required if it is set
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Also answer to this name in the Host header, such as a tunnel's. Needs a token
    #[arg(long = "allow-host", value_name = "NAME")]
    hosts: Vec<HostName>,
    /// Let web pages from this origin use the server
    #[arg(long = "allow-origin", value_name = "ORIGIN")]
    origins: Vec<Origin>,
    #[command(flatten)]
    people: People,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Letting people in by OAuth")]
struct People {
    /// Take access tokens from this identity provider
    #[arg(long, value_name = "URL", requires_all = ["public_url", "allowed"])]
    oauth_issuer: Option<Url>,
    /// The URL by which clients reach this server, such as https://mcp.example/mcp
    #[arg(long, value_name = "URL", requires = "oauth_issuer")]
    public_url: Option<Url>,
    /// Let this person in: a subject, a verified address, *@DOMAIN, or * for all of the provider's
    #[arg(long = "allow-person", value_name = "WHO", requires = "oauth_issuer")]
    allowed: Vec<String>,
    /// Require this scope
    #[arg(long, value_name = "SCOPE", requires = "oauth_issuer")]
    oauth_scope: Vec<String>,
    /// Require this audience, for a provider that does not name the public URL as that
    #[arg(long, value_name = "NAME", requires = "oauth_issuer")]
    oauth_audience: Option<String>,
    /// Trust these certificates for the provider, and not the system's
    #[arg(long, value_name = "FILE", requires = "oauth_issuer")]
    oauth_ca_file: Option<PathBuf>,
}

impl Transport {
    /// `None` is stdio.
    pub async fn resolve(self, home: &mut Home) -> Result<Option<Options>> {
        let protocol = match self {
            Self { stdio: true, .. } => None,
            Self { http: true, .. } => Some(Protocol::Streamable),
            Self { sse: true, .. } => Some(Protocol::Sse),
            _ if self.listening == Listening::default() && aliases::is_overruled_by_client() => None,
            _ => aliases::protocol()?,
        };
        let Some(protocol) = protocol else {
            ensure!(self.listening == Listening::default(), "stdio does not listen anywhere; add --http");
            return Ok(None);
        };
        let Listening { host, port, path, public, token_file, hosts, origins, people } = self.listening;
        ensure!(protocol != Protocol::Sse || people == People::default(), "OAuth needs --http, and not --sse");
        let host = flag_or(host, aliases::host)?.unwrap_or(HostName::LOOPBACK);
        let token = flag_or(own_token(token_file, home).await?, aliases::token)?;
        Ok(Some(Options {
            protocol,
            port: flag_or(port, aliases::port)?.unwrap_or(DEFAULT_PORT),
            path: flag_or(path, aliases::path)?.unwrap_or_else(|| DEFAULT_PATH.into()),
            gate: Gate::new(host, public || aliases::public()?, token, people.resolve().await?, hosts, origins)?,
        }))
    }
}

impl People {
    async fn resolve(self) -> Result<Option<ResourceServer>> {
        let Some((issuer, resource)) = self.oauth_issuer.zip(self.public_url) else { return Ok(None) };
        let (audience, scopes, ca_file) = (self.oauth_audience, self.oauth_scope, self.oauth_ca_file.as_deref());
        let settings = Settings { issuer, resource, audience, scopes, allowed: self.allowed, ca_file };
        ResourceServer::discover(settings).await.map(Some).context("cannot let people in by OAuth")
    }
}

fn flag_or<T>(flag: Option<T>, alias: fn() -> Result<Option<T>>) -> Result<Option<T>> {
    if flag.is_some() { Ok(flag) } else { alias() }
}

/// A source that turns out empty is an error, since the admin meant there to be a token.
async fn own_token(file: Option<PathBuf>, home: &mut Home) -> Result<Option<Token>> {
    let source = match file {
        Some(file) => {
            let file = paths::absolute(&file)?;
            home.protect_token_file(file.clone());
            SecretSource::File(file)
        }
        None if std::env::var_os(TOKEN_VARIABLE).is_some() => SecretSource::Env(TOKEN_VARIABLE.into()),
        None => return Ok(None),
    };
    Token::new(credentials::read(&source).await?).map(Some).with_context(|| format!("{source} is not valid"))
}
