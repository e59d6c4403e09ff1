//! Decides which addresses a child reaches and which names it can look up, and remembers what it was refused.

mod dns;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use bulkhead_sys::destination::{Destination, Host};

/// A child chooses what it is refused, so only so many are kept.
const MAX_REFUSALS: usize = 16;
const MAX_NAMES: usize = 1024;
/// How long an answer is used again.
const FRESH_FOR: Duration = Duration::from_secs(5);
/// Clouds give out credentials here, as they do at the link-local 169.254.169.254.
const METADATA: [IpAddr; 2] =
    [IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)), IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200))];

#[derive(Debug, Clone, PartialEq)]
pub enum Refused {
    /// With the grant that would allow it.
    Connection(Destination),
    Lookup(String),
    /// A path, or an abstract name after an `@`.
    Socket(String),
    Datagram(SocketAddr),
}

pub struct Network {
    granted: Vec<Destination>,
    resolve: fn(&str) -> Vec<IpAddr>,
    names: Mutex<BTreeMap<String, Resolved>>,
    refusals: Mutex<Vec<Refused>>,
}

struct Resolved {
    at: Instant,
    now: Vec<IpAddr>,
    /// A child may keep an answer for longer than it is fresh.
    ever: BTreeSet<IpAddr>,
}

impl Network {
    pub fn new(granted: Vec<Destination>) -> Self {
        let resolve = |name: &str| (name, 0).to_socket_addrs().into_iter().flatten().map(|found| found.ip()).collect();
        Self { granted, resolve, names: Mutex::default(), refusals: Mutex::default() }
    }

    pub fn admits(&self, wanted: SocketAddr) -> bool {
        let (address, port) = (reached_by(wanted.ip()), wanted.port());
        let hosts = || self.granted.iter().filter(|granted| granted.port == port).map(|granted| &granted.host);
        let is_admitted = |host: &Host| match host {
            Host::Any => true,
            Host::Loopback => address.is_loopback(),
            Host::Address(granted) => reached_by(*granted) == address,
            Host::Name(name) => self.names_of(address).contains(name),
        };
        // The child may have found the address in /etc/hosts, without asking.
        let resolves_to_it = |host: &Host| matches!(host, Host::Name(name) if self.addresses(name).contains(&address));
        if hosts().any(is_admitted) || (!is_local(address) && hosts().any(resolves_to_it)) {
            return true;
        }
        let host = self.names_of(address).pop().map_or(Host::Address(address), Host::Name);
        self.note(Refused::Connection(Destination { host, port }));
        false
    }

    /// The reply to a DNS query, unless it is none.
    pub fn reply_to(&self, query: &[u8]) -> Option<Vec<u8>> {
        dns::reply(query, |name| self.look_up(name))
    }

    /// No other name leaves this machine, since a name can carry data out.
    pub fn look_up(&self, asked: &str) -> Vec<IpAddr> {
        let Some(Host::Name(name)) = Host::named(asked) else { return Vec::new() };
        let hosts = || self.granted.iter().map(|granted| &granted.host);
        if hosts().any(|host| matches!(host, Host::Any) || matches!(host, Host::Name(granted) if *granted == name)) {
            return self.addresses(&name);
        }
        if !hosts().any(|host| matches!(host, Host::Name(granted) if has_search_domain(&name, granted))) {
            self.note(Refused::Lookup(name));
        }
        Vec::new()
    }

    fn addresses(&self, name: &str) -> Vec<IpAddr> {
        if let Some(known) = self.names.lock().unwrap().get(name).filter(|known| known.at.elapsed() < FRESH_FOR) {
            return known.now.clone();
        }
        let now: Vec<_> = (self.resolve)(name).into_iter().map(reached_by).collect();
        let mut names = self.names.lock().unwrap();
        let earlier = names.remove(name).map(|known| known.ever);
        if earlier.is_some() || names.len() < MAX_NAMES {
            let ever = now.iter().copied().chain(earlier.into_iter().flatten()).collect();
            names.insert(name.into(), Resolved { at: Instant::now(), now: now.clone(), ever });
        }
        now
    }

