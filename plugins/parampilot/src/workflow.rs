//! Upload, train, ask: a chain of writes that a caller-held checkpoint can resume.

mod checkpoint;

use std::collections::BTreeSet;

use bulkhead_sdk::{Preview, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::checkpoint::Checkpoint;
use self::checkpoint::Stage;
use crate::api::preflight::{self, Capability};
use crate::api::{Api, Request, operation};
use crate::arguments::{Count, Id, LogicalKey, Row, Seconds};
use crate::fault::{Category, Fault, Result};
use crate::outcome::Outcome;
use crate::review::Review;
use crate::waiting::{self, JobKind, JobResult, Patience};

pub const CONSEQUENCE: &str = "Saves these experiments in the campaign, trains its model, and adds the experiments \
    that the model suggests. Training uses paid computing time, and finished steps are not undone.";
const NEEDS: [Capability; 3] = [Capability::BatchUpsert, Capability::Jobs, Capability::Observations];
/// Keeps a URL near 2 KB. Common servers refuse a request line of 4 or 8.
const IDS_PER_REQUEST: usize = 50;

#[derive(Deserialize, JsonSchema)]
pub struct Order {
    campaign_id: Id,
    #[schemars(length(min = 1, max = 500))]
    items: Vec<Row>,
    /// How many experiments to suggest.
    n: Count,
    workflow_key: LogicalKey,
    /// How long to wait, for both jobs together.
    #[serde(default = "Seconds::longest_wait")]
    timeout_seconds: Seconds,
    #[serde(default = "Seconds::usual_interval")]
    poll_interval_seconds: Seconds,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Phase {
    Validation,
    Upload,
    Training,
    Ask,
    Suggestions,
}

pub fn start(api: Api, order: &Order) -> Result<Outcome> {
    check_rows(order)?;
    preflight::require(api, &NEEDS)?;
    review(api, order, true)?;
    Run { api, order, checkpoint: Checkpoint::new(order) }.finish("workflowAddExperimentsTrainAndAsk")
}

pub fn resume(api: Api, order: &Order, checkpoint: Checkpoint) -> Result<Outcome> {
    check_rows(order)?;
    checkpoint.check_consistency().map_err(|fault| Fault::input("invalid_checkpoint", fault))?;
    let run = Run { api, order, checkpoint };
    if let Some(difference) = run.checkpoint.difference_from(order) {
        return Err(run.mismatch(&format!("the checkpoint was made for {difference}")));
    }
    preflight::require(api, &NEEDS)?;
    // Once training is submitted, all that is left is to read and to ask, and neither needs approval.
    if run.checkpoint.stage < Stage::TrainingSubmitted {
        review(api, order, run.checkpoint.stage == Stage::Initialized)?;
        call::require_approval(CONSEQUENCE);
    } else {
        Preview::new("Go on with a workflow whose training has been submitted").give(&())?;
    }
    match run.server_disagrees() {
        Ok(None) => run.finish("workflowResumeAddExperimentsTrainAndAsk"),
        Ok(Some(disagreement)) => Err(run.mismatch(disagreement)),
        Err(cause) => Err(run.stage_failed(Phase::Validation, cause)),
    }
}

fn review(api: Api, order: &Order, saves_rows: bool) -> Result<()> {
    let steps = format!(
        "{} the model, and ask for {} experiments",
        if saves_rows { "Save rows, train" } else { "Train" },
        order.n.0
    );
    let review = Review::of(api, &steps, &order.campaign_id)?;
    if saves_rows { review.rows(&order.items) } else { review }.give()
}

fn check_rows(order: &Order) -> Result<()> {
    Row::check(&order.items, operation::BATCH_UPSERT_EXPERIMENTS.id, |index| vec!["items".into(), index.into()])
        .map_err(|cause| {
            Fault::input("invalid_workflow_input", "an item is not valid; see the cause").with("cause", cause)
        })
}

struct Run<'a> {
    api: Api<'a>,
    order: &'a Order,
    checkpoint: Checkpoint,
}

impl Run<'_> {
    fn finish(mut self, operation_id: &'static str) -> Result<Outcome> {
        let patience = Patience::new(self.order.timeout_seconds, self.order.poll_interval_seconds);
        while self.checkpoint.stage != Stage::Completed {
            if let Err(cause) = self.advance(&patience) {
                return Err(self.stage_failed(self.phase(), cause));
            }
        }
        let data = json!({"suggested_experiment_ids": self.suggestions()});
        let mut outcome = Outcome { committed: true, ..Outcome::new(operation_id, data) };
        outcome.meta.checkpoint = Some(json!(self.checkpoint));
        Ok(outcome)
    }

    /// Takes the one step that follows the checkpoint's stage.
    fn advance(&mut self, patience: &Patience) -> Result<()> {
        let (api, campaign) = (self.api, &self.order.campaign_id);
        let keys = &self.checkpoint.idempotency_keys;
        let wait = |job: &Option<Id>| patience.wait(api, campaign, job.as_ref().expect("the stage has its job"));
        let other_kind = || Fault::wrong_shape(operation::GET_MODEL_JOB_RESULT.id, "is that of another kind of job");
        self.checkpoint.stage = match self.checkpoint.stage {
            Stage::Initialized => {
                let request = Request::new(operation::BATCH_UPSERT_EXPERIMENTS, &[campaign]);
                api.write(request.json(&json!({"items": self.order.items})), &keys.experiments)?;
                Stage::ExperimentsUpserted
            }
            Stage::ExperimentsUpserted => {
                let request = Request::new(operation::CREATE_TRAINING_JOB, &[campaign]).empty_body();
                self.checkpoint.training_job_id = Some(submit(api, request, &keys.training)?);
                Stage::TrainingSubmitted
            }
            Stage::TrainingSubmitted => {
                let JobResult::Train(trained) = wait(&self.checkpoint.training_job_id)? else {
                    return Err(other_kind());
                };
                self.checkpoint.training_result = Some(trained);
                Stage::TrainingCompleted
            }
            Stage::TrainingCompleted => {
                let request = Request::new(operation::CREATE_ASK_JOB, &[campaign]).json(&json!({"n": self.order.n}));
                self.checkpoint.ask_job_id = Some(submit(api, request, &keys.ask)?);
                Stage::AskSubmitted
            }
            Stage::AskSubmitted => {
                let JobResult::Ask(asked) = wait(&self.checkpoint.ask_job_id)? else { return Err(other_kind()) };
                self.checkpoint.ask_result = Some(asked);
                Stage::AskCompleted
            }
            Stage::AskCompleted | Stage::Completed => {
                self.confirm_suggestions()?;
                Stage::Completed
            }
        };
        Ok(())
    }

    fn phase(&self) -> Phase {
        match self.checkpoint.stage {
            Stage::Initialized => Phase::Upload,
            Stage::ExperimentsUpserted | Stage::TrainingSubmitted => Phase::Training,
            Stage::TrainingCompleted | Stage::AskSubmitted => Phase::Ask,
            Stage::AskCompleted | Stage::Completed => Phase::Suggestions,
        }
    }

    fn suggestions(&self) -> &[Id] {
        self.checkpoint.ask_result.as_ref().map_or(&[], |asked| &asked.created_experiment_ids)
    }

    fn confirm_suggestions(&self) -> Result<()> {
        let (suggestions, wanted) = (self.suggestions(), self.order.n.0);
        if suggestions.iter().collect::<BTreeSet<_>>().len() != wanted || suggestions.len() != wanted {
            let fault = format!("names {} suggestions, not {wanted} different ones", suggestions.len());
            return Err(Fault::wrong_shape(operation::GET_MODEL_JOB_RESULT.id, &fault));
        }
        for ids in suggestions.chunks(IDS_PER_REQUEST) {
            let request = Request::new(operation::LIST_EXPERIMENTS, &[&self.order.campaign_id])
                .page(ids.len(), &None)
                .query("ids", ids)
                .query("include_transfer", ["false"]);
            let page = self.api.read(request)?.body;
            let items = page["items"].as_array().into_iter().flatten();
            let listed: BTreeSet<Id> = items.filter_map(|item| Id::deserialize(&item["id"]).ok()).collect();
            if let Some(missing) = ids.iter().find(|id| !listed.contains(id)) {
                let fault = format!("lacks the suggested experiment {}", missing.as_ref());
                return Err(Fault::wrong_shape(operation::LIST_EXPERIMENTS.id, &fault));
            }
        }
        Ok(())
    }

    /// A checkpoint is unsigned, so what it says of its jobs is compared with what the server says.
    fn server_disagrees(&self) -> Result<Option<&'static str>> {
        let Checkpoint { campaign_id, training_job_id, training_result, ask_job_id, ask_result, .. } = &self.checkpoint;
        let jobs = [
            (JobKind::Train, training_job_id, training_result.is_some()),
            (JobKind::Ask, ask_job_id, ask_result.is_some()),
        ];
        for (kind, job, is_done) in jobs {
            let Some(job) = job else { continue };
            let observation = match waiting::observe(self.api, campaign_id, job) {
                Err(fault) if fault.status() == Some(404) => return Ok(Some("the campaign has no such job")),
                answer => answer?.body,
            };
            if observation["kind"] != json!(kind) {
                return Ok(Some("the checkpoint names a job of another kind"));
            }
            if !is_done {
                continue;
            }
            if observation["status"] != "done" {
                return Ok(Some("the checkpoint has a result for a job that is not done"));
            }
            let agrees = match waiting::result(self.api, campaign_id, job)? {
                // The flags for derived artifacts may change after the job is done.
                JobResult::Train(real) => {
                    training_result.as_ref().is_some_and(|held| held.model_revision == real.model_revision)
                }
                JobResult::Ask(real) => ask_result.as_ref() == Some(&real),
                JobResult::Predict(_) => false,
            };
            if !agrees {
                return Ok(Some("the checkpoint's result is not the job's"));
            }
        }
        Ok(None)
    }

    fn stage_failed(&self, phase: Phase, cause: Fault) -> Fault {
        let advice = match cause.code.as_str() {
            "job_failed" | "job_canceled" => "that job will not run again, so go on with model_train or model_ask",
            _ => "resume with context.checkpoint",
        };
        let message =
            format!("the workflow stopped ({}: {}); finished steps stand; {advice}", cause.code, cause.message);
        self.fault("workflow_stage_failed", message, phase).retryable(cause.retryable).with("cause", cause)
    }

    fn mismatch(&self, reason: &str) -> Fault {
        let message = format!("{reason}; resume with the original arguments and an unchanged checkpoint");
        self.fault("workflow_resume_mismatch", message, Phase::Validation)
    }

    fn fault(&self, code: &str, message: String, phase: Phase) -> Fault {
        Fault::new(Category::Workflow, code, message).with("checkpoint", &self.checkpoint).with("failed_phase", phase)
    }
}

fn submit(api: Api, request: Request, key: &LogicalKey) -> Result<Id> {
    let submitted = api.write(request, key)?;
    Id::deserialize(&submitted.data["id"]).map_err(|_| {
        Fault::wrong_shape(submitted.operation_id, "does not name the job, which was submitted").retryable(true)
    })
}
