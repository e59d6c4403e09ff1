//! Random edits of every kind must leave a redline that holds, and a comparison must find them again.

use std::collections::BTreeMap;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bulkhead_tests::path_from;
use fastrand::Rng;
use serde_json::json;

use super::contract::contract;
use super::corpus::for_each_file;
use super::oracle::{Branch, EVERYONE, Package, Verdict};
use super::random::{reading, work};
use super::schema::errors;
use super::session::*;

/// Returns the redlines of the comparison, forwards and backwards, and the clean copy.
fn edit_and_compare(session: &Session, seed: u64, steps: usize) -> [Vec<u8>; 3] {
    println!("seed {seed}");
    assert!(work(session, &mut Rng::with_seed(seed), steps) > 0);
    let (source, clean) = (&session.original, session.save_clean());
    let [forwards, backwards] = [[source, &clean], [&clean, source]].map(|[original, revised]| {
        let redline = session.compare(original, revised).file;
        session.assert_resolves(&redline, [original, revised]);
        redline
    });
    [forwards, backwards, clean]
}

#[test]
fn edits_of_a_contract_can_be_rejected_accepted_and_found_by_comparing() {
    for seed in 0..12 {
        let mut session = Session::open(&contract());
        let [.., clean] = edit_and_compare(&session, seed, 25).map(|it| Package::read(&it));
        let (redline, source, text) =
            (Package::read(&session.save()), Package::read(&session.original), reading(&session));
        assert_eq!(redline.new_fault(&[&source]), None);
        for (verdict, expected) in [(Verdict::Reject, &source), (Verdict::Accept, &clean)] {
            assert_eq!(redline.departure(verdict, expected), None);
        }
        let body = |text: &str| text.split("Hosting Agreement, page").next().unwrap().to_owned();
        let accepted = redline.resolved(EVERYONE, Verdict::Accept).texts(Branch::Choice).concat();
        if accepted.contains("Hosting Agreement, page") {
            assert_eq!(body(&accepted), body(&text));
        }
        session.crash();
        assert_eq!(reading(&session), text, "after a restart");
        assert_eq!(session.call("get_changes", json!({})).ok()["verified"], true);
    }
}

#[test]
#[ignore = "slow group schema: needs BULKHEAD_TEST_DATA and ooxml-validator"]
fn edits_of_real_files_are_found_by_comparing() {
    for_each_file(|_, session| {
        let files = edit_and_compare(&session, 7, 25);
        let mut new = &errors(&session, &files[0]) | &errors(&session, &files[1]);
        for source in [&session.original, &files[2]] {
            new = if new.is_empty() { new } else { &new - &errors(&session, source) };
        }
        assert_eq!(new, [].into());
    });
}

/// A shape that is brought over gets a number after its id, also where its source has that id twice.
fn with_source_id(error: &str) -> String {
    const END: &str = "' duplicates with others.";
    match error.strip_suffix(END).and_then(|it| it.rsplit_once('_')) {
        Some((start, number)) if number.len() > 6 && number.parse::<u64>().is_ok() => format!("{start}{END}"),
        _ => error.into(),
    }
}

/// Each two files whose names start with the same number, in both directions.
#[test]
#[ignore = "slow group pairs: needs BULKHEAD_TEST_PAIRS and ooxml-validator"]
fn the_public_pairs_hold() {
    let (session, mut families) = (Session::unopened(&contract()), BTreeMap::<_, Vec<_>>::new());
    for entry in fs::read_dir(path_from("BULKHEAD_TEST_PAIRS")).unwrap().flatten() {
        let (name, bytes) = (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap());
        families.entry(name[..5].to_owned()).or_default().push((errors(&session, &bytes), name, bytes));
    }
    let (mut count, mut failed) = (0, Vec::new());
    for family in families.values() {
        for (one, other) in
            family.iter().flat_map(|one| family.iter().map(move |other| (one, other))).filter(|(a, b)| a.1 != b.1)
        {
            let check = || {
                let redline = session.compare(&one.2, &other.2).file;
                session.assert_resolves(&redline, [&one.2, &other.2]);
                let found: std::collections::BTreeSet<_> =
                    errors(&session, &redline).iter().map(|it| with_source_id(it)).collect();
                assert_eq!(&found - &(&one.0 | &other.0), [].into());
            };
            println!("{} and {}", one.1, other.1);
            failed.extend(catch_unwind(AssertUnwindSafe(check)).err().map(|_| (&one.1, &other.1)));
            count += 1;
        }
    }
    println!("{count} comparisons");
    assert!(failed.is_empty() && count > 200, "failed on {failed:#?}");
}
