//! What did it read and change yesterday, and can I have it back?

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::super::{Desk, assert_says, step};

#[test]
fn records_are_chosen_by_file_and_by_time() {
    let desk = Desk::new("");
    desk.save("sub/b.txt", "other");
    for path in ["a.txt", "sub/b.txt", "a.txt"] {
        desk.file("read", path, "").ok();
    }
    let count = |filter: &[&str]| desk.sandbox.records(&[filter, &["--event", "call"]].concat()).len();
    assert_eq!(["work/a.txt", "~/work/sub/", "work", "work/a"].map(|path| count(&["--file", path])), [2, 1, 3, 0]);
    let second = desk.sandbox.records(&["--file", "work/sub"])[0]["time"].as_str().unwrap().to_owned();
    assert_eq!([count(&["--until", &second]), count(&["--since", &second])], [1, 2]);
    assert_eq!([count(&["--until", "yesterday"]), count(&["--since", "yesterday"])], [0, 3]);
    desk.sandbox.run(["audit", "--until", "soon"]).fails_with("give a date");
}

#[test]
fn following_shows_each_new_record_once_and_ends_with_its_reader() {
    let desk = Desk::new("");
    desk.file("read", "a.txt", "").ok();
    let mut follower = desk
        .sandbox
        .command(["audit", "--follow", "--json", "--event", "call"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()["name"].take();
    assert_eq!(next(), "file");
    for tool in ["count", "context"] {
        desk.client.call(tool, json!({})).ok();
        assert_eq!(next(), tool);
    }
    drop(lines);
    desk.file("read", "a.txt", "").ok();
    assert!(follower.wait().unwrap().success());
}

#[test]
fn the_last_records_are_read_from_the_end() {
    let desk = Desk::new("");
    for _ in 0..3 {
        desk.file("read", "a.txt", "").ok();
    }
    let segment = super::segments(&desk.sandbox).remove(0);
    std::fs::write(&segment, std::fs::read_to_string(&segment).unwrap().replacen("serve", "SERVE", 1)).unwrap();
    assert_eq!(desk.sandbox.records(&["--last", "3"]).len(), 3);
    desk.sandbox.run(["audit"]).fails_with("was altered");
}

#[test]
fn the_summary_fits_a_screen_and_leads_to_the_copy() {
    let Desk { client, sandbox } = Desk::new("");
    for number in 0..60 {
        sandbox.write(&format!("work/{number}.txt"), "text");
        client.call("file", step("read", &format!("{number}.txt"), "")).ok();
    }
    for text in ["first", "second"] {
        client.call("file", step("write", "a.txt", text)).ok();
    }
    client.call("file", step("read", "../secret.txt", "")).error();
    let _killed = client.begin("files", json!({"steps": [step("remove", "7.txt", ""), step("stall", "", "")]}));
    client.wait_until(|client| !client.progress().is_empty());
    client.kill();

    let (shown, first) = (sandbox.run(["audit", "summary"]).ok(), sandbox.copies()[0]["id"].clone());
    assert!(shown.lines().map(|line| line.len().div_ceil(80)).sum::<usize>() < 24, "{shown}");
    let changed = format!("a.txt, 2 times, undo {}", first.as_str().unwrap());
    for words in
        ["63 calls", &changed, "Read: 60, of which the first", "secret.txt", "outcome unknown: 1", "7.txt, undo"]
    {
        assert_says(&shown, words);
    }
    let all = sandbox.run(["audit", "summary", "--json", "--since", "1h", "--plugin", "probe"]).json();
    assert_eq!((all["read"].as_array().unwrap().len(), &all["changed"][0]["undo"]), (60, &first));
    assert_eq!(sandbox.run(["audit", "summary", "--json", "--until", "1h"]).json()["changed"], json!([]));
}
