use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink;

use bulkhead_tests::docx::{Docx, plain, unzip};
use serde_json::json;

use super::oracle::Package;
use super::session::*;

#[test]
fn makes_folders_and_replaces_an_earlier_result() {
    let session = Session::of(&[FOX]);
    let out = session.sandbox.path("documents/out/round 1/Redline.DOCX");
    let save = || session.call("save_tracked", json!({"out": "~/documents/out/round 1/Redline.DOCX"})).ok();
    assert_eq!(save()["ops"], 0);
    assert_eq!(unzip(&fs::read(&out).unwrap()), unzip(&session.original));

    // A reader of the earlier file keeps all of it, which writing in place would not allow.
    let (earlier, link) = (fs::read(&out).unwrap(), session.sandbox.path("earlier.docx"));
    fs::hard_link(&out, &link).unwrap();
    session.delete(FIRST, "lazy ").ok();
    session.reject(&session.delete(FIRST, "quick ").ok()).ok();
    let saved = save();
    let fields = json!(["tracked_path", "changex_path", "ops", "verified"].map(|key| &saved[key]));
    assert_eq!(fields, json!([out, session.journal_path(), 1, true]));
    assert_eq!(Package::read(&fs::read(&out).unwrap()).redlines(AUTHOR), [FOX.replace("lazy ", "[-lazy -]")]);
    assert_eq!(fs::read(link).unwrap(), earlier);
    assert_eq!(fs::read_dir(out.parent().unwrap()).unwrap().count(), 1);
}

#[test]
#[cfg(unix)]
fn never_writes_over_the_source_or_the_journal() {
    let session = Session::of(&[FOX]);
    session.delete(FIRST, "lazy ").ok();
    symlink("contract.docx", session.sandbox.path("documents/alias.docx")).unwrap();
    for name in ["contract.docx", "./contract.docx", "alias.docx", "contract.changex", "redline.pdf", "redline"] {
        let out = session.sandbox.path("documents").join(name);
        session.call("save_tracked", json!({"out": out})).refusal("invalid_argument");
    }
    assert_eq!(session.redlines(), [FOX.replace("lazy ", "[-lazy -]")]);
}

#[test]
fn leaves_other_parts_and_paragraphs_byte_for_byte() {
    let odd = "<w:p\n  w:rsidR='00AB' ><!-- note --><w:r><w:t>&#65;&apos;<![CDATA[<]]></w:t></w:r></w:p >";
    let session = Session::open(&Docx::new(plain(FOX) + odd).footer(odd).bytes());
    assert_eq!(session.text(SECOND), "A'<");
    session.delete(FIRST, "lazy ").ok();
    assert_eq!(session.save_intact().needless_rewrite(&Package::read(&session.original), AUTHOR), None);
    assert!(session.save() == session.save(), "two saves differ");
}
