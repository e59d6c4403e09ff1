//! Uploading, training and asking in one call.

use bulkhead_sdk::Tool;
use schemars::JsonSchema;
use serde::Deserialize;

use super::mutation;
use crate::workflow::{self, Checkpoint, Order};

pub fn tools() -> Vec<Tool> {
    vec![
        mutation("workflow_add_experiments_train_and_ask", |api, Start { order }| workflow::start(api, &order))
            .previews()
            .approval(workflow::CONSEQUENCE),
        mutation("workflow_resume_add_experiments_train_and_ask", |api, Resume { order, checkpoint }| {
            workflow::resume(api, &order, checkpoint)
        })
        .previews(),
    ]
}

/// Uploads experiments, trains the model, and asks it for new experiments. Finished steps are not
/// undone when a later one fails or time runs out: pass the error's context.checkpoint to
/// workflow_resume_add_experiments_train_and_ask. A person must approve the call.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Start {
    #[serde(flatten)]
    order: Order,
}

/// Goes on with workflow_add_experiments_train_and_ask from its checkpoint, and repeats no finished
/// step. Give the same campaign, items, n and workflow_key. A person must approve the call only if
/// training has not been submitted yet.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Resume {
    #[serde(flatten)]
    order: Order,
    /// The latest checkpoint, unchanged.
    checkpoint: Checkpoint,
}
