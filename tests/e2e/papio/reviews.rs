//! What an approver reads, and what their proof is good for.

use bulkhead_tests::chromium::Chromium;
use bulkhead_tests::page::Ui;
use bulkhead_tests::papio::Answer;
use serde_json::json;

use super::daemon::DIGEST;
use super::{DATA, Papio, assert_says, reference, text};
use crate::host::page::browser::{OUTCOME, check_looks, enrol};

const CITATION: &str = "Sleep Spindles, Ada Example and others, 2024, doi:10.1/a";

/// Gives the job of one paper.
fn with_a_paper() -> (Papio, String) {
    let papio = Papio::start();
    papio.sandbox.init_approver();
    let work = json!({"doi": "10.1/a", "title": "Sleep Spindles", "authors": ["Ada Example", "B"], "year": 2024});
    let batch =
        papio.client.call("papio_acquire_batch", json!({"works": [work], "collection": "Thèse", "auto_import": false}));
    let job = text(&batch.ok()["submitted"][0]["job_id"]).into();
    (papio, job)
}

#[test]
fn a_plan_is_reviewed_by_its_paper_and_collection_and_applied_once() {
    for surface in ["facade", "mirror"] {
        let (papio, job) = with_a_paper();
        papio.run("zotio plan", json!({}), &job).ok();
        papio.sandbox.run(["grant", "papio", &format!("settings.surface={surface}")]).ok();
        let client = papio.sandbox.serve(&[]);
        let apply = || match surface {
            "mirror" => client.call("papio_zotio_apply", json!({"confirm-sha256": DIGEST, "args": "zplan_1"})),
            _ => super::run(&client, "zotio apply", json!({"confirm-sha256": DIGEST}), "zplan_1"),
        };
        let review = papio.sandbox.approve(&reference(apply()));
        [CITATION, "Collection: Thèse", "a new item"].iter().for_each(|words| assert_says(&review, words));
        apply().ok();
        reference(apply());
        let applied: Vec<_> = papio.daemon.take_lines().into_iter().filter(|line| line.contains("apply")).collect();
        assert_eq!(applied, [format!("zotio|apply|--json|--confirm-sha256={DIGEST}|--|zplan_1")]);
    }
}

#[test]
fn a_proof_does_not_outlast_a_change_to_the_plan_or_to_its_item() {
    let (papio, job) = with_a_paper();
    papio.run("zotio plan", json!({}), &job).ok();
    let apply = || papio.run("zotio apply", json!({"confirm-sha256": DIGEST}), "zplan_1");
    for file in ["plans/zplan_1.json", "item.json"].map(|name| papio.sandbox.path(DATA).join("zotio").join(name)) {
        papio.sandbox.approve(&reference(apply()));
        let changed = std::fs::read_to_string(&file).unwrap().replacen('{', "{ ", 1);
        std::fs::write(file, changed).unwrap();
        assert_says(&apply().refused("policy_denied"), "has changed since it was approved");
    }
}

#[test]
fn a_plan_that_papio_would_refuse_is_not_put_to_a_person() {
    let (papio, job) = with_a_paper();
    papio.run("zotio plan", json!({}), &job).ok();
    let apply = |digest: &str, plan: &str| papio.run("zotio apply", json!({"confirm-sha256": digest}), plan);
    assert_eq!(apply("0000", "zplan_1").error()["error"]["error_class"], "plan_confirmation_mismatch");
    for plan in ["zplan_2", "../item"] {
        assert_says(&apply(DIGEST, plan).refused("not_found"), "there is no plan");
    }
}

#[test]
fn other_reviews_name_their_papers_and_watches_too() {
    let (papio, job) = with_a_paper();
    let watch = json!({"id": 7, "label": "Weekly sleep", "kind": "discovery", "mode": "acquire", "query": "spindles"});
    papio.daemon.script("watch list", Answer::json(json!({"watches": [watch]})));
    for (name, flags, args, words) in [
        ("jobs cancel", json!({}), job.as_str(), &[CITATION][..]),
        ("watch remove", json!({}), "7", &["Weekly sleep"]),
        (
            "watch add",
            json!({"collection": "Inbox"}),
            "spindles",
            &["cadence: daily", "limit-per-run: 10", "collection: Inbox"],
        ),
        ("zotio import-backfill", json!({"apply": true}), "", &["Import 1 paper(s)", "Sleep Spindles", "Thèse"]),
    ] {
        let review = papio.sandbox.approve_with(&reference(papio.run(name, flags, args)), &["--full"]);
        words.iter().for_each(|words| assert_says(&review, words));
    }
    papio.run("watch add", json!({"collection": "Inbox"}), "spindles").ok();
    papio.acquire(&["10.1/b"]);
    papio.run("zotio import-backfill", json!({"apply": true}), "").refused("policy_denied");
}

#[test]
#[ignore = "slow group browser: needs Chromium"]
fn under_a_policy_a_list_of_papers_is_approved_in_the_browser() {
    let (mut papio, browser) = (Papio::start(), Chromium::start());
    enrol(&browser, &papio.sandbox, || ());
    std::fs::copy(super::stand_in(), papio.sandbox.folder("bin").join("papio")).unwrap();
    papio.sandbox.run(["grant", "papio", "programs.papio=~/bin/papio"]).ok();
    papio
        .sandbox
        .govern(&format!("[plugins.papio]\nprograms.papio = '~/bin'\ndirs.data = '~/{DATA}'\npaths.'*' = '~'"));
    papio.client = papio.sandbox.serve(&[]);
    let works = [
        ("10.1038/171737a0", "Molecular Structure of Nucleic Acids", ["J. D. Watson", "F. H. C. Crick"], 1953),
        ("10.2307/1914185", "Prospect Theory: An Analysis of Decision under Risk", ["D. Kahneman", "A. Tversky"], 1979),
        ("10.1109/TIT.1976.1055638", "New Directions in Cryptography", ["W. Diffie", "M. Hellman"], 1976),
    ];
    let works =
        works.map(|(doi, title, authors, year)| json!({"doi": doi, "title": title, "authors": authors, "year": year}));
    papio
        .client
        .call("papio_acquire_batch", json!({"works": works, "collection": "Classics", "auto_import": false}))
        .ok();

    let (import, ui) = (|| papio.run("zotio import-backfill", json!({"apply": true}), ""), Ui::open(&papio.sandbox));
    import().refused("policy_denied");
    browser.open(&ui.url);
    assert_says(&browser.text("tbody"), "New Directions in Cryptography");
    check_looks(&browser, "papers");
    browser.click("Approve with passkey");
    assert_says(&browser.wait_for(OUTCOME), "Approved");
    import().ok();
}
