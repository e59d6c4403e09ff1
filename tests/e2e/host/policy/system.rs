//! The system's log, and the system's own folder.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;

use bulkhead_tests::{Run, Sandbox, binary, program};
use serde_json::{Value, json};

use super::{Desk, assert_says, govern};

/// Runs Bulkhead as an ordinary user, with `~/machine` laid over `/etc` for that process alone.
const ON_OWN_MACHINE: &str = r#"set -e
mount -t overlay overlay -o "lowerdir=$HOME/machine:/etc" /etc
mount --bind "$BULKHEAD" "$HOME/bulkhead"
exec setpriv --reuid 54321 --regid 54321 --clear-groups "$HOME/bulkhead" "$@""#;

fn listen(sandbox: &Sandbox) -> UnixDatagram {
    _ = fs::remove_file(sandbox.path("system/log"));
    let log = UnixDatagram::bind(sandbox.path("system/log")).unwrap();
    log.set_nonblocking(true).unwrap();
    log
}

fn received(log: &UnixDatagram) -> Vec<Value> {
    let mut buffer = [0; 8192];
    let messages = std::iter::from_fn(|| {
        log.recv(&mut buffer).ok().map(|length| String::from_utf8_lossy(&buffer[..length]).into_owned())
    });
    let record = |message: String| {
        serde_json::from_str(message.strip_prefix("<13>bulkhead[").unwrap().split_once("]: ").unwrap().1).unwrap()
    };
    messages.map(record).collect()
}

#[test]
fn every_record_reaches_the_systems_log_and_nothing_is_changed_while_that_is_away() {
    let sandbox = super::governed("dirs.work = '~/work'", "");
    govern(&sandbox, "audit.system_log = true", "allow_unlisted = true");
    let log = listen(&sandbox);
    let desk = Desk { client: sandbox.serve(&[]), sandbox };
    desk.file("write", "a.txt", "first").ok();
    desk.sandbox.run(["grant", "probe", "limits.undo_mb=5"]).ok();
    let mut sent = received(&log);

    drop(log);
    assert_says(&desk.file("write", "a.txt", "second").error().to_string(), "the system's log takes no records");
    desk.client.call("echo", json!({"text": ""})).refused("audit_unavailable");
    desk.sandbox.run(["grant", "probe"]).fails_with("the system's log takes no records");
    assert_eq!(desk.text("a.txt"), "first");

    let log = listen(&desk.sandbox);
    desk.client.call("echo", json!({"text": ""})).ok();
    sent.extend(received(&log));
    assert_eq!(sent, desk.sandbox.records(&[]));
}

#[test]
#[ignore = "slow group users: needs root, to lay a policy over /etc for another user"]
fn the_real_policy_binds_an_ordinary_user_whatever_their_variables_say() {
    let sandbox = Sandbox::with_cold_cache();
    let folders = ["work", "elsewhere/work"].map(|folder| sandbox.folder(folder));
    sandbox.govern("[plugins.changex]\nallow_unlisted = true");
    sandbox.write("bulkhead", "");
    Run::of(sandbox.program("chown").args(["-R", "54321:54321", "."])).ok();
    let policy =
        sandbox.write("machine/bulkhead/policy.toml", "version = 1\n[plugins.changex]\ndirs.documents = '~/work'");
    sandbox.write("machine/passwd", format!("user:x:54321:54321::{}:/bin/sh\n", sandbox.path("").display()));
    let list_tools = |folder: usize| {
        let mut command = sandbox.program(program("unshare"));
        command.args(["--mount", "bash", "-c", ON_OWN_MACHINE, "bash", "tools", "--grant"]);
        command.arg(format!("changex.dirs.documents={}", folders[folder].display()));
        Run::of(command.env("BULKHEAD", binary()))
    };
    assert_eq!(list_tools(0).stderr, "");
    assert_says(&list_tools(1).stderr, "the policy in /etc/bulkhead/policy.toml does not allow");

    sandbox.write("machine/passwd", format!("user:x:54321:54321::{}:/bin/sh\n", sandbox.path("elsewhere").display()));
    assert_says(&list_tools(0).stderr, "does not allow");
    assert_eq!(list_tools(1).stderr, "");

    for (mode, words) in [(0o666, "can be changed by other users"), (0o600, "Permission denied")] {
        fs::set_permissions(&policy, Permissions::from_mode(mode)).unwrap();
        list_tools(1).fails_with(words);
    }
    std::os::unix::fs::chown(&policy, Some(54321), None).unwrap();
    list_tools(1).fails_with("does not belong to root");
}
