//! What holds for every tool that writes. Above all, a committed write is never reported as a failure.

use bulkhead_tests::parampilot::samples::{bundle, domain, rows, strategy};
use bulkhead_tests::parampilot::{Fault, Reply};
use serde_json::{Value, json};

use super::catalog::single_writes;
use super::lab::*;
use super::results::assert_within_budget;

/// Prepares a campaign on which `tool` can succeed, and returns its arguments.
pub fn arguments(lab: &Lab, tool: &str) -> Value {
    let backend = &lab.backend;
    let on_draft = |more| lab.revised(&backend.configured(), more);
    let on_model = |more| lab.keyed(&backend.trained(), more);
    let link = || json!({"source_campaign_id": backend.draft(), "input_mappings": {"x": "x"}});
    let grant = json!({"username": "ada", "access_level": "modify"});
    match tool {
        "campaign_create" => json!({"logical_key": lab.key(), "request": {"name": "New"}}),
        "campaign_create_configured" => json!({"logical_key": lab.key(), "request": bundle()}),
        "campaign_start" | "campaign_archive" => on_draft(json!({})),
        "campaign_unlock" => lab.revised(&backend.started(), json!({})),
        "campaign_domain_replace" => on_draft(json!({"domain": domain(1.5, 2.5)})),
        "campaign_strategy_replace" => on_draft(json!({"strategy": strategy(2)})),
        "campaign_additional_fields_replace" => on_draft(json!({"additional_fields": {"fields": []}})),
        "campaign_settings_update" => on_draft(json!({"settings": {"name": "Renamed"}})),
        "campaign_effects_replace" => on_draft(json!({"effects": []})),
        "campaign_transfer_link_create" => on_draft(json!({"request": link()})),
        "campaign_transfer_link_delete" => {
            let campaign = backend.configured();
            let linked = backend.perform("createCampaignTransferLink", &[&campaign], link()).json();
            lab.revised(&campaign, json!({"link_id": linked["transfer_links"][0]["id"]}))
        }
        "campaign_access_upsert" => on_draft(json!({"grant": grant, "expected_revision": "\"grants-v0\""})),
        "campaign_access_delete" => {
            let campaign = backend.draft();
            let granted = backend.perform("upsertCampaignAccessGrant", &[&campaign], grant);
            lab.keyed(&campaign, json!({"grant_id": granted.id(), "expected_revision": granted.header("ETag")}))
        }
        "experiment_patch" | "experiment_delete" => {
            let campaign = backend.started();
            let experiment = backend.ids("listExperiments", &campaign).remove(0);
            let revision = backend.revision("getExperiment", &[&campaign, &experiment]);
            let more = if tool == "experiment_patch" { json!({"patch": {"status": "invalid"}}) } else { json!({}) };
            lab.keyed(&campaign, merged(more, json!({"experiment_id": experiment, "expected_revision": revision})))
        }
        "experiments_batch_upsert" => on_model(json!({"items": rows(3..5)})),
        "model_train" => on_model(json!({})),
        "model_ask" => on_model(json!({"n": 1})),
        "model_predict" => on_model(json!({"rows": [{"x": 1}]})),
        "model_job_cancel" => {
            let campaign = backend.started();
            lab.keyed(&campaign, json!({"job_id": backend.submit("createTrainingJob", &campaign, json!({}))}))
        }
        other => unreachable!("{other}"),
    }
}

fn every_write_succeeds_despite(fault: Fault, check: impl Fn(&Step)) {
    let lab = Lab::new();
    for tool in single_writes() {
        let arguments = arguments(&lab, tool.name);
        lab.backend.inject(tool.operation, [fault.clone()]);
        check(&lab.succeed(tool.name, arguments));
    }
}

#[test]
fn a_write_whose_reply_is_lost_is_replayed_under_its_key() {
    every_write_succeeds_despite(Fault::LoseReply, |step| assert_eq!(step.meta()["replayed"], true, "{step:?}"));
}

#[test]
fn a_write_that_a_proxy_reports_as_failed_is_replayed_under_its_key() {
    let fault = Fault::Alter(|reply| *reply = Reply::bare(502, "Bad Gateway").with_header("Retry-After", "0"));
    every_write_succeeds_despite(fault, |step| assert_eq!(step.meta()["replayed"], true, "{step:?}"));
}

#[test]
fn a_write_whose_reply_has_no_etag_succeeds() {
    let fault = Fault::Alter(|reply| reply.remove_header("ETag"));
    every_write_succeeds_despite(fault, |step| assert_eq!(step.meta().get("revision"), None));
}

#[test]
fn only_the_apis_own_answer_confirms_a_write() {
    let lab = Lab::new();
    let impostors = [
        Fault::Refuse(Reply::bare(200, "<html>Sign in</html>")),
        Fault::Refuse(Reply::bare(200, "")),
        Fault::Refuse(Reply::error(200, "state_conflict", "No.")),
        Fault::Refuse(Reply::ok(json!({"id": "7", "kind": "Status", "status": "Failure"}))),
        Fault::Refuse(Reply::bare(303, "").with_header("Location", "/login")),
        Fault::Alter(|reply| *reply = Reply::bare(201, "{\"id\":")),
    ];
    for (index, tool) in single_writes().enumerate() {
        // Every tool meets the sign-in page, and the others take turns.
        for fault in [&impostors[0], &impostors[1 + index % 5]] {
            let arguments = arguments(&lab, tool.name);
            lab.backend.inject(tool.operation, [fault.clone()]);
            let step = lab.call(tool.name, arguments.clone());
            assert_holds(step.result(), &json!({"error": {"context": {"outcome": "unknown"}}}));
            let settled = lab.succeed(tool.name, arguments);
            assert_eq!(settled.meta()["replayed"], matches!(fault, Fault::Alter(_)), "{}", tool.name);
        }
    }
}

