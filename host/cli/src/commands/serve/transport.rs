//! The flags that choose a transport.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bulkhead_engine::credentials;
use bulkhead_policy::home::Home;
use bulkhead_policy::secrets::SecretSource;
use bulkhead_sys::paths;
use clap::Args;

use super::aliases;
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
        let Listening { host, port, path, public, token_file, hosts, origins } = self.listening;
        let host = flag_or(host, aliases::host)?.unwrap_or(HostName::LOOPBACK);
        let token = flag_or(own_token(token_file, home).await?, aliases::token)?;
        Ok(Some(Options {
            protocol,
            port: flag_or(port, aliases::port)?.unwrap_or(DEFAULT_PORT),
            path: flag_or(path, aliases::path)?.unwrap_or_else(|| DEFAULT_PATH.into()),
            gate: Gate::new(host, public || aliases::public()?, token, hosts, origins)?,
        }))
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
