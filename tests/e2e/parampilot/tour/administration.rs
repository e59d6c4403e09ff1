use serde_json::{Value, json};

use crate::parampilot::lab::*;

/// Makes a change under the campaign's revision, and checks the brief that comes back.
#[track_caller]
fn change(lab: &Lab, tool: &str, campaign: &str, more: Value) -> Step {
    let step = lab.succeed(tool, lab.revised(campaign, more));
    let now = lab.backend.read("getCampaign", &[campaign]);
    let brief = json!({"campaign_id": campaign, "name": now["name"], "started": now["started"], "updated_at": now["updated_at"]});
    assert_eq!(step.data(), &brief);
    assert_eq!(step.meta()["revision"], lab.backend.revision("getCampaign", &[campaign]));
    step
}

pub fn a_campaign_is_started_unlocked_and_archived(lab: &Lab) {
    let campaign = &lab.backend.configured();
    for (tool, started) in [("campaign_start", true), ("campaign_unlock", false)] {
        let step = change(lab, tool, campaign, json!({}));
        assert_eq!((&step.only_call().body, &step.data()["started"]), (&json!({}), &json!(started)));
    }
    let archived = lab.succeed("campaign_archive", lab.revised(campaign, json!({})));
    assert_eq!(archived.data(), &json!({"campaign_id": campaign, "archived": true}));
    assert_eq!(archived.meta(), &json!({"request_id": "req-archiveCampaign", "replayed": false}));
    lab.fail("campaign_get", json!({"campaign_id": campaign}), "api", "resource_not_found");
}

pub fn effects_and_transfer_links_are_changed(lab: &Lab) {
    let (source, campaign) = (lab.backend.started(), &lab.backend.configured());
    for effects in [json!([{"expression": "y - x"}, {"expression": "y * y"}]), json!([])] {
        let step = change(lab, "campaign_effects_replace", campaign, json!({"effects": effects}));
        assert_eq!(step.only_call().body, effects);
    }

    let request = json!({
        "source_campaign_id": source, "input_mappings": {"x": "x"}, "output_mappings": {"y": "y"},
        "input_category_mappings": {"solvent": {"EtOH": "ethanol"}}, "source_input_policies": {"t": "ignore"},
        "source_input_constants": {"p": 1}, "target_input_constants": {"q": null}, "target_output_constants": {},
        "source_input_filter_bounds": {"x": [0.5, 2.5]}, "source_input_filter_values": {"solvent": ["EtOH"]},
    });
    let linked = change(lab, "campaign_transfer_link_create", campaign, json!({"request": request}));
    assert_eq!(linked.only_call().body, request);
    let links = || lab.backend.read("getCampaign", &[campaign])["transfer_links"].take();
    change(lab, "campaign_transfer_link_delete", campaign, json!({"link_id": links()[0]["id"]}));
    assert_eq!(links(), json!([]));
}

pub fn grants_are_changed_under_the_revision_of_their_set(lab: &Lab) {
    let campaign = &lab.backend.draft();
    let list = || lab.succeed("campaign_access_list", json!({"campaign_id": campaign}));
    let grant = json!({"username": "zoë", "access_level": "modify"});
    let arguments = json!({"grant": grant, "expected_revision": list().meta()["revision"]});
    let granted = lab.succeed("campaign_access_upsert", lab.keyed(campaign, arguments));
    assert_eq!(granted.only_call().body, grant);
    assert_eq!(keys(granted.data()), ["access_level", "grant_id", "user_id", "username"]);
    let grant_id = &granted.data()["grant_id"];
    assert_holds(&list().items()[0], &merged(grant, json!({"id": grant_id, "user_id": granted.data()["user_id"]})));

    let arguments = json!({"grant_id": grant_id, "expected_revision": granted.meta()["revision"]});
    let revoked = lab.succeed("campaign_access_delete", lab.keyed(campaign, arguments));
    assert_eq!(revoked.data(), &json!({"campaign_id": campaign, "grant_id": grant_id, "deleted": true}));
    assert_holds(list().result(), &json!({"data": {"items": []}, "meta": {"revision": revoked.meta()["revision"]}}));
}
