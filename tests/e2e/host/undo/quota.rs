//! What makes room for a copy, and what never does.

use std::fs;

use super::{Desk, assert_says};

const THIRD: usize = 300 << 10;

fn desk() -> Desk {
    Desk::new("limits.undo_mb = 1")
}

impl Desk {
    fn ruin(&self, name: &str) -> bulkhead_tests::Outcome {
        self.save(name, "u".repeat(THIRD));
        self.file("write", name, "damage")
    }

    fn let_days_pass(&self, days: i64) {
        let index = rusqlite::Connection::open(self.sandbox.home().join("undo/probe/index.db")).unwrap();
        index.execute("UPDATE changes SET time = time - ?", [days * 86_400_000_000]).unwrap();
    }

    fn copied(&self) -> Vec<String> {
        let name = |path: &str| path.rsplit('/').next().unwrap().to_owned();
        self.sandbox.copies().iter().map(|copy| name(copy["path"].as_str().unwrap())).collect()
    }
}

#[test]
fn a_plugin_cannot_push_its_damage_out_within_a_week() {
    let desk = desk();
    for name in ["1", "2", "3"] {
        desk.ruin(name).ok();
    }
    desk.let_days_pass(6);
    assert_says(&desk.ruin("4").refused("limit_exceeded"), "bulkhead grant probe limits.undo_mb=2");
    assert_eq!(desk.sandbox.last_record("refusal")["targets"][0]["path"], desk.path("4").to_str().unwrap());
    for op in ["truncate", "remove"] {
        desk.file(op, "4", "").refused("limit_exceeded");
    }
    assert_eq!((desk.text("4").len(), desk.copied()), (THIRD, ["1", "2", "3"].map(String::from).into()));

    desk.let_days_pass(2);
    desk.ruin("4").ok();
    assert_eq!((desk.copied(), desk.kept_files().len()), (["2", "3", "4"].map(String::from).into(), 3));
}

#[test]
fn saving_often_blocks_nobody_and_pushes_out_only_the_plugins_own() {
    let desk = desk();
    desk.ruin("user").ok();
    desk.let_days_pass(20);
    for round in 0..10 {
        desk.file("write", "own", &round.to_string().repeat(THIRD)).ok();
        desk.file("append", "own", "and more").ok();
    }
    assert_eq!(desk.copied(), ["user", "own", "own"]);
    for _ in 0..2 {
        desk.file("write", "own", &"x".repeat(4 * THIRD)).ok();
    }
    desk.ruin("second").ok();
    desk.ruin("third").ok();
    assert_eq!(desk.copied(), ["user", "second", "third"]);
}

#[test]
fn a_file_is_the_users_again_once_they_have_touched_it() {
    let desk = Desk::new("");
    let is_own = |name: &str| {
        desk.file("write", name, "next").ok();
        desk.sandbox.copies().pop().unwrap()["own"] == true
    };
    desk.file("write", "a.txt", "the user's").ok();
    assert!(!is_own("a.txt"), "writing it back as it is makes no file the plugin's");
    assert!(is_own("a.txt"));

    let modified = desk.path("a.txt").metadata().unwrap().modified().unwrap();
    desk.save("a.txt", "edit");
    fs::File::open(desk.path("a.txt")).unwrap().set_modified(modified).unwrap();
    assert!(!is_own("a.txt"));

    desk.save("b.txt", "the user's");
    desk.file("append", "b.txt", "more").ok();
    assert!(!is_own("b.txt"));
}

#[test]
fn copies_go_after_thirty_days_as_does_what_a_killed_server_left() {
    let desk = desk();
    desk.ruin("1").ok();
    desk.let_days_pass(29);
    assert_eq!(desk.copied(), ["1"]);
    desk.let_days_pass(2);
    desk.sandbox.write(".bulkhead/undo/probe/0123456789ab-1", "half a copy");
    desk.sandbox.serve(&[]).wait_until(|_| desk.kept_files().is_empty());
}
