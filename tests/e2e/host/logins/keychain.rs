//! A login in the real GNOME Keyring, on a bus of the test's own.

use std::process::Command;

use bulkhead_tests::{Run, Sandbox, binary, program};

use super::{TOKEN, agreeable_server, assert_says, probe_at};

/// `$1` is where the bus listens. A mount namespace gives the test a `/run/user` of its own.
const DESKTOP: &str = r#"
set -e
mount -t tmpfs none /run
mkdir -p /run/user/0
export LD_LIBRARY_PATH=$PREFIX/usr/lib/$(uname -m)-linux-gnu:$PREFIX/lib/$(uname -m)-linux-gnu
export DBUS_SESSION_BUS_ADDRESS=unix:path=$1
export PATH=$PREFIX/usr/bin:$PATH
echo '<busconfig><type>session</type><listen>unix:path='$1'</listen><auth>EXTERNAL</auth><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>' >bus.conf
bus=$(dbus-daemon --config-file=bus.conf --fork --print-pid)
printf password | gnome-keyring-daemon --foreground --unlock --components=secrets >/dev/null 2>&1 &
keyring=$!
trap 'kill $bus $keyring 2>/dev/null || true' EXIT
until dbus-send --session --print-reply --dest=org.freedesktop.secrets /org/freedesktop/secrets/aliases/default \
  org.freedesktop.DBus.Properties.GetAll string:org.freedesktop.Secret.Collection >/dev/null 2>&1; do sleep 0.1; done
call() { env -i HOME="$HOME" "$BULKHEAD" call request '{"target": "/open/x"}'; }
"$BULKHEAD" login probe --token --secret-file typed
call
kill $keyring && wait $keyring || true
call || true
"#;

fn on_desktop(sandbox: &Sandbox, bus: &str) -> String {
    sandbox.write("typed", TOKEN);
    let prefix = Run::of(&mut Command::new(program("gnome-keyring-prefix"))).ok();
    let mut desktop = sandbox.program(program("unshare"));
    desktop.args(["--map-root-user", "--mount", "timeout", "120", "bash", "-c", DESKTOP, "bash", bus]);
    Run::of(desktop.env("PREFIX", prefix.trim()).env("BULKHEAD", binary())).ok()
}

fn stored(sandbox: &Sandbox) -> String {
    std::fs::read_to_string(&sandbox.files_in(".bulkhead/logins")[0]).unwrap()
}

#[test]
#[ignore = "slow group logins: needs GNOME Keyring, and the right to make a user namespace"]
fn the_keychain_is_used_where_a_clients_server_reaches_it() {
    let server = agreeable_server();
    let sandbox = probe_at(&server.origin());
    let shown = on_desktop(&sandbox, "/run/user/0/bus");
    assert_says(&shown, "sealed with a key in the system's keychain");
    assert_says(&shown, "cannot read its key from the keychain");
    let [sent] = &server.requests()[..] else { panic!("{shown}") };
    assert_eq!(sent.header("authorization"), Some(&*format!("Bearer {TOKEN}")));
    assert!(stored(&sandbox).contains(r#""place":"keychain""#) && !stored(&sandbox).contains("T0ken"));
}

#[test]
#[ignore = "slow group logins: needs GNOME Keyring, and the right to make a user namespace"]
fn a_keychain_that_only_the_terminal_reaches_is_not_used() {
    let server = agreeable_server();
    let sandbox = probe_at(&server.origin());
    assert_says(&on_desktop(&sandbox, "/run/elsewhere"), "could not reach the keychain");
    assert_eq!(server.requests().len(), 2);
    assert_says(&stored(&sandbox), r#""place":"file""#);
}
