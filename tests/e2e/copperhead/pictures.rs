//! The pictures of a change.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_tests::Outcome;
use serde_json::json;

use super::script::{create, edit, finish, propose, set_r1};
use super::workbench::*;

on_both! {
    fn what_changed_is_pictured_before_and_after(cli) {
        let bench = Workbench::initialised(&cli);
        bench.model.play(set_r1("10k", "22k"));
        let tried = pictures(bench.call("copperhead_do", json!({"request": "Make R1 22k", "dry_run": true})));
        let first = pictures(bench.ask("Make R1 22k"));
        assert_eq!(subjects(&first), ["sheet load before", "sheet load after"]);
        assert!(first == tried && first[0].1 != first[1].1);
        bench.model.play(set_r1("22k", "10k"));
        let back = pictures(bench.ask("Make R1 10k again"));
        assert!(back[0].1 == first[1].1 && back[1].1 == first[0].1);

        let checks = || vec![("run_erc", json!({})), ("run_drc", json!({})), ("check_drift", json!({}))];
        bench.model.play(vec![propose(), vec![edit(BOARD, "(end 120 110)", "(end 130 110)")], checks(), finish("done", "Wider.")]);
        let board = ["board back before", "board back after", "board front before", "board front after"];
        assert_eq!(subjects(&pictures(bench.ask("Widen the board"))), board);

        bench.model.play(vec![propose(), vec![create("docs/NOTES.md", "Notes")], checks(), finish("done", "Noted.")]);
        assert!(pictures(bench.ask("Take notes")).is_empty());
        assert_eq!(bench.status(), "");
    }
}

#[test]
fn a_picture_that_cannot_be_drawn_does_not_cost_the_result() {
    let bench = Workbench::initialised(&Cli::stand_in());
    bench.replay("sch export", "", "Failed to load schematic", 3);
    bench.model.play(set_r1("10k", "22k"));
    assert_says(summary(&bench.ask("Make R1 22k").ok()), &["committed: ", "could not be pictured", "Failed to load"]);
}

/// Asserts that each is in the result and in its file.
fn pictures(outcome: Outcome) -> Vec<(String, Vec<u8>)> {
    let (images, result) = (outcome.content[1..].to_vec(), outcome.ok());
    let listed = result["data"]["pictures"].as_array().cloned().unwrap_or_default();
    assert!(listed.len() == images.len() && result["data"]["exitPath"] == "done", "{result:#}");
    let pictures = listed.iter().zip(images).map(|(picture, image)| {
        let png = BASE64_STANDARD.decode(image["data"].as_str().unwrap()).unwrap();
        assert!(image["mimeType"] == "image/png" && png.starts_with(b"\x89PNG"));
        assert!(fs::read(picture["file"].as_str().unwrap()).unwrap() == png);
        (format!("{} {}", picture["of"].as_str().unwrap(), picture["when"].as_str().unwrap()), png)
    });
    pictures.collect()
}

fn subjects(pictures: &[(String, Vec<u8>)]) -> Vec<&str> {
    pictures.iter().map(|(subject, _)| subject.as_str()).collect()
}
