use std::fs;
use std::path::Path;

use bulkhead_tests::{Client, Lifecycle, TestPlugin, assert_says, binary};
use serde_json::json;

use super::{assert_still_answers, file};

/// The files and folders below `folder`, and the bytes of those files.
fn contents(folder: &Path) -> (u64, u64) {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let sizes = entries.map(|path| if path.is_dir() { contents(&path) } else { (0, path.metadata().unwrap().len()) });
    sizes.fold((0, 0), |(entries, bytes), (below, size)| (entries + 1 + below, bytes + size))
}

#[test]
fn floods_of_files_folders_and_bytes_stop_at_their_limits() {
    for (path, bytes, words, left) in [
        (".txt".into(), 0, "10000 changes", (10_000, 0)),
        ("/deeper".repeat(49), 0, "10000 changes", (10_000, 0)),
        (".txt".into(), 100_000, "limits.written_mb = 1", (10, 1_000_000)),
    ] {
        // In memory, since every change waits for the disk.
        let folder = tempfile::tempdir_in("/dev/shm").unwrap();
        let limits = "limits = { written_mb = 1, cpu_seconds = 1000, wall_seconds = 1000 }";
        let sandbox = TestPlugin::probe().sandbox(&format!("dirs.work = {:?}\n{limits}", folder.path()));
        let client = sandbox.serve(&[]);
        let flood = json!({"op": "flood_files", "path": path, "text": "x".repeat(bytes), "number": 11_000});
        assert_says(&client.call("file", flood).refused("limit_exceeded"), words);
        assert_eq!(contents(folder.path()), left);
        file(&client, "write", "next").ok();
    }
}

#[test]
fn hoarded_locks_leave_the_server_its_descriptors() {
    let tables = "dirs.work = \"~/work\"\n[plugins.other]\nprefix = \"other_\"\ndirs.work = \"~/work\"";
    let sandbox = TestPlugin::probe().sandbox(&format!("limits.wall_seconds = 1000\n{tables}"));
    sandbox.install(&TestPlugin::probe().named("other"));
    let mut command = sandbox.program("sh");
    command.args(["-c", "ulimit -n 1024 && exec \"$0\" serve"]).arg(binary());
    let client = Client::start(command, Lifecycle::Discover);
    let hoard = |call: usize| {
        (0..17).for_each(|index| _ = sandbox.write(&format!("work/{call}/{index}"), "text"));
        let running = client.begin("file", json!({"op": "hoard_locks", "path": call.to_string(), "number": 17}));
        client.wait_until(|client| client.progress().len() > call);
        running
    };
    let hoarders: Vec<_> = (0..64).map(hoard).collect();
    let refusals: Vec<_> = client.progress().into_iter().map(|progress| progress.message.unwrap()).collect();
    refusals[..8].iter().for_each(|refusal| assert_says(refusal, "at most 16 locks"));
    refusals[8..].iter().for_each(|refusal| assert_says(refusal, "at most 128 locks"));
    assert_eq!(client.call("other_file", json!({"op": "read", "path": "0/0"})).ok(), "text");

    hoarders.into_iter().for_each(|hoarder| hoarder.cancel());
    client.wait_until(|client| !file(client, "lock", "0/0").is_error);
}

#[test]
fn floods_of_progress_and_remembered_values_are_bounded() {
    let sandbox = TestPlugin::probe().sandbox("");
    let client = sandbox.serve(&[]);
    client.call("misbehave", json!({"how": "flood_progress"})).ok();
    let messages = || client.progress().into_iter().filter_map(|progress| progress.message);
    client.wait_until(|_| messages().count() > 0);
    assert!(messages().all(|message| message.len() < 1100));
    assert_says(&client.call("misbehave", json!({"how": "flood_remembered"})).refused("limit_exceeded"), "1024 values");
    assert_still_answers(&client);
}
