use bulkhead_tests::parampilot::SCHEMA_DIGEST;
use bulkhead_tests::parampilot::samples::{bundle, domain, strategy};
use serde_json::json;

use crate::parampilot::lab::*;

pub fn availability_is_read_afresh(lab: &Lab) {
    for expiry in ["2027-01-01T00:00:00Z", "2028-01-01T00:00:00Z"] {
        lab.backend.announce("token_expires_at", json!(expiry));
        let step = lab.succeed("server_availability", json!({}));
        assert_eq!(step.only_call().target, "/papi/v2/availability/");
        lab.assert_relayed(&step, &lab.backend.read("getAvailability", &[]));
        assert_eq!(step.meta()["schema_version"], SCHEMA_DIGEST);
    }
}

pub fn campaigns_are_listed_page_by_page(lab: &Lab) {
    let campaigns = [lab.backend.draft(), lab.backend.started(), lab.backend.trained()];
    let all = lab.succeed("campaigns_list", json!({"cursor": null}));
    assert_eq!(all.only_call().target, "/papi/v2/campaigns/?limit=100");
    lab.assert_relayed(&all, &lab.backend.read("listCampaigns", &[]));

    let first = lab.succeed("campaigns_list", json!({"limit": 2}));
    assert_eq!(first.meta()["next_cursor"], text(&first.data()["next_cursor"]));
    let last = lab.succeed("campaigns_list", json!({"limit": 2, "cursor": first.meta()["next_cursor"]}));
    assert_eq!(last.meta().get("next_cursor"), None);
    let ids: Vec<_> = first.items().iter().chain(last.items()).map(|item| text(&item["id"])).collect();
    assert_eq!(ids, campaigns);
}

pub fn a_draft_is_created_read_and_changed(lab: &Lab) {
    let request = json!({"name": "Crème \"brûlée\" 🍮"});
    let created = lab.succeed("campaign_create", json!({"logical_key": lab.key(), "request": request}));
    assert_eq!(created.only_call().body, request, "no default is added");
    assert_eq!(keys(created.data()), ["campaign_id", "name", "started", "updated_at"]);
    assert_holds(created.data(), &json!({"name": request["name"], "started": false}));
    let meta = json!({"request_id": "req-createCampaign", "revision": "\"campaign-v0\"", "replayed": false});
    assert_eq!(created.meta(), &meta);

    let campaign = text(&created.data()["campaign_id"]);
    let settings = json!({"name": "Custard", "description": "", "settings": {"unit": null, "nested": [1, 2.5]}});
    let updated = lab.succeed("campaign_settings_update", lab.revised(campaign, json!({"settings": settings})));
    assert_eq!(updated.only_call().body, settings);
    assert_holds(updated.data(), &json!({"campaign_id": campaign, "name": "Custard"}));

    let fields = json!({"fields": [{"name": "lot", "type": "text"}, {"name": "on", "type": "date", "required": true}]});
    let arguments = json!({"additional_fields": fields, "expected_revision": updated.meta()["revision"]});
    let replaced = lab.succeed("campaign_additional_fields_replace", lab.keyed(campaign, arguments));
    assert_eq!(replaced.only_call().body, fields);
    assert_eq!(keys(replaced.data()), keys(created.data()));

    let read = lab.succeed("campaign_get", json!({"campaign_id": campaign.to_uppercase()}));
    assert_eq!(read.only_call().target, format!("/papi/v2/campaigns/{campaign}/"));
    lab.assert_relayed(&read, &lab.backend.read("getCampaign", &[campaign]));
    assert_eq!(read.meta(), &json!({"request_id": "req-getCampaign", "revision": replaced.meta()["revision"]}));

    let status = lab.succeed("campaign_status_get", json!({"campaign_id": campaign}));
    assert_eq!(status.data(), &json!({"started": false, "model_state": "missing", "training_required": true}));
    assert_eq!(status.meta().get("revision"), None, "the status has an ETag, but not the campaign's");
}

