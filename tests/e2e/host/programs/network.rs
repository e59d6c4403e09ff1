use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::symlink;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::thread;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde_json::json;

use super::{ABIS, DENIED, Stage, WORKING, acting, ask, assert_says, ended, request, start};

const SOCKET: &str = "sockets = ['${dirs.work}/daemon.sock']";

fn with_ports(granted: &str) -> Stage {
    Stage::new(&format!("{WORKING}ports = ['service']"), &format!("ports.service = [{granted}]"))
}

pub fn listener(address: &str) -> (TcpListener, String) {
    let listener = TcpListener::bind(address).unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

fn port(address: &str) -> &str {
    address.rsplit(':').next().unwrap()
}

#[track_caller]
pub fn assert_unvisited(listener: &TcpListener) {
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

/// Tries every way to a TCP listener and a UDP socket that the stage was not granted.
#[track_caller]
fn assert_no_other_way(stage: &Stage) {
    let ((tcp, there), udp) = (listener("127.0.0.1:0"), UdpSocket::bind("127.0.0.1:0").unwrap());
    udp.set_nonblocking(true).unwrap();
    let streams = ["tcp", "tcp-without-waiting", "fast-open"].map(|way| format!("{way}|{there}"));
    let datagrams = ["udp", "udp-connected", "udp-message"].map(|way| format!("{way}|{}", udp.local_addr().unwrap()));
    let aimed = streams.iter().chain(&datagrams).map(String::as_str);
    let actions: Vec<_> = aimed.chain(["multipath", "ping", "listen", "listen-unbound"]).collect();
    assert_eq!(stage.act(&actions), [DENIED; 10]);
    assert_unvisited(&tcp);
    assert_eq!(udp.recv(&mut [0; 8]).unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_child_has_no_network_unless_it_is_declared() {
    for abi in ABIS {
        assert_no_other_way(&Stage::new(WORKING, "").with_landlock(abi));
    }
}

#[test]
fn a_granted_address_is_the_only_one() {
    for abi in ABIS {
        let (granted, here) = listener("127.0.0.1:0");
        let (twin, there) = listener(&format!("127.0.0.2:{}", port(&here)));
        let stage = Stage::new(&format!("{WORKING}ports = ['service']"), "").with_landlock(abi);
        stage.follow(&stage.run(acting(&[])).refused("not_granted"), "HOST:PORT", &here);
        let actions = [format!("tcp|{here}"), format!("tcp-without-waiting|{here}"), format!("tcp|{there}")];
        assert_eq!(stage.act(&actions.each_ref().map(String::as_str)), ["ok", "ok", DENIED], "ABI {abi}");
        assert_no_other_way(&stage);
        granted.accept().unwrap();
        assert_unvisited(&twin);

        drop(granted);
        assert_eq!(stage.act(&[&actions[0], &actions[1]]), ["error ConnectionRefused"; 2]);
    }
}

#[test]
fn a_bare_port_and_any_host_open_that_port_alone() {
    let (_listener, address) = listener("127.0.0.2:0");
    for granted in [port(&address).into(), format!("'*:{}'", port(&address)), format!("{}, 53", port(&address))] {
        let stage = with_ports(&granted);
        assert_eq!(stage.act(&[&format!("tcp|{address}")]), ["ok"], "{granted}");
        assert_no_other_way(&stage);
    }
}

#[test]
fn port_53_and_what_is_no_destination_cannot_be_granted() {
    let stage = with_ports("1");
    let grant = |value: &str| stage.sandbox.run(["grant", "probe", &format!("ports.service={value}")]);
    let before = stage.sandbox.config();
    for (value, fault) in [
        ("*:53", "without port 53"),
        ("api.example", "HOST:PORT"),
        ("https://api.example:443", "HOST:PORT"),
        ("70000", "HOST:PORT"),
    ] {
        grant(value).fails_with(fault);
    }
    assert_eq!(stage.sandbox.config(), before);
    assert_says(&grant("53").ok(), "Port 53 has no effect");
    grant("API.Example:443").ok();
    grant("[::1]:8443").ok();
    assert_says(&stage.sandbox.run(["doctor"]).stdout, "[::1]:8443, api.example:443, 1\n");
    stage.sandbox.run(["revoke", "probe", "ports.service=api.example:443"]).ok();
    assert!(!stage.sandbox.config().contains("api.example"));
}

#[test]
fn a_refusal_is_recorded_and_the_error_has_the_grant() {
    let ((_listener, address), stage) = (listener("127.0.0.1:0"), with_ports("1"));
    let step = acting(&[&format!("tcp|{address}"), "look-up|ungranted.test", "exit|1"]);
    let failed = stage.client.call("program", request("insist", step.clone())).refused("failed");
    let grant = format!("bulkhead grant probe ports.service={address}");
    for words in ["the program failed", &grant, "bulkhead grant probe ports.service=ungranted.test:PORT"] {
        assert_says(&failed, words);
    }
    let refused = |to: &str| json!({"kind": "connection", "to": to, "outcome": "refused"});
    assert_eq!(stage.sandbox.last_record("refusal")["targets"], json!([refused(&address)]));
    let run = stage.sandbox.last_record("run");
    assert_eq!(run["targets"].as_array().unwrap()[1..], [refused(&address), refused("ungranted.test")]);

    let id = start(&stage.client, step);
    ended(&stage.client, &id);
    assert_says(&stage.sandbox.run(["jobs", "show", &id]).ok(), &grant);
    let output = ask(&stage.client, "output", &id).ok();
    assert_eq!(output["stdout"], format!("{DENIED}\nerror NotFound\n"));
    stage.follow(output["stderr"].as_str().unwrap().lines().find(|line| line.contains(&grant)).unwrap(), "", "");
    assert_eq!(stage.act(&[&format!("tcp|{address}")]), ["ok"]);
}

#[test]
fn an_address_that_changes_during_the_call_leads_nowhere_else() {
    let ((granted, here), (other, there)) = (listener("127.0.0.1:0"), listener("127.0.0.1:0"));
    let stage = with_ports(port(&here));
    let pending =
        stage.client.begin("program", request("run", acting(&[&format!("race-tcp|{here}|{there}"), "announce|done"])));
    stage.client.wait_until(|_| {
        granted.incoming().map_while(Result::ok).count() == 0 && stage.sandbox.path("work/done").exists()
    });
    assert_eq!(pending.wait().ok()["stdout"], "ok both won\nok\n");
    assert_unvisited(&other);
}

#[test]
fn a_child_connects_only_to_its_declared_socket_and_its_own() {
    let stages = ABIS.iter().flat_map(|abi| [(abi, SOCKET, "ok"), (abi, "", DENIED)]);
    for (abi, keys, declared) in stages {
        let stage = Stage::new(&format!("{WORKING}{keys}"), "").with_landlock(abi);
        assert_eq!(stage.act(&["unix|daemon.sock"]), ["error NotFound"]);
        let reading = Stage::new("arguments = '-- [<text>]...'", "").with_landlock(abi);
        assert_eq!(reading.act(&["unix-own|${TMPDIR}/own"]), ["ok"]);
        let name = stage.sandbox.path("abstract").display().to_string();
        let _listeners = (
            ["work/daemon.sock", "work/other.sock"].map(|path| UnixListener::bind(stage.sandbox.path(path)).unwrap()),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
            UnixDatagram::bind(stage.sandbox.path("work/log.sock")).unwrap(),
        );
        assert_eq!(stage.act(&["unix|daemon.sock"]), [declared]);
        let linked = stage.on("link", "work/other.sock|${TMPDIR}/link");
        let others = [
            &linked,
            "unix|${TMPDIR}/link",
            "unix|other.sock",
            &format!("abstract|{name}"),
            "unix-pair|log.sock",
            "unix-datagram|log.sock",
        ];
        assert_eq!(stage.act(&others)[1..], [DENIED; 5], "ABI {abi}");
        assert_says(&stage.sandbox.last_record("run").to_string(), "work/other.sock");
        for carry in ["hard-link", "rename"] {
            assert_ne!(
                stage.act(&[&format!("{carry}|other.sock|${{TMPDIR}}/own"), "unix|${TMPDIR}/own"])[1],
                "ok",
                "{carry}, ABI {abi}"
            );
        }
    }
}

#[test]
fn a_link_swapped_in_during_the_call_leads_nowhere_else() {
    let stage = Stage::new(&format!("{WORKING}{SOCKET}"), "");
    let path = |name: &str| stage.sandbox.path("work").join(name);
    let [granted, other] = ["daemon.sock", "other.sock"].map(|name| {
        symlink(name, path(&format!("to-{name}"))).unwrap();
        let listener = UnixListener::bind(path(name)).unwrap();
        listener.set_nonblocking(true).unwrap();
        listener
    });
    thread::scope(|scope| {
        let racing = scope.spawn(|| stage.act(&["race-unix|to-daemon.sock"]));
        while !racing.is_finished() {
            renameat_with(CWD, path("to-daemon.sock"), CWD, path("to-other.sock"), RenameFlags::EXCHANGE).unwrap();
            _ = granted.accept();
        }
        assert_eq!(racing.join().unwrap(), ["ok both won"]);
    });
    assert_eq!(other.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

/// The guest's name server has `service.test` at the guest's own address, and `turncoat.test` on loopback.
#[test]
#[ignore = "slow group guest: needs the virtual machine of the group kernel"]
fn a_granted_name_opens_what_it_resolves_to() {
    let (_listener, address) = listener("0.0.0.0:0");
    let [named, own, turncoat, other] = ["service.test", "10.0.2.15", "turncoat.test", "other.test"]
        .map(|host| format!("tcp|{host}:{}", port(&address)));
    let stage = with_ports(port(&address));
    assert_eq!(stage.act(&["look-up|service.test", &own]), ["error NotFound", DENIED]);

    let stage = with_ports(&format!("'service.test:{0}', 'turncoat.test:{0}'", port(&address)));
    assert_eq!(
        stage.act(&["look-up|service.test", &named, "look-up|other.test"]),
        ["ok 10.0.2.15", "ok", "error NotFound"]
    );
    assert_eq!(stage.act(&[&own, "tcp|service.test:1", &turncoat]), ["ok", DENIED, DENIED]);
    assert_no_other_way(&stage);
    let failed = stage.client.call("program", request("insist", acting(&[&turncoat, "exit|1"]))).refused("failed");
    stage.follow(&failed, "", "");
    assert_eq!(stage.act(&[&turncoat]), ["ok"]);

    assert_eq!(with_ports(&format!("'*:{}'", port(&address))).act(&[&other, "tcp|other.test:1"]), ["ok", DENIED]);
}
