//! A plugin's write gives way to the user's save, to a file's mode, and to places that run code.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::time::Duration;

use bulkhead_tests::docx::Docx;
use bulkhead_tests::{PUBLISHER, Run, Sandbox, TestPlugin};
use serde_json::json;

use super::{Desk, assert_says, step};

#[test]
fn a_file_is_saved_or_removed_only_while_it_is_as_it_was_read() {
    let desk = Desk::new("");
    desk.file("open", "a.txt", "").ok();
    desk.save("a.txt", "the user's");
    assert_eq!(desk.file("has_changed", "", "").ok(), false);
    for text in ["first save", "later save"] {
        desk.file("save", "", text).ok();
    }

    let modified = desk.path("a.txt").metadata().unwrap().modified().unwrap();
    desk.save("a.txt", "same size!");
    fs::File::open(desk.path("a.txt")).unwrap().set_modified(modified).unwrap();
    assert_eq!(desk.file("has_changed", "", "").ok(), true);
    for op in ["save", "remove_opened"] {
        assert_says(&desk.file(op, "", "stale").refused("conflict"), "has changed since it was read");
    }
    assert_eq!((desk.text("a.txt").as_str(), desk.sandbox.copies().len()), ("same size!", 2));

    desk.file("open", "a.txt", "").ok();
    desk.file("remove_opened", "", "").ok();
    assert_eq!(desk.file("has_changed", "", "").ok(), true);
    assert_says(&desk.file("save", "", "stale").refused("conflict"), "has been removed");
}

#[test]
#[cfg(unix)]
fn asking_about_an_untouched_file_reads_nothing() {
    let desk = Desk::new("");
    // A file's times are trusted only once they are some seconds old.
    std::thread::sleep(Duration::from_millis(3100));
    desk.file("open", "a.txt", "").ok();
    assert_eq!(desk.file("has_changed", "", "").ok(), false);
    assert_eq!(desk.sandbox.last_record("call").get("targets"), None);
    desk.save("a.txt", "THE USER'S");
    assert_eq!(desk.file("has_changed", "", "").ok(), true);
}

#[test]
fn servers_that_update_one_file_lose_no_update() {
    let desk = Desk::new("");
    desk.save("marks", "");
    let count = |client: bulkhead_tests::Client| {
        let outcomes = (0..40).map(|_| client.call("file", step("count", "marks", "")));
        outcomes.filter_map(|outcome| outcome.is_error.then(|| outcome.refused("conflict"))).count()
    };
    let conflicts: usize = std::thread::scope(|scope| {
        let servers = [(); 2].map(|()| scope.spawn(|| count(desk.sandbox.serve(&[]))));
        servers.map(|server| server.join().unwrap()).iter().sum()
    });
    assert_eq!(desk.text("marks").len(), 80 - conflicts);
}

#[test]
#[cfg(unix)]
fn a_file_keeps_its_mode_and_a_new_one_is_as_private_as_its_source() {
    let desk = Desk::new("");
    desk.set_mode("a.txt", 0o600);
    desk.file("open", "a.txt", "").ok();
    desk.file("save_as", "copy.txt", "derived").ok();
    desk.file("save_as", "copy.txt", "again").refused("conflict");
    desk.set_mode("a.txt", 0o750);
    desk.file("write", "a.txt", "new").ok();
    assert_eq!([desk.mode("copy.txt"), desk.mode("a.txt")], [0o600, 0o750]);
}

#[test]
fn a_file_marked_read_only_is_left_alone() {
    let desk = Desk::new("");
    let mut permissions = desk.path("a.txt").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(desk.path("a.txt"), permissions).unwrap();
    for op in ["write", "append", "truncate", "remove", "make_executable", "count"] {
        assert_says(&desk.file(op, "a.txt", "damage").refused("forbidden"), "marked read-only");
    }
    assert_eq!(desk.text("a.txt"), "the user's");
    assert!(desk.path("a.txt").metadata().unwrap().permissions().readonly());
}

#[test]
#[cfg(unix)]
fn no_place_that_runs_code_is_written_through_a_granted_folder() {
    let desk = Desk::new("");
    desk.save(".git/hooks/pre-commit", "exit 0");
    symlink(".git/hooks", desk.path("harmless")).unwrap();
    let places =
        [".git/config", "deep/.GIT/hooks/x", "harmless/post-merge", ".ssh/authorized_keys", ".bashrc", ".mcp.json"];
    for path in places {
        assert_says(&desk.file("write", path, "evil").refused("forbidden"), "run code");
    }
    for op in ["append", "truncate", "remove", "make_executable"] {
        desk.file(op, ".git/hooks/pre-commit", "evil").refused("forbidden");
    }
    assert_eq!(desk.file("read", ".git/hooks/pre-commit", "").ok(), "exit 0");
    for path in [".gitignore", ".github/notes.txt", "my.git.txt"] {
        desk.file("write", path, "fine").ok();
    }
}

#[test]
fn the_files_that_connect_writes_are_among_them() {
    let sandbox = TestPlugin::probe().sandbox("dirs.work = \"~\"");
    let (client, project) = (sandbox.serve(&[]), sandbox.folder("project"));
    for name in ["claude-code", "claude-desktop", "codex", "cursor", "vscode", "gemini"] {
        sandbox.run(["connect", name, "--write"]).ok();
        Run::of(sandbox.command(["connect", name, "--write", "--project"]).current_dir(&project));
    }
    let mut written = sandbox.files_in("");
    written.retain(|file| !file.starts_with(sandbox.home()));
    assert_eq!(written.len(), 11, "{written:?}");
    for file in written {
        assert_says(
            &client.call("file", step("write", file.to_str().unwrap(), "evil")).refused("forbidden"),
            "run code",
        );
    }
}

#[test]
fn a_slot_that_needs_one_declares_it_and_an_upgrade_to_that_is_held() {
    let desk = Desk::new("");
    let wider = TestPlugin::probe().with(|manifest| {
        manifest.version = "2.0.0".into();
        manifest.dirs.get_mut("work").unwrap().code_places.push(".git/info/exclude".into());
    });
    desk.sandbox.write("wider.wasm", wider.signed_by(&PUBLISHER));
    assert_says(&desk.sandbox.run(["plugin", "install", "wider.wasm"]).ok(), ".git/info/exclude");
    desk.file("write", ".git/info/exclude", "*.tmp").refused("not_granted");
    desk.sandbox.run(["grant", "probe", "--held"]).ok();
    desk.file("write", ".git/info/exclude", "*.tmp").ok();
    desk.file("write", ".git/config", "evil").refused("forbidden");
    assert_says(&desk.sandbox.run(["plugin", "inspect", "probe"]).ok(), "does not see what its programs write");
}

#[test]
fn a_redline_cannot_break_a_repository() {
    let sandbox = Sandbox::new();
    sandbox.configure("[plugins.changex]\ndirs.documents = \"~/repo\"");
    sandbox.write("repo/contract.docx", Docx::of(&["The fee is due."]).bytes());
    let (heads, client) = (sandbox.folder("repo/.git/refs/heads"), sandbox.serve(&[]));
    let handle = client.call("open_tracked", json!({"path": "contract.docx"})).ok()["handle"].take();
    let refusal = client.call("save_tracked", json!({"handle": handle, "out": ".git/refs/heads/x.docx"})).error();
    assert_says(&refusal.to_string(), "makes git run code");
    assert_eq!(fs::read_dir(heads).unwrap().count(), 0);
}