pub fn a_configured_campaign_is_validated_and_then_created(lab: &Lab) {
    let request = merged(bundle(), json!({"name": " Yield ", "effects": [{"expression": "y / x"}]}));
    let receipt = lab.backend.perform("validateConfiguredCampaign", &[], request.clone()).json();
    let validated = lab.succeed("authoring_validate_configured", json!({"request": request, "profile": "api"}));
    assert_eq!(validated.only_call().body, request);
    for field in ["valid", "issues", "warnings", "canonical_request", "payload_digest", "schema_digest"] {
        assert_eq!(validated.result()[field], receipt[field], "{field}");
    }
    let layers = json!({"backend_semantic": "valid", "profile": "compatible", "scientific_intent": "not_certified"});
    assert_holds(&validated.result()["layers"], &layers);

    let arguments = json!({
        "logical_key": lab.key(), "request": request,
        "prior_payload_digest": receipt["payload_digest"], "prior_schema_digest": null,
    });
    let created = lab.succeed("campaign_create_configured", arguments);
    assert_eq!(created.operations(), ["validateConfiguredCampaign", "createConfiguredCampaign"]);
    assert_eq!(created.calls[1].body, receipt["canonical_request"]);
    lab.assert_relayed(&created, &lab.backend.read("getCampaign", &[text(&created.data()["id"])]));
    assert_eq!(keys(created.meta()), ["knowledge_version", "replayed", "request_id", "revision", "schema_version"]);
}

pub fn a_new_domain_or_strategy_is_validated_with_the_rest_of_the_campaign(lab: &Lab) {
    let campaign = &lab.backend.configured();
    lab.backend.perform("replaceCampaignEffects", &[campaign], json!([{"expression": "2 * y"}]));
    let wider = domain(0.25, 20.5);
    let step = lab.succeed("campaign_domain_replace", lab.revised(campaign, json!({"domain": wider})));
    assert_eq!(step.operations(), ["getCampaign", "validateConfiguredCampaign", "replaceCampaignDomain"]);
    assert_holds(&step.calls[1].body, &merged(bundle(), json!({"domain": wider})));
    assert_eq!(step.calls[1].body["effects"], json!([{"expression": "2 * y"}]));
    assert_eq!(step.calls[2].body, merged(wider.clone(), json!({"type": "Domain"})), "the canonical domain");
    lab.assert_relayed(&step, &lab.backend.read("getCampaign", &[campaign]));

    let step = lab.succeed("campaign_strategy_replace", lab.revised(campaign, json!({"strategy": strategy(7)})));
    assert_eq!(step.operations(), ["getCampaign", "validateConfiguredCampaign", "replaceCampaignStrategy"]);
    assert_holds(&step.calls[1].body, &json!({"domain": wider, "strategy": strategy(7)}));
    assert_eq!(step.calls[2].body, strategy(7));
    assert_eq!(step.meta()["revision"], lab.backend.revision("getCampaign", &[campaign]));
}

pub fn what_the_backend_finds_invalid_is_not_written(lab: &Lab) {
    let request = merged(bundle(), json!({"domain": domain(9.5, 0.5)}));
    let validated = lab.succeed("authoring_validate_configured", json!({"request": request}));
    let expected = json!({
        "valid": false, "canonical_request": null, "layers": {"backend_semantic": "invalid", "profile": "not_run"},
        "issues": [{"message": "The bounds are reversed.", "path": ["domain", "inputs", "features", 0]}],
    });
    assert_holds(validated.result(), &expected);

    let arguments = json!({"logical_key": lab.key(), "request": request});
    let step = lab.fail("campaign_create_configured", arguments, "api", "configured_validation_failed");
    assert_holds(step.error(), &json!({"status": 422, "issues": [{"message": "The bounds are reversed."}]}));
    assert_eq!(step.operations(), ["validateConfiguredCampaign"]);

    let arguments = lab.revised(&lab.backend.configured(), json!({"domain": request["domain"]}));
    let step = lab.fail("campaign_domain_replace", arguments, "api", "configured_validation_failed");
    assert_eq!(step.operations(), ["getCampaign", "validateConfiguredCampaign"]);
}
