//! The parts of a URL that the admin and the client name. `url` forgives spellings that no client sends, such as
//! `127.1` or `local%68ost`. A proxy might read those differently, so they never count as the host they stand for.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use url::{Host, Position, Url};

#[derive(Clone, PartialEq)]
pub struct HostName(Host);

/// Not `url`'s own, which makes that of a browser extension equal to no other.
#[derive(Clone, PartialEq)]
pub struct Origin {
    scheme: String,
    pub(super) host: HostName,
    port: Option<u16>,
}

impl HostName {
    pub const LOOPBACK: Self = Self(Host::Ipv4(Ipv4Addr::LOCALHOST));

    pub(super) fn from_header(text: &str) -> Option<Self> {
        Some(format!("http://{text}/").parse::<Origin>().ok()?.host)
    }

    /// Nothing is looked up, so no name but `localhost` has one.
    pub(super) fn address(&self) -> Option<IpAddr> {
        match &self.0 {
            Host::Ipv4(address) => Some((*address).into()),
            Host::Ipv6(address) => Some((*address).into()),
            Host::Domain(name) => (name == "localhost").then_some(Ipv4Addr::LOCALHOST.into()),
        }
    }

    pub(super) fn is_name(&self) -> bool {
        matches!(self.0, Host::Domain(_))
    }

    pub fn is_loopback(&self) -> bool {
        self.address().is_some_and(|address| address.is_loopback())
    }
}

impl FromStr for HostName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const ADVICE: &str = "it must be a host name or an IP address, with no scheme, port or path";
        let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        Ok(Self(match Host::parse(text).or_else(|_| Host::parse(&format!("[{text}]"))).ok().context(ADVICE)? {
            Host::Ipv6(address) => address.to_ipv4_mapped().map_or(Host::Ipv6(address), Host::Ipv4),
            Host::Ipv4(address) if address.to_string() == text => Host::Ipv4(address),
            _ => Host::Domain(is_plain.then(|| text.to_ascii_lowercase()).context(ADVICE)?),
        }))
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl FromStr for Origin {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let url = Url::parse(text).ok()?;
            let (host, written) = (url.host_str()?, text.split_once("://")?.1);
            let written = written.strip_suffix('/').unwrap_or(written);
            let written_host = match written.rsplit_once(':') {
                Some((host, port)) if port.parse::<u16>().is_ok() => host,
                _ => written,
            };
            let host: HostName = host.parse().ok()?;
            let is_bare =
                matches!(&url[Position::AfterPort..], "" | "/") && written_host.parse().ok().as_ref() == Some(&host);
            is_bare.then(|| Self { scheme: url.scheme().into(), host, port: url.port() })
        };
        parse().context("an origin is a scheme, a host and perhaps a port, such as https://app.example")
    }
}

pub fn parse_path(text: &str) -> Result<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    ensure!(
        text.bytes().all(is_plain) && !text.split('/').any(|segment| matches!(segment, "." | "..")),
        "a path is made of ASCII letters, digits and `/-._~`, with no `.` or `..` between slashes"
    );
    Ok(format!("/{}", text.trim_matches('/')))
}
