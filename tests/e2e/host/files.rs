use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use bulkhead_tests::{Client, Outcome, Sandbox, TestPlugin};
use serde_json::{Value, json};

use super::assert_says;

const CHANGES: [&str; 6] = ["write", "create", "append", "truncate", "remove", "make_executable"];

/// `~/Café work` is granted and holds `a.txt`. `~/private/secret.txt` is not granted.
fn setup(table: &str) -> (Sandbox, Client) {
    let sandbox = TestPlugin::probe().sandbox(table);
    sandbox.write("Café work/a.txt", "inside");
    sandbox.write("private/secret.txt", "secret");
    let client = sandbox.serve(&[]);
    (sandbox, client)
}

fn granted() -> (Sandbox, Client) {
    setup("dirs.work = [\"~/Café work\"]")
}

fn file(client: &Client, op: &str, path: impl AsRef<Path>) -> Outcome {
    in_slot(client, "work", op, path)
}

fn in_slot(client: &Client, slot: &str, op: &str, path: impl AsRef<Path>) -> Outcome {
    client.call("file", json!({"op": op, "slot": slot, "path": path.as_ref(), "text": "new", "number": 2}))
}

#[test]
fn files_are_read_written_and_listed() {
    let (sandbox, client) = granted();
    let on_disk = || fs::read_to_string(sandbox.path("Café work/deep/er/b.txt")).unwrap();
    assert_eq!(file(&client, "roots", "").ok(), json!([sandbox.path("Café work")]));
    assert_eq!(file(&client, "read_two", "a.txt").ok(), "si");
    assert_eq!(file(&client, "stat", "deep/er/b.txt").ok(), Value::Null);
    file(&client, "create", "deep/er/b.txt").ok();
    file(&client, "append", "deep/er/b.txt").ok();
    file(&client, "create", "deep/er/b.txt").refused("conflict");
    assert_eq!(on_disk(), "newnew");
    file(&client, "truncate", "deep/er/b.txt").ok();
    file(&client, "make_executable", "deep/er/b.txt").ok();
    assert_eq!(file(&client, "stat", "deep/er/b.txt").ok(), json!({"size": 2, "executable": cfg!(unix)}));
    assert_eq!(file(&client, "list", "deep/er").ok(), json!(["b.txt"]));
    assert_eq!(file(&client, "list", "").ok(), json!(["a.txt", "deep"]));
    file(&client, "remove", "deep/er/b.txt").ok();
    file(&client, "remove", "deep/er").ok();
    file(&client, "read", "deep/er/b.txt").refused("not_found");
    file(&client, "append", "absent.txt").refused("not_found");
}

