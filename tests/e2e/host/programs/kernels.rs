//! Systems on which a part of the confinement cannot be had.

use std::os::unix::net::UnixListener;
use std::process::Command;

use bulkhead_tests::{Client, Lifecycle, Run, Sandbox, binary};

use super::network::{assert_unvisited, listener};
use super::{DENIED, PUPPET, Stage, WORKING, acting, assert_says, sandbox};

/// `bulkhead`, on Debian 12's Landlock and with another process listening to its system calls.
fn as_on_wsl(sandbox: &Sandbox, arguments: &[&str]) -> Command {
    let mut command = sandbox.program(PUPPET);
    command
        .arg(format!("under-a-listener|{}|{}", binary().display(), arguments.join("|")))
        .env("BULKHEAD_LANDLOCK_ABI", "2");
    command
}

fn unsupervised(sandbox: Sandbox) -> Stage {
    Stage { client: Client::start(as_on_wsl(&sandbox, &["serve"]), Lifecycle::Discover), sandbox }
}

#[test]
fn a_run_without_landlock_needs_the_admins_word_and_keeps_to_its_ports() {
    let ((_granted, here), (other, there)) = (listener("127.0.0.1:0"), listener("127.0.0.1:0"));
    let stage =
        Stage::new(&format!("{WORKING}ports = ['service']"), &format!("ports.service = '{here}'")).with_landlock("0");
    let refusal = stage.run(acting(&["write|ran|"])).refused("not_granted");
    assert!(refusal.ends_with("bulkhead grant probe programs.child.accept=files"), "{refusal}");
    assert!(!stage.sandbox.path("work/ran").exists());
    stage.follow(&refusal, "", "");
    assert_eq!(stage.act(&["write|ran|", &format!("tcp|{here}"), &format!("tcp|{there}")]), ["ok", "ok", DENIED]);
    assert_unvisited(&other);
}

#[test]
fn one_command_covers_all_of_a_plugins_programs() {
    let sandbox = Sandbox::new();
    let programs = ["helm", "kubectl"].map(|slot| format!("programs.{slot}={PUPPET}"));
    let granted = Run::of(sandbox.command(["grant", "muppy"]).args(programs).env("BULKHEAD_LANDLOCK_ABI", "0")).ok();
    assert_says(&granted, "bulkhead grant muppy programs.helm.accept=files programs.kubectl.accept=files\n");
}

#[test]
fn under_another_listener_one_command_accepts_all_that_is_needed() {
    let (_listener, address) = listener("127.0.0.1:0");
    let keys = "ports = ['service']\nsockets = ['${dirs.work}/daemon.sock']";
    let stage =
        unsupervised(sandbox(&format!("{WORKING}{keys}"), &format!("ports.service = ['{address}', 'api.test:443']")));
    let _daemon = UnixListener::bind(stage.sandbox.path("work/daemon.sock")).unwrap();
    let run = |arguments: &[&str]| Run::of(&mut as_on_wsl(&stage.sandbox, arguments));
    let gaps = ["tcp", "udp", "sockets", "attributes", "signals"].map(|gap| format!("programs.child.accept={gap}"));
    let command = format!("bulkhead grant probe {}", gaps.join(" "));

    assert_says(&run(&["grant", "probe", &format!("programs.child={PUPPET}")]).ok(), &command);
    run(&["doctor"]).fails_with(&command);
    let refusal = stage.run(acting(&[])).refused("not_granted");
    assert_says(&refusal, &command);
    stage.follow(&refusal, "", "");
    let printed = stage.act(&[&format!("tcp|{address}"), "unix|daemon.sock", "chmod|daemon.sock", "list|..", "listen"]);
    assert_eq!(printed, ["ok", "ok", "ok", DENIED, DENIED]);
    assert_says(&run(&["doctor"]).stdout, "You have accepted that");
}

#[test]
fn what_was_accepted_opens_nothing_that_is_not_needed() {
    let (other, there) = listener("127.0.0.1:0");
    let accepting = format!(
        "programs.child = {{ path = {PUPPET:?}, accept = ['tcp', 'udp', 'sockets', 'attributes', 'signals'] }}"
    );
    let reading = "arguments = '-- [<text>]...'\nread = ['${dirs.work}']\ndirectory = '${dirs.work}'\n";
    let supervised = sandbox(&format!("{reading}ports = ['service']"), &format!("ports.service = 1\n{accepting}"));
    for stage in [unsupervised(sandbox(reading, &accepting)), Stage::serving(supervised, &[])] {
        let _daemon = UnixListener::bind(stage.sandbox.path("work/daemon.sock")).unwrap();
        let mode = || stage.sandbox.path("work").metadata().unwrap().permissions();
        let before = mode();
        let printed = stage.act(&[&format!("tcp|{there}"), &format!("udp|{there}"), "unix|daemon.sock", "chmod|."]);
        assert_eq!(printed[..3], [DENIED; 3]);
        assert_eq!(mode(), before);
    }
    assert_unvisited(&other);
}
