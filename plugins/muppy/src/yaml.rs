//! YAML is read as version 1.1, as Helm reads it: `on` is true and `0644` is octal.

use bulkhead_sdk::text::shortened;
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Budget, DuplicateKeyPolicy, Options, UserMessageFormatter};

use crate::fault::{Code, Result};

/// As JSON, a config within these limits fits into a Kubernetes Secret.
const MAX_BYTES: usize = 512 << 10;
const MAX_NODES: usize = 50_000;
const MAX_DEPTH: usize = 64;

/// One document that a person or a model wrote.
pub fn parse(text: &str) -> Result<Value> {
    if text.len() > MAX_BYTES {
        let message = format!("The YAML has {} KiB, and the limit is {} KiB.", text.len() >> 10, MAX_BYTES >> 10);
        return Err(Code::InvalidYaml.because(message));
    }
    let options = options(|budget| (budget.max_nodes, budget.max_total_scalar_bytes) = (MAX_NODES, MAX_BYTES));
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let reason = match error.budget_breach() {
            Some(BudgetBreach::Depth { .. }) => format!("it is nested more than {MAX_DEPTH} levels deep"),
            Some(_) => format!(
                "with its aliases expanded, it has more than {MAX_NODES} nodes or {} KiB of text",
                MAX_BYTES >> 10
            ),
            None => shortened(&error.render_with_formatter(&UserMessageFormatter), 500),
        };
        let fault = Code::InvalidYaml.because(format!("The YAML is not valid: {reason}"));
        match error.location() {
            Some(at) => fault.detail("line", at.line()).detail("column", at.column()),
            None => fault,
        }
    })
}

/// The objects that a chart rendered. Charts repeat keys, and their CRDs are large and deep.
pub fn parse_manifest(text: &str) -> Option<Vec<Value>> {
    let mut options = options(|budget| {
        (budget.max_nodes, budget.max_events, budget.max_documents) = (usize::MAX, usize::MAX, usize::MAX);
        budget.max_depth = 2 * MAX_DEPTH;
    });
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    serde_saphyr::from_str_multiple_with_options(text, options).ok()
}

fn options(limit: impl FnOnce(&mut Budget)) -> Options {
    let mut budget = Budget::default();
    budget.max_depth = MAX_DEPTH;
    // Many parts may well share one anchor. The limits on the expanded size are what stops a bomb.
    budget.enforce_alias_anchor_ratio = false;
    limit(&mut budget);
    let mut options = Options::default();
    options.budget = Some(budget);
    options.legacy_octal_numbers = true;
    options.with_snippet = false;
    options
}
