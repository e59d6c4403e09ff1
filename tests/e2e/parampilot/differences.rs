//! The intended differences from parampilot-mcp 0.1.0. Each names the row of `docs/parampilot.md` that gives it.

use std::fmt;

use bulkhead_tests::parampilot::samples::{bundle, domain, rows};
use bulkhead_tests::parampilot::{Fault, Reply};
use serde_json::{Value, json};

use super::catalog::{RESUME, WORKFLOW};
use super::lab::*;
use super::retries::retryable;
use super::workflows::{self, locked};
use super::writes::arguments;

/// One place at which the two servers' records of a call differ. `*` in the path stands for an index.
pub struct Mismatch {
    pub tool: String,
    pub path: String,
    pub ours: Option<Value>,
    pub theirs: Option<Value>,
}

/// A small difference in a call that otherwise goes the same way.
pub struct Detail {
    pub documented: &'static str,
    pub covers: fn(&Mismatch) -> bool,
}

/// A call that ends differently.
pub struct Divergence {
    pub documented: &'static str,
    pub run: fn(&Lab) -> String,
    pub ours: &'static str,
    pub theirs: &'static str,
}

pub const DETAILS: &[Detail] = &[
    Detail { documented: "`User-Agent`", covers: |at| at.path == "/requests/*/headers/user-agent" },
    // `Lab::assert_relayed` holds ours to exactly what the backend sent.
    Detail { documented: "Results", covers: |at| at.ours.is_none() && at.is_in_a_relayed_resource() },
    Detail {
        documented: "Results",
        covers: |at| {
            let untouched = match at.tool.as_str() {
                "campaign_domain_replace" => "/requests/*/body/strategy/",
                "campaign_strategy_replace" => "/requests/*/body/domain/",
                _ => return false,
            };
            at.ours.is_none() && at.path.starts_with(untouched)
        },
    },
    Detail { documented: "Error messages", covers: |at| at.path == "/result/error/message" && at.ours.is_some() },
    Detail {
        documented: "Error messages",
        covers: |at| at.path == "/result/error/operation_id" && at.theirs.is_none(),
    },
    Detail {
        documented: "An unconfirmed write",
        covers: |at| at.path == "/result/error/context/outcome" && at.theirs.is_none(),
    },
    Detail {
        documented: "Retries",
        covers: |at| {
            let tools = ["campaign_get", "model_job_wait"];
            at.path == "/result/error/retryable" && at.ours == Some(json!(true)) && tools.contains(&at.tool.as_str())
        },
    },
    Detail {
        documented: "Error context and issue paths",
        covers: |at| {
            let as_text = at.ours.as_ref().map(|ours| json!(ours.to_string().replace("null", "None")));
            at.path.starts_with("/result/error/") && at.theirs == as_text
        },
    },
    Detail {
        documented: "Failed waits and workflows",
        covers: |at| at.path == "/result/error/context/cause" && at.theirs.is_none(),
    },
    Detail { documented: "Resuming", covers: |at| at.tool == RESUME && at.path == "/approved" },
    Detail {
        documented: "Resuming",
        covers: |at| {
            let (Some(Value::Array(ours)), Some(Value::Array(theirs))) = (&at.ours, &at.theirs) else { return false };
            let outline = |requests: &[Value]| {
                Vec::from_iter(requests.iter().map(|sent| json!([sent["path"], sent["body"], sent["query"]])))
            };
            let (extra, rest) = ours.split_at(ours.len().saturating_sub(theirs.len()));
            let only_reads_first = extra.iter().all(|sent| sent["method"] == "GET") && outline(rest) == outline(theirs);
            at.tool == RESUME && at.path == "/requests" && only_reads_first
        },
    },
    Detail { documented: "Authoring tools", covers: |at| at.path == "/result/schema_source" },
    Detail {
        documented: "Structural issues",
        covers: |at| ["/result/issues/*/code", "/result/issues/*/message"].contains(&at.path.as_str()),
    },
    Detail {
        documented: "Guides",
        covers: |at| {
            let is_wording = at.path.starts_with("/result/topics/*/") && !at.path.ends_with("/topic");
            let is_version = at.path.ends_with("/knowledge_version") || at.path == "/result/knowledge_digest";
            at.ours.is_some() && (is_wording || is_version)
        },
    },
];

