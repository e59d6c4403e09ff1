//! ChangeX beside Word, with paths as Windows users type them.

use std::fs::{self, File};
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;

use bulkhead_tests::assert_says;
use serde_json::json;

use super::oracle::Package;
use super::session::{AUTHOR, FIRST, FOX, Refusal, Session};

/// Word writes to a document that it has open, and lets others only read it.
fn open_in_word(path: &Path) -> File {
    File::options().read(true).write(true).share_mode(1).open(path).unwrap()
}

#[test]
fn a_copy_that_word_has_open_is_kept_and_so_is_every_edit() {
    let mut session = Session::unopened(&bulkhead_tests::docx::Docx::of(&[FOX]).bytes());
    let _source = open_in_word(&session.source);
    session.reopen();
    session.replace(FIRST, "quick", "swift").ok();
    session.save();
    let (saved, copy) = (fs::read(session.out()).unwrap(), open_in_word(&session.out()));
    session.delete(FIRST, "lazy ").ok();
    for overwrite in [false, true] {
        let refusal =
            session.call("save_tracked", json!({"out": session.out(), "overwrite": overwrite})).error().to_string();
        assert_says(&refusal, "close it in Word, or save under another name");
    }
    assert_eq!(fs::read(session.out()).unwrap(), saved);
    assert_eq!(fs::read_dir(session.sandbox.path("documents")).unwrap().count(), 3);

    let expected = [FOX.replace("quick", "[-quick-]{+swift+}").replace("lazy ", "[-lazy -]")];
    session.call("save_tracked", json!({"out": "other.docx"})).ok();
    assert_eq!(
        Package::read(&fs::read(session.sandbox.path("documents/other.docx")).unwrap()).redlines(AUTHOR),
        expected
    );
    drop(copy);
    assert_eq!(session.redlines(), expected);
}

#[test]
fn every_spelling_is_the_same_file() {
    let session = Session::of(&[FOX]);
    session.delete(FIRST, "lazy ").ok();
    let native = session.source.to_str().unwrap().replace('/', r"\");
    for path in
        [&*native, &native.to_uppercase(), &format!(r"\\?\{native}"), r"~\Documents\CONTRACT.docx", r".\contract.docx"]
    {
        session.try_open(path).refusal("already_open");
        session.call("save_tracked", json!({"out": path, "overwrite": true})).refusal("invalid_argument");
    }
    assert_eq!(fs::read(&session.source).unwrap(), session.original);
    for (out, lands) in [(r"sent\a.docx".into(), "sent/a.docx"), (native.replace("contract", "b"), "b.docx")] {
        session.call("save_tracked", json!({"out": out})).ok();
        assert!(session.sandbox.path("documents").join(lands).is_file(), "{out}");
    }
}
