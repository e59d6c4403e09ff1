//! Whatever a plugin replaces can be got back.

mod quota;

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use bulkhead_tests::Run;
use serde_json::{Value, json};

use super::{Desk, assert_says, step};

impl Desk {
    fn last_copy(&self) -> String {
        self.sandbox.copies().pop().unwrap()["id"].as_str().unwrap().into()
    }

    fn undo(&self, id: &str) -> Run {
        self.sandbox.run(["undo", id])
    }

    /// Makes one call, and gives its id.
    fn steps(&self, steps: &[Value]) -> String {
        self.client.call("files", json!({"steps": steps})).ok();
        self.sandbox.last_record("call")["call"].as_str().unwrap().into()
    }

    fn kept_files(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.sandbox.home().join("undo/probe")).unwrap().map(|entry| entry.unwrap().path());
        files.filter(|file| file.extension().is_none()).collect()
    }
}

#[test]
#[cfg(unix)]
fn a_replaced_truncated_or_removed_file_comes_back_with_its_mode() {
    let desk = Desk::new("");
    for op in ["write", "truncate", "remove"] {
        desk.save("Café/b.txt", format!("before {op}"));
        desk.set_mode("Café/b.txt", 0o640);
        desk.file(op, "Café/b.txt", "damage").ok();
        let copy = desk.sandbox.copies().pop().unwrap();
        assert_eq!(
            [&copy["plugin"], &copy["tool"], &copy["path"]],
            [&json!("probe"), &json!("file"), &json!(desk.path("Café/b.txt"))]
        );
        assert_eq!(desk.sandbox.last_record("call")["targets"][0]["undo"], copy["id"]);
        assert_says(&desk.sandbox.run(["undo"]).ok(), &desk.last_copy());
        assert_says(&desk.undo(&desk.last_copy()).ok(), "Restored");
        assert_eq!((desk.text("Café/b.txt"), desk.mode("Café/b.txt")), (format!("before {op}"), 0o640));
    }
    assert_eq!(fs::read_dir(desk.path("Café")).unwrap().count(), 1);
    desk.undo("0123456789ab-1").fails_with("nothing is kept under");
}

#[test]
fn what_a_restore_replaces_is_kept_and_recorded() {
    let desk = Desk::new("");
    desk.file("write", "a.txt", "damage").ok();
    let id = desk.last_copy();
    desk.save("a.txt", "mended by hand");
    let printed = desk.undo(&id).ok();
    assert_eq!(desk.text("a.txt"), "the user's");
    let record = desk.sandbox.last_record("undo");
    assert_eq!([&record["outcome"], &record["details"][0]], [&json!("restored"), &json!(id)]);
    assert_says(&desk.undo(&id).ok(), "is as it was");
    desk.undo(printed.split_whitespace().last().unwrap()).ok();
    assert_eq!(desk.text("a.txt"), "mended by hand");
}

#[test]
#[cfg(unix)]
fn all_that_one_call_changed_is_put_back() {
    let desk = Desk::new("");
    for name in ["log.txt", "cut.txt", "run.sh", "old/gone.txt"] {
        desk.save(name, name);
    }
    desk.set_mode("old", 0o700);
    symlink("a.txt", desk.path("link")).unwrap();
    let call = desk.steps(&[
        step("write", "a.txt", "first"),
        step("write", "a.txt", "second"),
        step("append", "log.txt", " one"),
        step("append", "log.txt", " two"),
        step("append", "cut.txt", " more"),
        step("truncate", "cut.txt", ""),
        step("make_executable", "run.sh", ""),
        step("remove", "old/gone.txt", ""),
        step("remove", "old", ""),
        step("remove", "link", ""),
        step("create", "new/er/made.txt", "made"),
    ]);
    assert_says(&desk.undo(&call).ok(), "which the call had made");
    for name in ["log.txt", "cut.txt", "run.sh", "old/gone.txt"] {
        assert_eq!(desk.text(name), name);
    }
    assert_eq!((desk.text("a.txt").as_str(), desk.mode("run.sh") & 0o111, desk.mode("old")), ("the user's", 0, 0o700));
    assert_eq!(fs::read_link(desk.path("link")).unwrap(), Path::new("a.txt"));
    assert!(!desk.path("new").exists());
}

#[test]
fn an_append_costs_no_copy_and_is_cut_off_only_from_the_end() {
    let desk = Desk::new("");
    let calls = [" one", " two"].map(|text| desk.steps(&[step("append", "a.txt", text)]));
    assert_eq!((desk.sandbox.copies().len(), desk.kept_files().len()), (0, 0));
    desk.undo(&calls[0]).fails_with("undo the later calls first");
    calls.iter().rev().for_each(|call| _ = desk.undo(call).ok());
    assert_eq!(desk.text("a.txt"), "the user's");
}