pub const DIVERGENCES: &[Divergence] = &[
    Divergence {
        documented: "Text content",
        run: |lab| yes_or_no(lab.client.call("campaigns_list", json!({})).text.contains("has_more")),
        ours: "yes",
        theirs: "no",
    },
    Divergence {
        documented: "Describing a type",
        run: |lab| ending(lab, "authoring_describe_type", json!({"component": "Domain"})),
        ours: "success",
        theirs: "no envelope",
    },
    Divergence {
        documented: "Replacing a domain or strategy",
        run: |lab| {
            let arguments = lab.revised(&lab.backend.draft(), json!({"domain": domain(0.5, 1.5)}));
            ending(lab, "campaign_domain_replace", arguments)
        },
        ours: "success",
        theirs: "configured_validation_failed",
    },
    Divergence {
        documented: "Replacing a domain or strategy",
        run: |lab| {
            let campaign = &lab.backend.configured();
            let link = json!({"source_campaign_id": lab.backend.draft(), "input_mappings": {}});
            lab.backend.perform("createCampaignTransferLink", &[campaign], link);
            ending(lab, "campaign_domain_replace", lab.revised(campaign, json!({"domain": domain(0.5, 1.5)})))
        },
        ours: "success",
        theirs: "no envelope",
    },
    Divergence {
        documented: "An error body without `issues`",
        run: |lab| {
            let mut reply = Reply::error(403, "permission_denied", "No.");
            reply.edit(|body| _ = body["error"].as_object_mut().unwrap().remove("issues"));
            despite(lab, Fault::Refuse(reply), "listCampaigns", "campaigns_list", json!({}))
        },
        ours: "permission_denied",
        theirs: "no envelope",
    },
    Divergence {
        documented: "Retries",
        run: |lab| despite(lab, Fault::Refuse(Reply::bare(502, "")), "listCampaigns", "campaigns_list", json!({})),
        ours: "success",
        theirs: "http_error",
    },
    Divergence {
        documented: "Retries",
        run: |lab| {
            let arguments = json!({"campaign_id": lab.backend.started(), "request": {}});
            despite(lab, Fault::HangUp, "queryEffectiveExperiments", "effective_experiments_query", arguments)
        },
        ours: "success",
        theirs: "transport_error",
    },
    Divergence {
        documented: "Authoring tools",
        run: |lab| {
            let (tool, arguments) = ("authoring_validate_configured", json!({"request": bundle()}));
            despite(lab, locked(), "validateConfiguredCampaign", tool, arguments)
        },
        ours: "model_busy",
        theirs: "no envelope",
    },
    Divergence {
        documented: "A confirmed write",
        run: |lab| {
            let request = merged(bundle(), json!({"settings": {"notes": "n".repeat(70_000)}}));
            ending(lab, "campaign_create_configured", json!({"logical_key": lab.key(), "request": request}))
        },
        ours: "success",
        theirs: "result_budget_exceeded",
    },
    Divergence {
        documented: "A confirmed write",
        run: |lab| {
            let fault = Fault::Alter(|reply| reply.remove_header("ETag"));
            despite(lab, fault, "createCampaign", "campaign_create", arguments(lab, "campaign_create"))
        },
        ours: "success",
        theirs: "ResponseValidationError",
    },
    Divergence {
        documented: "A page over the budget",
        run: |lab| {
            let campaign = lab.backend.started();
            lab.backend.perform("batchUpsertExperiments", &[&campaign], json!({"items": rows(0..200)}));
            ending(lab, "experiments_list", json!({"campaign_id": campaign, "limit": 200}))
        },
        ours: "success",
        theirs: "result_budget_exceeded",
    },
    Divergence {
        documented: "`ids: []`",
        run: |lab| {
            let page = lab.call("experiments_list", json!({"campaign_id": lab.backend.started(), "ids": []}));
            format!("{} items", page.items().len())
        },
        ours: "0 items",
        theirs: "3 items",
    },
    Divergence {
        documented: "A null that the API forbids",
        run: |lab| {
            let request = json!({"name": "Plain", "settings": null});
            ending(lab, "campaign_create", json!({"logical_key": lab.key(), "request": request}))
        },
        ours: "success",
        theirs: "validation_failed",
    },
    Divergence {
        documented: "Confirming suggestions",
        run: |lab| ending(lab, WORKFLOW, merged(workflows::request(lab, &lab.backend.started()), json!({"n": 500}))),
        ours: "success",
        theirs: "workflow_stage_failed",
    },
    Divergence {
        documented: "Resuming",
        run: |lab| {
            let (mut arguments, _) = workflows::stopped_by(lab, "listExperiments", [locked()]);
            let measured = json!(lab.backend.ids("listExperiments", text(&arguments["campaign_id"]))[..2]);
            arguments["checkpoint"]["ask_result"]["created_experiment_ids"] = measured;
            ending(lab, RESUME, arguments)
        },
        ours: "workflow_resume_mismatch",
        theirs: "success",
    },
    Divergence {
        documented: "Preflight",
        run: |lab| {
            let fault = Fault::Alter(|reply| reply.edit(|body| body["api_version"] = json!("2.1.0")));
            despite(lab, fault, "getAvailability", "server_availability", json!({}))
        },
        ours: "success",
        theirs: "ResponseValidationError",
    },
    Divergence {
        documented: "Bad arguments",
        run: |lab| ending(lab, "campaigns_list", json!({"limit": 0})),
        ours: "invalid_argument",
        theirs: "no envelope",
    },
    Divergence {
        documented: "Approval",
        run: |lab| {
            let denied = lab.attempt("campaign_access_upsert", arguments(lab, "campaign_access_upsert"));
            yes_or_no(lab.approve(&reference(&denied)).contains("\"ada\""))
        },
        ours: "yes",
        theirs: "no",
    },
    Divergence {
        documented: "Timeout",
        run: |lab| {
            let campaign = lab.backend.trained();
            let job = lab.backend.ids("listModelJobs", &campaign).remove(0);
            let pause = Fault::Refuse(retryable(429, "rate_limited").with_header("Retry-After", "3"));
            let wait = json!({"campaign_id": campaign, "job_id": job, "timeout_seconds": 1});
            despite(lab, pause, "getModelJobObservation", "model_job_wait", wait)
        },
        ours: "job_polling_failed",
        theirs: "success",
    },
    Divergence {
        documented: "Output schemas",
        run: |lab| yes_or_no(lab.client.tools().iter().any(|tool| tool.get("outputSchema").is_some())),
        ours: "no",
        theirs: "yes",
    },
];

