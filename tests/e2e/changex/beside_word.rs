//! Other people's files, and files that others can reach.

use std::fs::{self, Permissions};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use bulkhead_tests::docx::*;
use bulkhead_tests::{Client, Lifecycle, Sandbox, binary};
use serde_json::{Value, json};

use super::session::*;

#[cfg(unix)]
fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

#[cfg(unix)]
fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Grants the folders to a server that obeys their modes, which root would not.
fn serve_folders(sandbox: &Sandbox, folders: &[&str]) -> Client {
    let is_root = cfg!(target_os = "linux") && bulkhead_sys::process::user() == "root";
    let mut command = sandbox.program(if is_root { Path::new("setpriv").into() } else { binary() });
    if is_root {
        command.args(["--bounding-set", "-dac_override"]).arg(binary());
    }
    command.args(["serve", "--plugin", "changex"]);
    for folder in folders {
        command.arg("--grant").arg(format!("changex.dirs.documents={}", sandbox.folder(folder).display()));
    }
    Client::start(command, Lifecycle::Discover)
}

fn edit(handle: &Value) -> Value {
    json!({"handle": handle, "op": "replace_text", "node_id": FIRST, "before": "quick", "after": "swift"})
}

#[test]
fn a_save_replaces_only_its_own_unchanged_copy() {
    let mut session = Session::of(&[FOX]);
    let theirs = Docx::of(&["Signed"]).bytes();
    let signed = session.sandbox.write("documents/signed.docx", &theirs);
    session.sandbox.write("documents/signed-2.docx", &theirs);
    assert!(session.call("save_tracked", json!({"out": signed})).refusal("file_exists").contains("signed-3.docx"));
    session.call("save_tracked", json!({"out": signed, "overwrite": false})).refusal("file_exists");
    assert_eq!(fs::read(&signed).unwrap(), theirs);

    session.save();
    session.crash();
    session.replace(FIRST, "quick", "swift").ok();
    session.save();
    fs::write(session.out(), &theirs).unwrap();
    assert!(session.call("save_tracked", json!({"out": session.out()})).refusal("file_exists").contains("has changed"));
    let saved = session.call("save_tracked", json!({"out": session.out(), "overwrite": true})).ok();
    assert!(
        string(&saved["note"]).contains("bulkhead undo") && body(&fs::read(session.out()).unwrap()).contains("swift")
    );
    let copies = session.sandbox.run(["undo", "--json"]).json();
    let copy = copies.as_array().unwrap().iter().rfind(|it| it["path"] == json!(session.out())).unwrap();
    session.sandbox.run(["undo", &string(&copy["id"])]).ok();
    assert_eq!(fs::read(session.out()).unwrap(), theirs);
}

#[test]
fn a_relative_name_stays_with_its_client() {
    let sandbox = Sandbox::new();
    let client = serve_folders(&sandbox, &["a", "b"]);
    let source = sandbox.write("b/deal/msa.docx", Docx::of(&[FOX]).bytes());
    let handle = client.call("open_tracked", json!({"path": source})).ok()["handle"].clone();
    for (out, path) in [("redline.docx", "b/deal/redline.docx"), ("sent/redline.docx", "b/sent/redline.docx")] {
        let saved = client.call("save_tracked", json!({"handle": handle, "out": out})).ok();
        assert_eq!(saved["tracked_path"], json!(sandbox.path(path)));
    }
    assert_eq!(fs::read_dir(sandbox.path("a")).unwrap().count(), 0);
}

#[test]
#[cfg(unix)]
fn the_journal_is_its_owners_and_a_copy_is_no_more_open_than_its_source() {
    let mut session = Session::of(&[FOX]);
    assert_eq!(mode(&session.journal_path()), 0o600);
    session.save();
    set_mode(&session.out(), 0o664);
    set_mode(&session.source, 0o640);
    set_mode(&session.journal_path(), 0o644);
    session.reopen();
    session.replace(FIRST, "quick", "swift").ok();
    session.save();
    session.save_clean();
    let modes =
        [session.journal_path(), session.out(), session.sandbox.path("documents/clean.docx")].map(|it| mode(&it));
    assert_eq!(modes.map(|mode| mode & 0o027), [0; 3]);
    assert_eq!(modes[0], 0o600);
}

#[test]
#[cfg(unix)]
fn a_document_in_a_read_only_folder_is_redlined_into_another() {
    let sandbox = Sandbox::new();
    let source = sandbox.write("archive/msa.docx", Docx::of(&[FOX]).bytes());
    set_mode(&sandbox.path("archive"), 0o555);
    let client = serve_folders(&sandbox, &["archive", "work", "other"]);
    let opened = client.call("open_tracked", json!({"path": source})).ok();
    assert_eq!(opened["summary"]["changex_path"], Value::Null);
    assert_eq!(client.call("read_node", json!({"handle": opened["handle"], "node_id": FIRST})).ok()["text"], FOX);
    assert!(client.call("edit", edit(&opened["handle"])).refusal("journal_unwritable").contains("journal_folder"));
    assert_eq!(client.call("read_node", json!({"handle": opened["handle"], "node_id": FIRST})).ok()["text"], FOX);
    let opened = client.call("open_tracked", json!({"path": source, "journal_folder": sandbox.path("other")})).ok();
    assert!(Path::new(&string(&opened["summary"]["changex_path"])).starts_with(sandbox.path("other")));

    let handle =
        serve_folders(&sandbox, &["archive", "work"]).call("open_tracked", json!({"path": source})).ok()["handle"]
            .clone();
    serve_folders(&sandbox, &["archive", "work"]).call("edit", edit(&handle)).ok();
    let out = sandbox.path("work/redline.docx");
    serve_folders(&sandbox, &["archive", "work"]).call("save_tracked", json!({"handle": handle, "out": out})).ok();
    assert!(body(&fs::read(out).unwrap()).contains("swift"));
    set_mode(&sandbox.path("archive"), 0o755);
}

#[test]
fn a_journal_that_lost_its_end_is_noticed() {
    for restarts in [false, true] {
        let mut session = Session::of(&[FOX]);
        session.replace(FIRST, "quick", "swift").ok();
        let stashed = session.journal();
        session.replace(FIRST, "brown", "red").ok();
        session.replace(FIRST, "lazy", "idle").ok();
        let whole = session.journal();
        fs::write(session.journal_path(), &stashed).unwrap();
        if restarts {
            session.crash();
        }
        let refusal = session.call("save_tracked", json!({"out": session.out()})).refusal("journal_truncated");
        assert!(refusal.contains("last 2 record"), "{refusal}");
        session.delete(FIRST, "over ").refusal("journal_truncated");
        session.try_open(&session.source).refusal("journal_truncated");
        fs::write(session.journal_path(), &whole).unwrap();
        assert_eq!(session.events().len(), 3);

        fs::write(session.journal_path(), &stashed).unwrap();
        session.open_with(json!({"accept_loss": true}));
        assert!(string(&session.opened["journal_loss"]).contains("last 2 record"));
        session.delete(FIRST, "over ").ok();
        assert_eq!(session.events().len(), 2);
    }
}