    /// Whoever runs a name can point it anywhere, so no name stands for a local address.
    fn names_of(&self, address: IpAddr) -> Vec<String> {
        let names = self.names.lock().unwrap();
        let leading_there = names.iter().filter(|(_, known)| !is_local(address) && known.ever.contains(&address));
        leading_there.map(|(name, _)| name.clone()).collect()
    }

    pub fn note(&self, refusal: Refused) {
        let mut refusals = self.refusals.lock().unwrap();
        if refusals.len() < MAX_REFUSALS && !refusals.contains(&refusal) {
            refusals.push(refusal);
        }
    }

    /// In the order in which they happened. The list only grows.
    pub fn refusals(&self) -> Vec<Refused> {
        self.refusals.lock().unwrap().clone()
    }
}

impl Refused {
    /// Whether a resolver only tried the name of `other` again, in one of its search domains.
    pub fn repeats(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Lookup(name), Self::Lookup(other)) if has_search_domain(name, other))
    }
}

fn has_search_domain(asked: &str, name: &str) -> bool {
    asked.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'))
}

/// Where the kernel takes a connection to this address.
fn reached_by(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        other => other,
    }
}

fn is_local(address: IpAddr) -> bool {
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    address.is_loopback() || is_link_local || METADATA.contains(&address)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn network(granted: &[&str]) -> Network {
        let resolve = |name: &str| {
            let addresses: &[&str] = match name {
                "api.example" => &["192.0.2.1", "2001:db8::1"],
                "turncoat.example" => &["127.0.0.1", "0.0.0.0", "::ffff:169.254.7.7", "fe80::1", "fd00:ec2::254"],
                _ => &["192.0.2.99"],
            };
            addresses.iter().map(|address| address.parse().unwrap()).collect()
        };
        Network { resolve, ..Network::new(granted.iter().map(|granted| granted.parse().unwrap()).collect()) }
    }

    fn admits(network: &Network, address: &str) -> bool {
        network.admits(address.parse().unwrap())
    }

    fn connection(grant: &str) -> Refused {
        Refused::Connection(grant.parse().unwrap())
    }

    #[test]
    fn a_grant_opens_its_own_host_and_port() {
        for (granted, open, closed) in [
            ("80", ["127.0.0.1:80", "[::1]:80", "0.0.0.0:80"], ["127.0.0.1:81", "192.0.2.1:80"]),
            ("127.0.0.1:80", ["127.0.0.1:80", "[::ffff:127.0.0.1]:80", "0.0.0.0:80"], ["127.0.0.2:80", "[::]:80"]),
            ("*:80", ["192.0.2.7:80", "[2001:db8::7]:80", "127.0.0.1:80"], ["192.0.2.7:81", "127.0.0.1:53"]),
            (
                "api.example:80",
                ["192.0.2.1:80", "[2001:db8::1]:80", "[::ffff:192.0.2.1]:80"],
                ["192.0.2.1:81", "192.0.2.2:80"],
            ),
        ] {
            let network = network(&[granted]);
            assert!(open.iter().all(|address| admits(&network, address)), "{granted}");
            assert!(!closed.iter().any(|address| admits(&network, address)), "{granted}");
        }
    }

    #[test]
    fn a_name_does_not_lead_to_a_local_address() {
        let network = network(&["turncoat.example:80", "169.254.7.7:81"]);
        for address in network.look_up("turncoat.example") {
            assert!(!network.admits(SocketAddr::new(address, 80)), "{address}");
        }
        assert_eq!(network.refusals()[..2], [connection("127.0.0.1:80"), connection("169.254.7.7:80")]);
        assert!(admits(&network, "169.254.7.7:81"));
    }

    #[test]
    fn only_granted_names_are_looked_up() {
        let network = network(&["api.example:443"]);
        assert_eq!(network.look_up("API.example").len(), 2);
        for name in ["secret.api.example", "api.example.corp", "not a name"] {
            assert!(network.look_up(name).is_empty(), "{name}");
        }
        assert!(!admits(&network, "192.0.2.1:22"));
        assert_eq!(network.refusals(), [Refused::Lookup("secret.api.example".into()), connection("api.example:22")]);
        assert_eq!(self::network(&["*:443"]).look_up("other.example").len(), 1);
    }
}
