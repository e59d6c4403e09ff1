//! The variables with which changex-mcp chooses its transport, so that setups made for it keep working.
//! Each stands in for a flag that was not given.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use bulkhead_sys::stdin;

use crate::mcp::http::{HostName, Protocol, Token, parse_path};

/// A stdio client speaks as soon as it has started its server. A service manager's pipe stays silent.
const CLIENT_PATIENCE: Duration = Duration::from_secs(2);

/// A client hands its whole environment to its servers, with variables that were meant for another.
pub fn is_overruled_by_client() -> bool {
    let is_overruled = !matches!(protocol(), Ok(None)) && stdin::opens_with_json(CLIENT_PATIENCE);
    if is_overruled {
        log::warn!("CHANGEX_MCP_TRANSPORT is ignored, as a client is speaking on stdin");
    }
    is_overruled
}

/// `None` is stdio.
pub fn protocol() -> Result<Option<Protocol>> {
    let protocol = read("CHANGEX_MCP_TRANSPORT", |value| match value.to_ascii_lowercase().as_str() {
        "stdio" => Ok(None),
        "http" | "streamable-http" | "streamable_http" => Ok(Some(Protocol::Streamable)),
        "sse" => Ok(Some(Protocol::Sse)),
        _ => bail!("it must be stdio, http or sse"),
    });
    Ok(protocol?.flatten())
}

pub fn host() -> Result<Option<HostName>> {
    read("CHANGEX_MCP_HOST", str::parse)
}

pub fn port() -> Result<Option<u16>> {
    read("CHANGEX_MCP_PORT", |value| value.parse().ok().context("it must be a number from 0 to 65535"))
}

pub fn path() -> Result<Option<String>> {
    read("CHANGEX_MCP_PATH", parse_path)
}

pub fn token() -> Result<Option<Token>> {
    read("CHANGEX_MCP_TOKEN", |value| Token::new(value.into()))
}

pub fn public() -> Result<bool> {
    let is_on = |value: &str| Ok(matches!(value.to_ascii_lowercase().as_str(), "1" | "true" | "yes" | "on"));
    Ok(read("CHANGEX_MCP_PUBLIC", is_on)? == Some(true))
}

/// An empty variable counts as unset.
fn read<T>(variable: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
    let value = std::env::var_os(variable).unwrap_or_default();
    match value.to_string_lossy().trim() {
        "" => Ok(None),
        value => parse(value).map(Some).with_context(|| format!("{variable} is not valid")),
    }
}
