use std::fs;
use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use bulkhead_tests::{Client, Lifecycle, binary};
use serde_json::json;

use super::{DENIED, PUPPET, Stage, WORKING, acting, assert_says, require_landlock, with};

const READING: &str =
    "arguments = '-- [<text>]...'\nread = ['${dirs.work}']\ndirectory = '${dirs.work}'\nread_only = true\n";

fn listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

#[track_caller]
fn assert_unvisited(listener: &TcpListener) {
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_child_reads_and_writes_only_inside_its_grant() {
    // ABI 2 is Debian 12's, and does not check truncation.
    for abi in ["99", "2"] {
        let stage = Stage::new(WORKING, "").with_variables(&[("BULKHEAD_LANDLOCK_ABI", abi)]);
        let outside = stage.sandbox.write("private/diary", "mine");
        symlink(&outside, stage.sandbox.path("work/link")).unwrap();
        assert_eq!(stage.act(&["write|note|hello", "rename|note|kept", "read|kept"]), ["ok", "ok", "ok hello"]);
        assert_eq!(stage.act(&["write|${TMPDIR}/a|b", "write|${HOME}/a|b", "write|/dev/null|b"]), ["ok"; 3]);

        let refused = stage.act(&[
            "read|../private/diary",
            "read|link",
            "list|..",
            "write|../private/diary|theirs",
            "write|../private/new|theirs",
            "truncate|../private/diary",
            "remove|../private/diary",
            "rename|../private/diary|stolen",
            &stage.on("read", ".bulkhead/config.toml"),
            &format!("read|/proc/{}/environ", stage.client.pid()),
        ]);
        assert_eq!(refused, [DENIED; 10], "ABI {abi}");
        assert_eq!(stage.act(&["hard-link|../private/diary|stolen"]), ["error CrossesDevices"]);
        assert_eq!(fs::read_to_string(outside).unwrap(), "mine");
    }
}

#[test]
fn descendants_are_confined_too_and_start_only_declared_helpers() {
    let stage = Stage::new(&format!("{WORKING}helpers = ['cat', 'not-installed']"), "");
    stage.sandbox.write("private/diary", "mine");
    stage.sandbox.write("work/note", "ours");
    let own = stage.sandbox.write("work/script", "#!/bin/sh\necho ran");
    fs::set_permissions(own, fs::Permissions::from_mode(0o755)).unwrap();
    let printed = stage.act(&["run|cat|note", "run|cat|../private/diary", "run|sh|-c|echo ran", "run|./script"]);
    assert_eq!(printed, ["ok ours", "ok", DENIED, DENIED]);

    stage.sandbox.run(["grant", "probe", "programs.child.helpers=sh"]).ok();
    assert_eq!(stage.act(&["run|sh|-c|echo ran", "run|./script"]), ["ok ran", DENIED]);
    stage.sandbox.run(["grant", "probe", "programs.child.execute=work"]).ok();
    assert_eq!(stage.act(&["run|./script"]), ["ok ran"]);

    let stage = Stage::new(&format!("{WORKING}execute = ['${{system}}']"), "");
    assert_eq!(stage.act(&["run|sh|-c|expr 1 + 1"]), ["ok 2"]);
}

#[test]
fn a_read_only_shape_changes_nothing() {
    let stage = Stage::new(READING, "programs.child.write = '~/cache'");
    let (note, cached) = (stage.sandbox.write("work/note", "ours"), stage.sandbox.write("cache/entry", "cached"));
    let mode = fs::metadata(&note).unwrap().permissions().mode();
    let printed =
        stage.act(&["read|note", "read|../cache/entry", "write|note|x", "remove|note", "write|../cache/entry|x"]);
    assert_eq!(printed, ["ok ours", "ok cached", DENIED, DENIED, DENIED]);
    stage.act(&["chmod|note"]);
    assert_eq!(fs::metadata(&note).unwrap().permissions().mode(), mode);
    assert_eq!(fs::read_to_string(cached).unwrap(), "cached");
}

#[test]
fn a_folder_below_a_slot_is_made_and_cannot_be_a_link_out() {
    let stage =
        Stage::new("arguments = '-- [<text>]...'\nwrite = ['${dirs.work}/out/new']\ndirectory = '${dirs.work}'", "");
    assert_eq!(stage.act(&["write|out/new/a|b", "write|out/a|b"]), ["ok", DENIED]);
    fs::remove_dir_all(stage.sandbox.path("work/out")).unwrap();
    symlink(stage.sandbox.folder("private"), stage.sandbox.path("work/out")).unwrap();
    assert_says(&stage.run(acting(&[])).refused("forbidden"), "is a link that leaves");
    assert!(!stage.sandbox.path("private/new").exists());
}

#[test]
fn a_folder_granted_read_only_is_not_written() {
    let stage = Stage::new(WORKING, "");
    stage.sandbox.run(["grant", "probe", "dirs.work={ path = '~/work', read_only = true }"]).ok();
    stage.follow(&stage.run(acting(&[])).refused("not_granted"), "FOLDER", "");
    assert_eq!(stage.act(&["write|a|b"]), ["ok"]);
}

#[test]
fn a_grant_that_holds_bulkheads_home_or_a_credential_is_refused() {
    let stage = Stage::new(READING, "");
    stage.sandbox.run(["grant", "probe", "dirs.work=~"]).ok();
    assert_says(&stage.run(acting(&[])).refused("forbidden"), ".bulkhead belongs to Bulkhead itself");

    for config in ["programs.child.read = '~/.bulkhead/store'", "programs.child.env.KEY.file = '~/work/key'"] {
        assert_says(&Stage::new(READING, config).run(acting(&[])).refused("forbidden"), "belongs to Bulkhead itself");
    }
}

#[test]
fn the_child_reads_a_path_that_the_plugin_cannot() {
    let keys = "read = ['${paths.key}', '${paths.extra}']\nenv = { KEY = '${paths.key}', EXTRA = '${paths.extra}/x' }\nhome.'.config/key' = '${paths.key}'";
    let stage = Stage::new(&format!("{WORKING}{keys}"), "");
    stage.sandbox.write("work/key", "sesame");
    stage.sandbox.write("extra", "only a built-in gets its default");
    stage.follow(&stage.run(acting(&[])).refused("not_granted"), "PATH", "work/key");
    let printed = stage.act(&["read|${KEY}", "read|${HOME}/.config/key", "say|<${EXTRA}>", "read|../extra"]);
    assert_eq!(printed, ["ok sesame", "ok sesame", "ok <>", DENIED]);
    let read = stage.client.call("file", json!({"op": "read", "slot": "work", "path": "key"}));
    assert_says(&read.refused("forbidden"), "not to the plugin itself");

    fs::remove_file(stage.sandbox.path("work/key")).unwrap();
    assert_says(&stage.run(acting(&[])).refused("not_found"), "key does not exist");
}

#[test]
fn the_child_gets_no_variable_input_or_descriptor_of_the_server() {
    let keys = "variables.MODEL = 'word'\npass_env = ['TZ', 'UNGRANTED']\nenv.FIXED = 'risky is ${settings.risky}'";
    let Stage { sandbox, .. } = Stage::new(&format!("{WORKING}{keys}"), "env = 'TZ'\nprograms.child.env.ADMIN = 'yes'");
    // A client may leave a file open in the server.
    let mut command = sandbox.program("/bin/sh");
    command.args(["-c", "exec \"$0\" serve 7<work"]).arg(binary());
    command.envs([("SECRET", "hush"), ("TZ", "UTC"), ("UNGRANTED", "hush")]);
    let stage = Stage { client: Client::start(command, Lifecycle::Discover), sandbox };

    let step = acting(&["variables", "say|${FIXED}, ${MODEL}, ${TZ}", "input", "descriptors"]);
    let output = stage.run(with(step, "variables", json!({"MODEL": "small"}))).ok();
    assert_eq!(
        output["stdout"],
        "ok ADMIN,FIXED,HOME,LANG,MODEL,PATH,TMPDIR,TZ\nok risky is false, small, UTC\nok\nok 0\n"
    );

    for (variables, reason) in
        [(json!({"LD_PRELOAD": "x"}), "is not declared"), (json!({"MODEL": "A"}), "does not match")]
    {
        assert_says(&stage.run(with(acting(&[]), "variables", variables)).refused("forbidden"), reason);
    }
}

#[test]
fn a_child_has_no_network_unless_it_is_declared() {
    let (tcp, address) = listener();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    udp.set_nonblocking(true).unwrap();
    for abi in ["99", "2"] {
        let stage = Stage::new(WORKING, "").with_variables(&[("BULKHEAD_LANDLOCK_ABI", abi)]);
        let actions = [&format!("tcp|{address}"), &format!("udp|{}", udp.local_addr().unwrap()), "listen"];
        assert_eq!(stage.act(&actions), [DENIED; 3], "ABI {abi}");
    }
    assert_unvisited(&tcp);
    assert_eq!(udp.recv(&mut [0; 8]).unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
#[ignore = "slow group landlock: needs Landlock ABI 4"]
fn a_granted_port_is_the_only_one() {
    require_landlock(4);
    let ((granted, here), (other, there)) = (listener(), listener());
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let datagram = format!("udp|{}", udp.local_addr().unwrap());
    let stage = Stage::new(&format!("{WORKING}ports = ['service']"), "");
    let port = granted.local_addr().unwrap().port().to_string();
    stage.follow(&stage.run(acting(&[])).refused("not_granted"), "PORT", &port);

    let around = [&format!("tcp|{there}"), &format!("fast-open|{there}"), "multipath", "listen", &datagram];
    assert_eq!(stage.act(&[&format!("tcp|{here}")]), ["ok"]);
    assert_eq!(stage.act(&around), [DENIED; 5]);
    granted.accept().unwrap();
    assert_unvisited(&other);
}

#[test]
#[ignore = "slow group landlock: needs Landlock ABI 10"]
fn the_port_for_name_lookups_opens_no_other() {
    require_landlock(10);
    let (other, there) = listener();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let datagram = format!("udp|{}", udp.local_addr().unwrap());
    let stage = Stage::new(&format!("{WORKING}ports = ['service']"), "ports.service = 53");
    let around = [&format!("tcp|{there}"), &format!("fast-open|{there}"), "multipath", "listen", &datagram];
    assert_eq!(stage.act(&around), [DENIED; 5]);
    assert_unvisited(&other);
}

#[test]
#[ignore = "slow group landlock: needs Landlock ABI 9"]
fn a_child_connects_only_to_its_declared_socket() {
    require_landlock(9);
    let with_socket = Stage::new(&format!("{WORKING}sockets = ['${{dirs.work}}/daemon.sock']"), "");
    assert_eq!(with_socket.act(&["unix|daemon.sock"]), ["error NotFound"]);
    let old_kernel = Stage::new(WORKING, "").with_variables(&[("BULKHEAD_LANDLOCK_ABI", "2")]);
    for (stage, declared) in [(with_socket, "ok"), (Stage::new(WORKING, ""), DENIED), (old_kernel, DENIED)] {
        let name = stage.sandbox.path("abstract").display().to_string();
        let _listeners = (
            ["work/daemon.sock", "work/other.sock"].map(|path| UnixListener::bind(stage.sandbox.path(path)).unwrap()),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
            UnixDatagram::bind(stage.sandbox.path("work/log.sock")).unwrap(),
        );
        let printed =
            stage.act(&["unix|daemon.sock", "unix|other.sock", &format!("abstract|{name}"), "unix-pair|log.sock"]);
        assert_eq!(printed, [declared, DENIED, DENIED, DENIED]);
    }
}

#[test]
#[ignore = "slow group landlock: needs Landlock ABI 6"]
fn a_child_cannot_signal_the_server() {
    require_landlock(6);
    let stage = Stage::new(WORKING, "");
    assert_eq!(stage.act(&[&format!("signal|{}", stage.client.pid())]), [DENIED]);
}

fn assert_gap_needs_accepting(abi: &str, keys: &str, config: &str, gap: &str) {
    let stage = Stage::new(&format!("{WORKING}{keys}"), config).with_variables(&[("BULKHEAD_LANDLOCK_ABI", abi)]);
    let refusal = stage.run(acting(&["write|ran|"])).refused("not_granted");
    assert_says(&refusal, &format!("bulkhead grant probe programs.child.accept={gap}"));
    assert!(!stage.sandbox.path("work/ran").exists());
    stage.follow(&refusal, "PATH", PUPPET);
    assert_eq!(stage.act(&["write|ran|"]), ["ok"]);
}

#[test]
fn a_run_without_landlock_needs_the_admins_word() {
    assert_gap_needs_accepting("0", "", "", "files");
}

#[test]
#[ignore = "slow group landlock: needs Landlock ABI 9"]
fn what_the_kernel_cannot_enforce_needs_the_admins_word() {
    for (abi, keys, config, gap) in [
        ("3", "ports = ['service']", "ports.service = 1", "tcp"),
        ("8", "sockets = ['${dirs.work}/socket']", "", "sockets"),
        ("9", "ports = ['service']", "ports.service = 53\nprograms.child.accept = 'tcp'", "udp"),
    ] {
        require_landlock(abi.parse().unwrap());
        assert_gap_needs_accepting(abi, keys, config, gap);
    }
}
