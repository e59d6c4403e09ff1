//! Words for a connection that a child was refused.

use bulkhead_confine::network::Refused;
use bulkhead_policy::advisor::Advisor;
use bulkhead_policy::key::Kind;
use bulkhead_sys::destination::Destination;

/// What it aimed at, and what the user is told. `ports` is a slot that the child's shape has, if it has any.
pub fn explain(refused: &Refused, ports: Option<&str>, advisor: &Advisor) -> (String, String) {
    let to_allow = |value: &str| match ports {
        Some(slot) => advisor.to_allow(&Kind::Ports.key(slot), value),
        None => "Its plugin declares no `ports` for this command, so no grant allows that".into(),
    };
    let (verb, aim, advice) = match refused {
        Refused::Connection(to) if to.port == Destination::DNS_PORT => {
            ("connect to", to.to_string(), "It can look up the granted names over UDP, and no others".into())
        }
        Refused::Connection(to) => ("connect to", to.to_string(), to_allow(&to.to_string())),
        Refused::Lookup(name) => ("look up", name.clone(), to_allow(&format!("{name}:PORT"))),
        Refused::Datagram(to) => ("send UDP to", to.to_string(), "No grant allows UDP".into()),
        Refused::Socket(path) => {
            // It is the child's own text, on its way into a line of ours.
            let path = path.escape_debug().to_string();
            ("connect to the socket", path, "Its plugin does not declare that socket, so no grant allows it".into())
        }
    };
    let message = format!("the program may not {verb} {aim}. {advice}");
    (aim, message)
}
