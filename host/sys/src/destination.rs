//! Where a program may connect to, as an admin writes it: `api.example:443`, `10.0.0.7:6443`, `*:443` or `8080`.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

const FORMS: &str = "HOST:PORT, such as api.example:443, 10.0.0.7:6443 or [fd00::7]:6443; \
    a port alone for this machine; or *:PORT for any host";

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(into = "String")]
pub struct Destination {
    pub host: Host,
    pub port: u16,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Host {
    Loopback,
    Any,
    Address(IpAddr),
    /// In lower case, without a final dot.
    Name(String),
}

impl Destination {
    pub const DNS_PORT: u16 = 53;

    pub fn needs_lookups(&self) -> bool {
        matches!(self.host, Host::Any | Host::Name(_))
    }
}

impl Host {
    pub fn is_loopback(&self) -> bool {
        matches!(self, Self::Loopback) || matches!(self, Self::Address(address) if address.is_loopback())
    }

    /// A host name, if that is one. Resolvers read `127.1` and `0x7f.1` as addresses.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase();
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
        };
        let last = name.rsplit('.').next().unwrap_or_default();
        let is_number = last.starts_with("0x") || last.bytes().all(|byte| byte.is_ascii_digit());
        match name.as_str() {
            "localhost" => Some(Self::Loopback),
            _ => (name.len() <= 253 && name.split('.').all(is_label) && !is_number).then_some(Self::Name(name)),
        }
    }
}

impl FromStr for Destination {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (host, port) = text.rsplit_once(':').unwrap_or(("localhost", text));
        let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(address) => address.parse::<Ipv6Addr>().ok().map(|address| Host::Address(address.to_canonical())),
            None if host == "*" => Some(Host::Any),
            None => host.parse().ok().map(|address| Host::Address(IpAddr::V4(address))).or_else(|| Host::named(host)),
        };
        match (host, port.parse()) {
            (Some(host), Ok(port @ 1..)) => Ok(Self { host, port }),
            _ => Err(format!("{text:?} is not a place to connect to. Write {FORMS}")),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.host {
            Host::Loopback => {}
            Host::Any => formatter.write_str("*:")?,
            Host::Address(IpAddr::V6(address)) => write!(formatter, "[{address}]:")?,
            Host::Address(address) => write!(formatter, "{address}:")?,
            Host::Name(name) => write!(formatter, "{name}:")?,
        }
        self.port.fmt(formatter)
    }
}

impl From<Destination> for String {
    fn from(destination: Destination) -> Self {
        destination.to_string()
    }
}

impl<'de> Deserialize<'de> for Destination {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrPort;

        impl Visitor<'_> for TextOrPort {
            type Value = Destination;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str(FORMS)
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Destination, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_i64<E: Error>(self, port: i64) -> Result<Destination, E> {
                self.visit_str(&port.to_string())
            }
        }

        deserializer.deserialize_any(TextOrPort)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_one_form() {
        for (typed, form) in [
            ("6443", "6443"),
            ("localhost:6443", "6443"),
            ("*:443", "*:443"),
            ("API.Example.:443", "api.example:443"),
            ("10.0.0.7:1", "10.0.0.7:1"),
            ("[::ffff:10.0.0.7]:1", "10.0.0.7:1"),
            ("[FD00:0::7]:65535", "[fd00::7]:65535"),
        ] {
            assert_eq!(typed.parse::<Destination>().unwrap().to_string(), form);
        }
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        let hosts =
            ["", "127.1", "0x7f000001", "010.0.0.1", "fd00::7", "*.example", "https://api.example", "a..b", "é"];
        let whole = ["", "0", "65536", "api.example", "api.example:", "api.example:*", "api.example:443/"];
        for text in hosts.map(|host| format!("{host}:443")).into_iter().chain(whole.map(String::from)) {
            assert!(text.parse::<Destination>().unwrap_err().contains("HOST:PORT"), "{text}");
        }
    }
}
