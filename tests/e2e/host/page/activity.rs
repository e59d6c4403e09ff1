//! Looking back, and getting a file back.

use std::fs;

use bulkhead_tests::page::Ui;
use serde_json::json;

use super::{Desk, Request, assert_says, attribute, enrol, get, post, sign, signed, words};
use crate::host::{agreeable_server, send};

fn activity(ui: &Ui, query: &str) -> String {
    let html = get(&format!("{}activity?{query}", ui.url));
    words(html.split_once("</form>").unwrap().1)
}

/// Where the last button for such a view leads.
fn follow(ui: &Ui, from: &str, view: &str) -> String {
    let html = get(&format!("{}{from}", ui.url));
    let (_, rest) = html.rsplit_once(&format!("class=\"button\" href=\"{view}?")).unwrap_or_else(|| panic!("{html}"));
    format!("{view}?{}", rest.split('"').next().unwrap().replace("&amp;", "&"))
}

#[test]
fn it_shows_each_kind_and_filters_by_kind_day_plugin_and_file() {
    let backend = agreeable_server();
    let desk = Desk::new(&format!("endpoints.api = {:?}", backend.origin()));
    let ui = Ui::open(&desk.sandbox);
    (0..3).for_each(|_| _ = desk.file("read", "a.txt", "").ok());
    desk.file("write", "Größe &lt.txt", "made").ok();
    desk.file("read", "../secret.txt", "").refused("not_granted");
    send(&desk.client, "POST", "/items/1").ok();

    let rows = ["Read a.txt", "Changed Größe &amp;lt.txt", "Refused secret.txt", "Sent a change POST api.write"];
    let shown = |query: &str| rows.map(|row| activity(&ui, query).contains(row));
    assert_eq!(shown(""), [true; 4], "{}", activity(&ui, ""));
    assert_says(&activity(&ui, "kind=read"), "file 3 times");
    for (query, wanted) in [
        ("kind=read&plugin=&day=&file=", [true, false, false, false]),
        ("kind=changed", [false, true, false, true]),
        ("kind=refused", [false, false, true, false]),
        ("kind=sent&plugin=probe", [false, false, false, true]),
        ("file=+gr%C3%B6%C3%9Fe+%26LT", [false, true, false, false]),
        ("plugin=changex", [false; 4]),
    ] {
        assert_eq!(shown(query), wanted, "{query}");
    }
    let time: jiff::Timestamp = desk.sandbox.last_record("call")["time"].as_str().unwrap().parse().unwrap();
    let day = time.to_zoned_datetime(jiff::tz::TimeZone::system()).date();
    assert!(shown(&format!("day={day}"))[3]);
    assert_says(&activity(&ui, &format!("day={}", day.tomorrow().unwrap())), "Nothing matches");
    Request::new("GET", &format!("{}activity?day=soon", ui.url)).send().refused(400, "has the form 2026-01-31");
}

#[test]
fn its_pages_list_every_change_once_and_none_as_unknown() {
    let desk = Desk::new("");
    (0..230).for_each(|number| _ = desk.file("write", &format!("file-{number}.txt"), "").ok());
    let ui = Ui::open(&desk.sandbox);
    let earlier = follow(&ui, "activity", "activity");
    let both = activity(&ui, "") + &activity(&ui, earlier.split_once('?').unwrap().1);
    assert_eq!(Vec::from_iter((0..230).map(|number| both.matches(&format!(" file-{number}.txt ")).count())), [1; 230]);
    assert!(!both.contains("unknown"), "{both}");
}

#[test]
fn a_change_that_never_ended_and_an_altered_record_are_named() {
    let desk = Desk::new("");
    desk.file("write", "a.txt", "new").ok();
    let (ui, log) = (Ui::open(&desk.sandbox), desk.sandbox.home().join("audit/000000000001.jsonl"));
    fs::write(&log, fs::read_to_string(&log).unwrap().replace(r#""event":"call""#, r#""event":"fall""#)).unwrap();
    let shown = activity(&ui, "");
    assert_says(&shown, "Outcome unknown a.txt");
    assert_says(&shown, "The log is not intact");
}

#[test]
fn undo_needs_the_passkey_and_replaces_only_the_file_that_was_shown() {
    let desk = Desk::new("");
    let (passkey, ui) = (enrol(&desk.sandbox), Ui::open(&desk.sandbox));
    desk.file("write", "a.txt", "the plugin's").ok();
    let view = follow(&ui, "activity", "undo");
    let deed = || attribute(&get(&format!("{}{view}", ui.url)), "data-deed");
    sign(&ui.url, &deed(), &passkey.impostor()).expect(400);

    let stale = signed(&ui.url, &deed(), &passkey, |_| ());
    desk.save("a.txt", "saved meanwhile");
    post(&ui.url, "sign", &stale).send().refused(400, "has changed since this page was shown");
    assert_eq!(desk.text("a.txt"), "saved meanwhile");

    assert_says(&sign(&ui.url, &deed(), &passkey).ok(), "Restored");
    assert_eq!(desk.text("a.txt"), "the user's");
    assert_eq!(desk.sandbox.last_record("undo")["approver"], "passkey");
    assert_says(&activity(&ui, ""), "Restored a.txt");
    desk.sandbox.run(["undo", desk.sandbox.copies()[1]["id"].as_str().unwrap()]).ok();
    assert_eq!(desk.text("a.txt"), "saved meanwhile");

    desk.sandbox.run(["undo", "forget", "--plugin", "probe"]).ok();
    assert!(!activity(&ui, "").contains("Undo…"));
    Request::new("GET", &format!("{}{view}", ui.url)).send().refused(400, "no longer kept");
    post(&ui.url, "draft", &json!({"grant": "probe"})).send().refused(400, "damaged");
}