#[test]
fn a_stale_revision_is_refused_by_every_write_that_takes_one() {
    let lab = Lab::new();
    let mut refused = 0;
    for tool in single_writes() {
        let mut arguments = arguments(&lab, tool.name);
        let Some(revision) = arguments.get_mut("expected_revision") else { continue };
        let current = std::mem::replace(revision, json!("\"long-ago\""));
        let step = lab.fail(tool.name, arguments, "api", "revision_conflict");
        assert_eq!(step.error()["context"]["current_revision"], current);
        refused += 1;
    }
    assert_eq!(refused, 14);
}

#[test]
fn a_created_campaign_too_large_to_return_still_gives_its_id_and_revision() {
    let lab = Lab::new();
    let request = merged(bundle(), json!({"settings": {"notes": "n".repeat(70_000)}}));
    let step = lab.succeed("campaign_create_configured", json!({"logical_key": lab.key(), "request": request}));
    assert_within_budget(&step);
    let created = &lab.backend.read("listCampaigns", &[])["items"][0];
    assert_eq!(step.data()["id"], created["id"]);
    assert_eq!(step.meta()["revision"], lab.backend.revision("getCampaign", &[text(&created["id"])]));
}

#[test]
fn the_largest_batch_reports_every_row() {
    let lab = Lab::new();
    let arguments = lab.keyed(&lab.backend.started(), json!({"items": rows(0..500)}));
    let step = lab.succeed("experiments_batch_upsert", arguments);
    assert_within_budget(&step);
    assert_eq!(step.items().len(), 500);
}

#[test]
fn a_write_that_is_never_answered_is_reported_as_unknown_and_can_be_settled() {
    let lab = Lab::new();
    let refusal = Fault::Refuse(Reply::error(401, "authentication_failed", "The token has expired."));
    for faults in [vec![Fault::LoseReply; 3], vec![Fault::LoseReply, refusal]] {
        let arguments = arguments(&lab, "campaign_create");
        lab.backend.inject("createCampaign", faults);
        let step = lab.call("campaign_create", arguments.clone());
        assert_holds(step.error(), &json!({"context": {"outcome": "unknown"}}));
        assert!(text(&step.error()["message"]).contains("may have been applied"), "{}", step.error());
        assert_eq!(lab.succeed("campaign_create", arguments).meta()["replayed"], true);
    }
    assert_eq!(lab.backend.read("listCampaigns", &[])["items"].as_array().unwrap().len(), 2);
}

#[test]
fn a_plain_draft_can_be_configured_in_either_order() {
    let lab = Lab::new();
    let mut parts = [
        ("campaign_domain_replace", json!({"domain": domain(0.5, 9.5)})),
        ("campaign_strategy_replace", json!({"strategy": strategy(1)})),
    ];
    for _ in ["domain first", "strategy first"] {
        let campaign = &lab.backend.draft();
        for (tool, part) in &parts {
            lab.succeed(tool, lab.revised(campaign, part.clone()));
        }
        lab.succeed("campaign_start", lab.revised(campaign, json!({})));
        parts.reverse();
    }
}

#[test]
fn a_campaign_with_a_transfer_link_is_validated_as_it_is() {
    let lab = Lab::new();
    let campaign = &lab.backend.configured();
    let link = json!({"source_campaign_id": lab.backend.draft(), "input_mappings": {"x": "x"}});
    lab.backend.perform("createCampaignTransferLink", &[campaign], link.clone());
    let step = lab.succeed("campaign_domain_replace", lab.revised(campaign, json!({"domain": domain(1.5, 2.5)})));
    let validated = &step.calls[1].body;
    assert_holds(&validated["transfer_links"], &json!([link]));
    assert!(!keys(&validated["transfer_links"][0]).iter().any(|key| ["id", "source_campaign_name"].contains(key)));
    assert_eq!(validated["strategy"], strategy(1), "no default is added");
}

#[test]
fn a_null_that_the_api_forbids_is_left_out() {
    let lab = Lab::new();
    let head = json!({"name": "Plain", "settings": null});
    let created = lab.succeed("campaign_create", json!({"logical_key": lab.key(), "request": head}));
    let campaign = text(&created.data()["campaign_id"]);
    let updated = lab.succeed("campaign_settings_update", lab.revised(campaign, json!({"settings": head})));
    for step in [&created, &updated] {
        assert_eq!(step.only_call().body, json!({"name": "Plain"}));
    }

    let request = merged(bundle(), json!({"settings": null, "effects": null, "transfer_links": null}));
    let step = lab.succeed("campaign_create_configured", json!({"logical_key": lab.key(), "request": request}));
    assert_eq!(step.calls[0].body, bundle());

    let link = json!({"source_campaign_id": step.data()["id"], "input_mappings": {}});
    let request = merged(link.clone(), json!({"output_mappings": null, "source_input_constants": null}));
    let step = lab.succeed("campaign_transfer_link_create", lab.revised(campaign, json!({"request": request})));
    assert_eq!(step.only_call().body, link);
}