#[test]
#[cfg(unix)]
fn restoring_follows_no_link() {
    let desk = Desk::new("");
    desk.save("sub/b.txt", "kept");
    desk.file("write", "sub/b.txt", "damage").ok();
    let (id, victim) = (desk.last_copy(), desk.sandbox.write("private/b.txt", "untouched"));

    fs::remove_file(desk.path("sub/b.txt")).unwrap();
    symlink(&victim, desk.path("sub/b.txt")).unwrap();
    desk.undo(&id).ok();
    assert!(!desk.path("sub/b.txt").is_symlink());

    fs::remove_dir_all(desk.path("sub")).unwrap();
    symlink(desk.sandbox.path("private"), desk.path("sub")).unwrap();
    desk.undo(&id).fails_with("has become a link");
    desk.sandbox.run(["undo", &id, "--to", "private/b.txt"]).fails_with("exists already");
    desk.sandbox.run(["undo", &id, "--to", "work/rescued.txt"]).ok();
    assert_eq!([desk.text("rescued.txt"), fs::read_to_string(victim).unwrap()], ["kept", "untouched"]);
}

#[test]
fn a_forgotten_copy_is_erased() {
    let desk = Desk::new("");
    for text in ["CONFIDENTIAL one", "CONFIDENTIAL two"] {
        desk.save("a.txt", text);
        desk.file("write", "a.txt", "blank").ok();
    }
    let id = desk.last_copy();
    desk.sandbox.run(["undo", "forget"]).fails_with("required");
    assert_says(&desk.sandbox.run(["undo", "forget", &id]).ok(), "Other copies of the same remain");
    desk.undo(&id).fails_with("its copy was erased");
    desk.sandbox.run(["undo", "forget", "--file", "work/a.txt"]).ok();
    assert_eq!(desk.sandbox.last_record("undo")["outcome"], "forgotten");
    let mut found = desk.sandbox.files_in(".bulkhead");
    // Windows lets nobody read the bytes that SQLite has locked.
    desk.client.kill();
    found.retain(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).contains("CONFIDENTIAL"));
    assert_eq!((found, desk.sandbox.copies().len()), (Vec::new(), 0));
}

#[test]
#[cfg(unix)]
fn copies_outlast_their_plugin_and_a_deleted_folder_starts_afresh() {
    let desk = Desk::new("");
    desk.file("write", "a.txt", "first").ok();
    fs::remove_dir_all(desk.sandbox.home().join("undo")).unwrap();
    desk.file("write", "a.txt", "second").ok();
    assert_says(&desk.sandbox.run(["plugin", "remove", "probe", "--purge"]).ok(), "undo forget --plugin probe");
    desk.undo(&desk.last_copy()).ok();
    assert_eq!(desk.text("a.txt"), "first");
}

#[test]
fn nothing_is_replaced_while_no_copy_can_be_kept() {
    let desk = Desk::new("");
    desk.sandbox.write(".bulkhead/undo", "in the way");
    assert_says(&desk.file("write", "a.txt", "damage").refused("failed"), "no copy of it can be kept");
    desk.file("append", "a.txt", "!").ok();
    assert_eq!(desk.text("a.txt"), "the user's!");
}

#[test]
#[cfg(unix)]
fn no_save_of_an_editor_is_lost_to_a_write_at_the_same_moment() {
    let desk = Desk::new("");
    let saves: Vec<_> = (0..150).map(|number| format!("save {number}")).collect();
    // Like the plugin's, each save takes the name in one step. What it displaces shows whether the last one survived.
    let displaced = std::thread::scope(|scope| {
        let editor = scope.spawn(|| {
            let save = |text: &String| {
                desk.save("staged", text);
                let (folder, exchange) = (rustix::fs::CWD, rustix::fs::RenameFlags::EXCHANGE);
                rustix::fs::renameat_with(folder, desk.path("staged"), folder, desk.path("a.txt"), exchange).unwrap();
                let displaced = desk.text("staged");
                fs::remove_file(desk.path("staged")).unwrap();
                std::thread::sleep(std::time::Duration::from_millis(5));
                displaced
            };
            saves.iter().map(save).collect::<Vec<_>>()
        });
        while !editor.is_finished() {
            desk.file("write", "a.txt", "the plugin's");
        }
        editor.join().unwrap()
    });
    let kept: Vec<_> = desk.kept_files().iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    for save in &saves {
        assert!(kept.contains(save) || displaced.contains(save) || desk.text("a.txt") == *save, "{save} is lost");
    }
}
