//! The preflight, as the admin sees it.

use bulkhead_sdk::{Finding, call};

use crate::api::Api;
use crate::api::preflight::{self, Capability};
use crate::authoring::document::Document;
use crate::fault::Result;
use crate::settings::{SchemaPolicy, Settings};

pub fn findings() -> Vec<Finding> {
    examine().unwrap_or_else(|fault| {
        let status = fault.status().map(|status| format!("HTTP {status}, ")).unwrap_or_default();
        vec![Finding::failed(format!("preflight failed ({status}{}): {}", fault.code, fault.message))]
    })
}

fn examine() -> Result<Vec<Finding>> {
    let settings: Settings = call::settings()?;
    let api = Api::new(&settings);
    let server = preflight::require(api, &[])?;
    let mut findings = vec![Finding::ok(format!("the server answers with API version {}", server.api_version))];
    if settings.schema_compatibility == SchemaPolicy::Warn {
        findings.extend(server.schema_difference().map(Finding::warning));
    }

    let users = [
        (true, Capability::Validation, "authoring_validate_configured"),
        (true, Capability::EffectiveExperiments, "effective_experiments_query"),
        (true, Capability::Jobs, "the model and job tools and the workflows"),
        (true, Capability::Observations, "the observation tools, model_job_wait and the workflows"),
        (settings.mutations, Capability::ConfiguredCreate, "campaign_create_configured"),
        (settings.mutations, Capability::BatchUpsert, "experiments_batch_upsert and the workflows"),
        (settings.high_impact, Capability::Effects, "campaign_effects_replace"),
    ];
    for (_, capability, tools) in users.into_iter().filter(|&(served, need, _)| served && !server.has(need)) {
        let message = format!("the server lacks the capability {}, so {tools} will not work", capability.name());
        findings.push(Finding::warning(message));
    }

    findings.push(match Document::find(api) {
        Ok(Some(document)) => match document.difference_from(&server) {
            Some(difference) => Finding::warning(difference),
            None => Finding::ok(format!("the OpenAPI document has {} types", document.components.len())),
        },
        Ok(None) => Finding::warning(Document::ABSENT),
        Err(fault) => Finding::warning(fault.message.clone()),
    });
    Ok(findings)
}
