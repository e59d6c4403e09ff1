//! Submitting, watching and cancelling model jobs.

use bulkhead_sdk::Tool;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{mutation, read};
use crate::Object;
use crate::api::operation::{self, Operation};
use crate::api::preflight::{self, Capability};
use crate::api::{Answer, Api, Request};
use crate::arguments::{Count, Cursor, Id, Limit, LogicalKey, Seconds};
use crate::fault::Result;
use crate::outcome::Outcome;
use crate::paging;
use crate::review::Review;
use crate::waiting::{JobKind, Patience};

pub fn tools() -> Vec<Tool> {
    vec![
        read("model_jobs_list", list),
        read("model_job_get", |api, job| get(api, operation::GET_MODEL_JOB, job))
            .description("Reads a model job's kind, status and times."),
        read("model_job_observation_get", |api, job| get(api, operation::GET_MODEL_JOB_OBSERVATION, job)).description(
            "Reads how far a model job has come, whether its worker is alive, and if it can be cancelled.",
        ),
        read("model_job_observations_list", list_observations),
        read("model_job_result_get", result),
        read("model_job_wait", wait),
        mutation("model_train", train)
            .previews()
            .approval("Trains the campaign's model on its current experiments. Training uses paid computing time."),
        mutation("model_ask", ask),
        mutation("model_predict", predict),
        mutation("model_job_cancel", cancel)
            .destructive()
            .previews()
            .approval("Cancels the model job. The work that it has done so far is lost."),
    ]
}

/// Lists one page of a campaign's model jobs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    campaign_id: Id,
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
    kind: Option<JobKind>,
    status: Option<Status>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Planned,
    Queued,
    Running,
    Done,
    Failed,
    Canceled,
}

fn list(api: Api, arguments: List) -> Result<Outcome> {
    let request = |limit| {
        Request::new(operation::LIST_MODEL_JOBS, &[&arguments.campaign_id])
            .page(limit, &arguments.cursor)
            .filter("kind", &arguments.kind)
            .filter("status", &arguments.status)
    };
    api.page(arguments.limit.0, request, Answer::plain)
}

/// Lists one page of observations, for all of a campaign's model jobs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListObservations {
    campaign_id: Id,
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
}

fn list_observations(api: Api, ListObservations { campaign_id, limit, cursor }: ListObservations) -> Result<Outcome> {
    let request = |limit| Request::new(operation::LIST_MODEL_JOB_OBSERVATIONS, &[&campaign_id]).page(limit, &cursor);
    api.page(limit.0, request, Answer::plain)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Job {
    campaign_id: Id,
    job_id: Id,
}

fn get(api: Api, operation: &'static Operation, Job { campaign_id, job_id }: Job) -> Result<Outcome> {
    Ok(api.read(Request::new(operation, &[&campaign_id, &job_id]))?.plain().of_job(job_id))
}

/// Reads the result of a model job that is done. A long one comes in pages.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadResult {
    campaign_id: Id,
    job_id: Id,
    cursor: Option<Cursor>,
}

fn result(api: Api, ReadResult { campaign_id, job_id, cursor }: ReadResult) -> Result<Outcome> {
    let whole = get(api, operation::GET_MODEL_JOB_RESULT, Job { campaign_id, job_id })?;
    paging::of_result(whole, &cursor, api.settings.result_budget())
}

/// Waits up to 30 seconds for a model job and returns its result, in pages if it is long. After
/// job_wait_timeout the job is still going, and you can wait again. It never submits or cancels anything.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wait {
    campaign_id: Id,
    job_id: Id,
    #[serde(default = "Seconds::longest_wait")]
    timeout_seconds: Seconds,
    #[serde(default = "Seconds::usual_interval")]
    poll_interval_seconds: Seconds,
    cursor: Option<Cursor>,
}

fn wait(api: Api, arguments: Wait) -> Result<Outcome> {
    let patience = Patience::new(arguments.timeout_seconds, arguments.poll_interval_seconds);
    preflight::require(patience.limit(api), &[Capability::Jobs, Capability::Observations])?;
    let result = patience.wait(api, &arguments.campaign_id, &arguments.job_id)?;
    let whole = Outcome::new("waitModelJob", json!(result)).of_job(arguments.job_id);
    paging::of_result(whole, &arguments.cursor, api.settings.result_budget())
}

/// Starts training the campaign's model and returns the job at once. Training costs computing
/// time, so do it only when the user wants it. A person must approve the call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Train {
    campaign_id: Id,
    logical_key: LogicalKey,
}

fn train(api: Api, Train { campaign_id, logical_key }: Train) -> Result<Outcome> {
    preflight::require(api, &[Capability::Jobs])?;
    Review::of(api, "Train the model", &campaign_id)?.give()?;
    submit(api, Request::new(operation::CREATE_TRAINING_JOB, &[&campaign_id]).empty_body(), &logical_key)
}

/// Starts a job that suggests new experiments, and returns it at once. It never trains: a missing
/// or stale model gives training_required.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ask {
    campaign_id: Id,
    logical_key: LogicalKey,
    /// How many experiments to suggest.
    n: Count,
}

fn ask(api: Api, Ask { campaign_id, logical_key, n }: Ask) -> Result<Outcome> {
    submit(api, Request::new(operation::CREATE_ASK_JOB, &[&campaign_id]).json(&json!({"n": n})), &logical_key)
}

/// Starts a job that predicts the outputs for given inputs, and returns it at once. It never
/// trains: a missing or stale model gives training_required.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Predict {
    campaign_id: Id,
    logical_key: LogicalKey,
    #[schemars(length(min = 1, max = 500))]
    rows: Vec<Inputs>,
}

/// Values by input key.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(extend("minProperties" = 1))]
struct Inputs(Object);

fn predict(api: Api, Predict { campaign_id, logical_key, rows }: Predict) -> Result<Outcome> {
    let request = Request::new(operation::CREATE_PREDICTION_JOB, &[&campaign_id]).json(&json!({"rows": rows}));
    submit(api, request, &logical_key)
}

/// Asks the server to cancel a model job. The job may finish first, so go by the status that comes
/// back. A person must approve the call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Cancel {
    campaign_id: Id,
    job_id: Id,
    logical_key: LogicalKey,
}

fn cancel(api: Api, Cancel { campaign_id, job_id, logical_key }: Cancel) -> Result<Outcome> {
    preflight::require(api, &[Capability::Jobs])?;
    Review::of(api, "Cancel a job", &campaign_id)?.job(&job_id)?.give()?;
    submit(api, Request::new(operation::CANCEL_MODEL_JOB, &[&campaign_id, &job_id]).empty_body(), &logical_key)
}

fn submit(api: Api, request: Request, key: &LogicalKey) -> Result<Outcome> {
    let mut outcome = api.write(request, key)?;
    outcome.meta.job_id = Id::deserialize(&outcome.data["id"]).ok();
    Ok(outcome.project(|job| {
        json!({
            "campaign_id": job["campaign_id"],
            "job_id": job["id"],
            "kind": job["kind"],
            "status": job["status"],
            "result_available": job["result_available"],
            "created_at": job["created_at"],
            "updated_at": job["updated_at"],
        })
    }))
}