#[test]
fn the_docs_give_exactly_these_differences() {
    let page = include_str!("../../../docs/parampilot.md");
    let section = page.split("\n## ").find(|section| section.starts_with("Differences")).unwrap();
    let rows: Vec<_> = section.lines().filter_map(|line| line.strip_prefix("| ")).skip(1).collect();
    let details = DETAILS.iter().map(|detail| detail.documented);
    let listed: Vec<_> = details.chain(DIVERGENCES.iter().map(|divergence| divergence.documented)).collect();
    for name in &listed {
        assert!(rows.iter().any(|row| row.starts_with(name)), "the docs have no row for {name}");
    }
    for row in rows {
        assert!(listed.iter().any(|name| row.starts_with(name)), "nothing here shows {row}");
    }
}

fn yes_or_no(answer: bool) -> String {
    if answer { "yes" } else { "no" }.into()
}

/// How a call ends: in success, or with which code.
fn ending(lab: &Lab, tool: &str, arguments: Value) -> String {
    let step = lab.call(tool, arguments);
    if step.outcome.is_error { step.error()["code"].as_str().unwrap_or("no envelope") } else { "success" }.into()
}

fn despite(lab: &Lab, fault: Fault, operation: &str, tool: &str, arguments: Value) -> String {
    lab.backend.inject(operation, [fault]);
    ending(lab, tool, arguments)
}

impl Mismatch {
    fn is_in_a_relayed_resource(&self) -> bool {
        let tools = [
            "campaign_get",
            "campaign_create_configured",
            "campaign_domain_replace",
            "campaign_strategy_replace",
            "experiment_get",
            "experiments_list",
            "effective_experiments_query",
        ];
        tools.contains(&self.tool.as_str()) && self.path.starts_with("/result/data/")
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let show = |value: &Option<Value>| value.as_ref().map_or("absent".into(), Value::to_string);
        write!(
            out,
            "{} {}: ours {:.100}, upstream's {:.100}",
            self.tool,
            self.path,
            show(&self.ours),
            show(&self.theirs)
        )
    }
}