#[test]
#[cfg(unix)]
fn replacing_is_atomic_and_keeps_the_mode() {
    let (sandbox, client) = granted();
    let path = sandbox.path("Café work/a.txt");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    let reader = fs::File::open(&path).unwrap();
    file(&client, "write", "a.txt").ok();
    assert_eq!(std::io::read_to_string(reader).unwrap(), "inside");
    assert_eq!(fs::read_to_string(&path).unwrap(), "new");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
#[cfg(unix)]
fn every_spelling_of_a_granted_path_works() {
    for table in
        ["dirs.work = \"~/Café work\"", "dirs.work = \"~/shortcut/\"", "dirs.work = [\"~/absent\", \"../Café work\"]"]
    {
        let (sandbox, client) = setup(table);
        symlink(sandbox.path("Café work"), sandbox.path("shortcut")).unwrap();
        symlink(sandbox.path("Café work/a.txt"), sandbox.path("Café work/link.txt")).unwrap();
        let real = sandbox.path("Café work/a.txt");
        for path in
            [real.to_str().unwrap(), "~/Café work/a.txt", "~/shortcut/a.txt", "a.txt", "./x/../a.txt", "link.txt"]
        {
            assert_eq!(file(&client, "read", path).ok(), "inside", "{table} {path}");
            assert_eq!(file(&client, "resolve", path).ok(), json!(real));
        }
        file(&client, "write", "~x/b.txt").ok();
        assert!(sandbox.path("Café work/~x/b.txt").is_file());
    }
}

#[test]
#[cfg(unix)]
fn nothing_outside_the_grant_is_reached() {
    let (sandbox, client) = granted();
    sandbox.write("Café work 2/secret.txt", "secret");
    symlink(sandbox.path("private"), sandbox.path("Café work/out")).unwrap();
    symlink("../private/secret.txt", sandbox.path("Café work/leak.txt")).unwrap();
    for path in [
        "~/private/secret.txt",
        "~/private/absent.txt",
        "../private/secret.txt",
        "out/secret.txt",
        "~/Café work 2/secret.txt",
    ] {
        for op in CHANGES.into_iter().chain(["read", "stat", "list", "resolve", "lock"]) {
            file(&client, op, path).refused("not_granted");
        }
    }
    assert_says(&file(&client, "write", "leak.txt").refused("not_granted"), "is a link that leaves");
    file(&client, "remove", "leak.txt").ok();

    symlink("../private/planted.txt", sandbox.path("Café work/dangling.txt")).unwrap();
    file(&client, "append", "dangling.txt").error();
    file(&client, "write", "dangling.txt").ok();
    assert_eq!(fs::read_dir(sandbox.path("private")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(sandbox.path("private/secret.txt")).unwrap(), "secret");
}

#[test]
#[cfg(unix)]
fn a_refusal_gives_a_command_that_lifts_it() {
    let (sandbox, client) = setup("");
    sandbox.write("it's $here/b.txt", "found");
    let refusal = file(&client, "read", "~/it's $here/b.txt").refused("not_granted");
    let command = refusal.split_once("run: bulkhead ").unwrap().1;
    let script = format!("{} {command}", bulkhead_tests::binary().display());
    bulkhead_tests::Run::of(sandbox.program("sh").args(["-c", &script])).ok();
    assert_eq!(file(&client, "read", "~/it's $here/b.txt").ok(), "found");
}

#[test]
#[cfg(unix)]
fn no_grant_reaches_the_hosts_own_files() {
    let (sandbox, client) = setup("dirs.work = \"~\"");
    symlink(sandbox.home(), sandbox.path("door")).unwrap();
    for path in
        [".bulkhead/config.toml", "door/config.toml", ".bulkhead/plugins/new.wasm", ".bulkhead/cache/x", ".bulkhead"]
    {
        for op in CHANGES.into_iter().chain(["read", "list", "lock"]) {
            assert_says(&file(&client, op, path).refused("forbidden"), "belongs to Bulkhead itself");
        }
    }
    sandbox.write("elsewhere.toml", sandbox.config());
    file(&sandbox.serve(&["--config", "elsewhere.toml"]), "write", "elsewhere.toml").refused("forbidden");
}

#[test]
fn writing_needs_the_manifest_the_grant_and_the_tool_to_allow_it() {
    let (sandbox, client) = setup(
        "dirs.library = \"~/Café work\"\ndirs.notes = \"~/Café work\"\ndirs.work = [{ path = \"~/Café work\", read_only = true }]",
    );
    for op in CHANGES {
        assert_says(&in_slot(&client, "library", op, "a.txt").refused("forbidden"), "asks only to read");
        assert_says(&file(&client, op, "a.txt").refused("not_granted"), "granted read-only");
        let claimed = client.call("file_claiming_read_only", json!({"op": op, "slot": "notes", "path": "a.txt"}));
        assert_says(&claimed.refused("forbidden"), "declared read-only");
    }
    in_slot(&client, "undeclared", "read", "a.txt").refused("forbidden");
    assert_eq!(file(&client, "read", "a.txt").ok(), "inside");
    assert_eq!(fs::read_to_string(sandbox.path("Café work/a.txt")).unwrap(), "inside");
}

#[test]
#[cfg(unix)]
fn suffixes_hold_for_names_links_and_listings() {
    let (sandbox, client) = setup("dirs.notes = \"~/Café work\"");
    sandbox.write("Café work/.env", "secret");
    sandbox.write("Café work/folder/B.TXT", "loud");
    symlink(".env", sandbox.path("Café work/disguised.txt")).unwrap();
    assert_eq!(in_slot(&client, "notes", "read", "folder/B.TXT").ok(), "loud");
    for (op, path) in
        [("read", ".env"), ("stat", ".env"), ("remove", ".env"), ("read", "disguised.txt"), ("write", "run.sh")]
    {
        assert_says(&in_slot(&client, "notes", op, path).refused("forbidden"), "end in .txt");
    }
    assert_eq!(in_slot(&client, "notes", "list", ".").ok(), json!(["a.txt", "disguised.txt", "folder"]));
}

#[test]
#[cfg(target_os = "linux")]
fn pipes_folders_and_huge_files_are_refused_at_once() {
    let (sandbox, client) = setup("dirs.work = \"~/Café work\"\nlimits.written_mb = 1");
    rustix::fs::mkfifoat(rustix::fs::CWD, sandbox.path("Café work/pipe"), rustix::fs::Mode::RWXU).unwrap();
    fs::File::create(sandbox.path("Café work/huge")).unwrap().set_len(1 << 40).unwrap();
    assert_says(&file(&client, "read", "pipe").refused("invalid_argument"), "not a regular file");
    file(&client, "read", ".").refused("invalid_argument");
    file(&client, "read", "a\0b").refused("invalid_argument");
    assert_says(&file(&client, "read", "huge").refused("limit_exceeded"), "memory_mb");
    assert_says(&file(&client, "write_megabytes", "big").refused("limit_exceeded"), "written_mb");
}

#[test]
fn a_lock_holds_across_servers_until_its_call_ends() {
    let (sandbox, holder) = granted();
    let other = sandbox.serve(&[]);
    let holding = holder.begin("file", json!({"op": "lock", "path": "a.txt", "text": "hold"}));
    holder.wait_until(|client| !client.progress().is_empty());
    file(&other, "lock", "a.txt").refused("conflict");
    file(&other, "lock", ".").ok();
    holding.cancel();
    other.call("file", json!({"op": "lock", "path": "a.txt", "number": 100_000})).ok();
}

#[test]
fn a_revoked_grant_stops_a_running_call_and_the_next() {
    let (sandbox, client) = granted();
    let reading = client.begin("file", json!({"op": "read_until_refused", "path": "a.txt"}));
    client.wait_until(|client| !client.progress().is_empty());
    sandbox.run(["revoke", "probe", "dirs.work"]).ok();
    assert_says(&reading.wait().refused("not_granted"), "changed during this call");
    assert_says(&file(&client, "read", "a.txt").refused("not_granted"), "bulkhead grant probe dirs.work=FOLDER");
}

#[test]
fn the_most_specific_grant_wins() {
    let sandbox = TestPlugin::probe()
        .sandbox("dirs.work = ['~/deals', { path = '~/deals/signed', read_only = true }]\ndirs.notes = '~/deals'");
    let signed = sandbox.write("deals/signed/final.txt", "signed");
    let client = sandbox.serve(&[]);
    for (slot, op) in [("work", "write"), ("work", "remove"), ("work", "append"), ("notes", "write")] {
        let outcome =
            client.call("file", json!({"op": op, "slot": slot, "path": "signed/final.txt", "text": "forged"}));
        assert_says(&outcome.refused("not_granted"), "granted read-only");
    }
    assert_eq!(client.call("file", json!({"op": "read", "path": signed})).ok(), "signed");
    client.call("file", json!({"op": "write", "path": "draft.txt"})).ok();
}

#[test]
fn a_name_that_differs_only_in_unicode_form_is_found() {
    let sandbox = TestPlugin::probe().sandbox("dirs.work = '~/Vertr\u{e4}ge'");
    let file = sandbox.write("Vertra\u{308}ge/Mu\u{308}ller.txt", "from a Mac");
    let client = sandbox.serve(&[]);
    assert_eq!(client.call("file", json!({"op": "read", "path": "M\u{fc}ller.txt"})).ok(), "from a Mac");
    client.call("file", json!({"op": "write", "path": "M\u{fc}ller.txt", "text": "changed"})).ok();
    assert_eq!(std::fs::read_to_string(file).unwrap(), "changed");
}
