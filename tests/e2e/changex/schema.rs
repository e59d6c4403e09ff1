//! Seeded random work on the corpus, judged by Microsoft's Open XML SDK.

use std::collections::BTreeSet;
use std::fs;

use bulkhead_tests::docx::{Docx, formatted, paragraph, unzip, zip};
use bulkhead_tests::{Run, program};
use fastrand::Rng;
use serde_json::{Value, json};

use super::corpus::for_each_file;
use super::random::{reading, work};
use super::session::*;

const SEEDS: u64 = 2;
const STEPS: usize = 40;

/// Without their places, which edits shift.
pub fn errors(session: &Session, file: &[u8]) -> BTreeSet<String> {
    let path = session.sandbox.write("judged.docx", file);
    let run = Run::of(session.sandbox.program(program("ooxml-validator")).arg(path));
    let report: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("no report: {}", run.stderr));
    let said = report["errors"].as_array().unwrap().iter().map(|error| string(&error["description"]));
    // It looks for a comment's anchor in the body only.
    said.filter(|error| !error.contains("w:commentRange") || !error.contains("does not exist")).collect()
}

#[test]
#[ignore = "slow group schema: needs BULKHEAD_TEST_DATA and ooxml-validator"]
fn random_edits_add_no_error_to_any_file() {
    let mut made = 0;
    for_each_file(|name, source| {
        let known = errors(&source, &source.original);
        for seed in 0..SEEDS {
            let (mut rng, mut session) = (Rng::with_seed(seed), Session::open(&source.original));
            // The second round is the same author's, or another's.
            for _ in 0..2 {
                made += work(&session, &mut rng, STEPS);
                let (text, redline) = (reading(&session), session.save());
                for file in [&redline, &session.save_clean()] {
                    let new: Vec<_> = errors(&session, file).difference(&known).cloned().collect();
                    assert!(new.is_empty(), "{name}, seed {seed}: {new:#?}");
                }
                session.crash();
                assert!(reading(&session) == text, "{name}, seed {seed}, after a restart");

                // The same content in other bytes must take every edit.
                let mut entries = unzip(&session.original);
                entries.rotate_left(1);
                fs::write(&session.source, zip(&entries)).unwrap();
                let news = session.call("get_outline", json!({})).ok()["source_changed"].clone();
                assert_eq!(news["left_behind"], json!([]), "{name}, seed {seed}");
                assert!(reading(&session) == text, "{name}, seed {seed}, after carrying over");

                session = Session::unopened(&redline);
                session.open_with(json!({"author": if seed == 0 { AUTHOR } else { "The other side" }}));
            }
        }
    });
    println!("{made} random steps were made");
    assert!(made > 2 * 26 * STEPS, "most steps were refused");
}

#[test]
#[ignore = "slow group schema: needs BULKHEAD_TEST_DATA and ooxml-validator"]
fn the_validator_finds_properties_out_of_order() {
    let file = |properties| Docx::new(paragraph(&[&formatted(properties, "Text")])).bytes();
    let session = Session::of(&[FOX]);
    assert!(errors(&session, &file("<w:b/><w:rFonts/>")).len() > errors(&session, &file("<w:rFonts/><w:b/>")).len());
}
