use bulkhead_tests::parampilot::{Fault, Reply};
use serde_json::json;

use crate::parampilot::lab::*;
use crate::parampilot::retries::unavailable;

pub fn the_backend_enforces_revisions_keys_and_permissions(lab: &Lab) {
    let campaign = &lab.backend.draft();
    let update = lab.revised(campaign, json!({"settings": {"name": "First"}}));
    let first = lab.succeed("campaign_settings_update", update.clone());
    let again = lab.succeed("campaign_settings_update", update.clone());
    assert_eq!(again.data(), first.data());
    assert_eq!(again.meta(), &merged(first.meta().clone(), json!({"replayed": true})));

    let other = merged(update.clone(), json!({"settings": {"name": "Second"}}));
    lab.fail("campaign_settings_update", other.clone(), "api", "idempotency_key_reused");
    let stale = merged(other, json!({"logical_key": lab.key()}));
    let conflict = lab.fail("campaign_settings_update", stale, "api", "revision_conflict");
    let expected = json!({
        "status": 412, "retryable": false, "issues": [], "retry_after": null,
        "operation_id": "updateCampaignSettings", "request_id": "req-1",
        "context": {"current_revision": first.meta()["revision"], "expected_revision": update["expected_revision"]},
    });
    assert_holds(conflict.error(), &expected);
    assert!(text(&conflict.error()["message"]).starts_with("The resource has changed."));

    lab.backend.set_access(campaign, "read");
    let update = lab.revised(campaign, json!({"settings": {"name": "Third"}}));
    lab.fail("campaign_settings_update", update, "api", "permission_denied");
    lab.fail("campaign_access_list", json!({"campaign_id": campaign}), "api", "permission_denied");
    assert_eq!(lab.backend.read("getCampaign", &[campaign])["name"], "First");
}

pub fn an_error_that_the_backend_calls_retryable_is_tried_three_times(lab: &Lab) {
    let create = || json!({"logical_key": lab.key(), "request": {"name": "Patient"}});
    lab.backend.inject("createCampaign", [unavailable(), Fault::LoseReply]);
    let step = lab.succeed("campaign_create", create());
    assert_eq!((step.calls.len(), &step.meta()["replayed"]), (3, &json!(true)));
    assert!(step.calls.iter().all(|call| call.headers == step.calls[0].headers), "the key and the request id stay");

    lab.backend.inject("createCampaign", vec![unavailable(); 3]);
    let step = lab.fail("campaign_create", create(), "api", "service_unavailable");
    assert_eq!(step.calls.len(), 3);
    assert_holds(step.error(), &json!({"status": 503, "retryable": true}));
}

pub fn replies_that_are_not_the_backends_are_errors(lab: &Lab) {
    let campaign = json!({"campaign_id": lab.backend.draft()});
    let cases = [
        (Reply::bare(400, "<h1>Bad Request</h1>"), "api", "http_error"),
        (Reply::bare(200, "<h1>Sign in</h1>"), "sdk", "ResponseDecodeError"),
        (Reply::ok(json!(["a list"])), "sdk", "ResponseValidationError"),
    ];
    for (reply, category, code) in cases {
        lab.backend.inject("getCampaign", [Fault::Refuse(reply)]);
        lab.fail("campaign_get", campaign.clone(), category, code).only_call();
    }
    lab.backend.inject("getCampaign", vec![Fault::HangUp; 3]);
    let step = lab.fail("campaign_get", campaign, "transport", "transport_error");
    assert_eq!((step.calls.len(), &step.error()["operation_id"]), (3, &json!("getCampaign")));
}
