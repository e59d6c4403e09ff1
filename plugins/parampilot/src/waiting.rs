//! Waiting for a model job. Nothing here submits or cancels one.

use std::collections::BTreeMap;
use std::time::Duration;

use bulkhead_sdk::{call, system};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::{Answer, Api, Request, operation};
use crate::arguments::{Id, Seconds};
use crate::fault::{Category, Fault, Result};
use crate::scrub;

/// However short the wait, the server gets this long for its first answer.
const FIRST_LOOK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum JobKind {
    Train,
    Ask,
    Predict,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum JobResult {
    Train(Trained),
    Ask(Asked),
    Predict(Predicted),
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Trained {
    #[schemars(with = "String", extend("const" = "train"))]
    kind: JobKind,
    pub model_revision: String,
    artifact_ready: bool,
    grid_predictions_ready: bool,
    shap_results_ready: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Asked {
    #[schemars(with = "String", extend("const" = "ask"))]
    kind: JobKind,
    #[schemars(length(max = 500))]
    pub created_experiment_ids: Vec<Id>,
}

#[derive(Serialize, Deserialize)]
pub struct Predicted {
    kind: JobKind,
    predictions: Vec<BTreeMap<String, Prediction>>,
}

#[derive(Serialize, Deserialize)]
struct Prediction {
    mean: Option<f64>,
    std: Option<f64>,
}

/// One allowance of time, for all the waits of a call and the requests inside them.
pub struct Patience {
    start: Duration,
    timeout: Duration,
    interval: Duration,
}

impl Patience {
    pub fn new(timeout: Seconds, interval: Seconds) -> Self {
        Self { start: system::monotonic(), timeout: timeout.into(), interval: interval.into() }
    }

    pub fn limit<'a>(&self, api: Api<'a>) -> Api<'a> {
        api.within(self.left().max(FIRST_LOOK))
    }

    pub fn wait(&self, api: Api, campaign: &Id, job: &Id) -> Result<JobResult> {
        let mut last_observation = None;
        self.poll(self.limit(api), campaign, job, &mut last_observation).map_err(|fault| {
            fault.with("campaign_id", campaign).with("job_id", job).with("last_observation", last_observation)
        })
    }

    fn poll(&self, api: Api, campaign: &Id, job: &Id, last_observation: &mut Option<Value>) -> Result<JobResult> {
        let failed = |cause: Fault| match cause.category == Category::Transport && api.time_left().is_zero() {
            true => timed_out().with("cause", cause),
            false => lost_sight(cause),
        };
        loop {
            let answer = observe(api, campaign, job).map_err(failed)?;
            let observation = &answer.body;
            *last_observation = Some(public_part(observation));
            match observation["status"].as_str() {
                Some("done") => return result(api, campaign, job).map_err(failed),
                Some("failed") => return Err(ended("job_failed", "the job failed", observation)),
                Some("canceled") => return Err(ended("job_canceled", "the job was cancelled", observation)),
                status => {
                    let stage = observation["progress"]["stage"].as_str().or(status);
                    call::progress(self.spent().as_secs_f64(), Some(self.timeout.as_secs_f64()), stage);
                }
            }
            let pause = answer.retry_after().unwrap_or_default().max(self.interval);
            let left = self.left().min(api.time_left());
            call::sleep(pause.min(left));
            if pause >= left {
                return Err(timed_out());
            }
        }
    }

    fn spent(&self) -> Duration {
        system::monotonic() - self.start
    }

    fn left(&self) -> Duration {
        self.timeout.saturating_sub(self.spent())
    }
}

pub fn observe(api: Api, campaign: &Id, job: &Id) -> Result<Answer> {
    api.read(Request::new(operation::GET_MODEL_JOB_OBSERVATION, &[campaign, job]))
}

pub fn result(api: Api, campaign: &Id, job: &Id) -> Result<JobResult> {
    let body = api.read(Request::new(operation::GET_MODEL_JOB_RESULT, &[campaign, job]))?.body;
    let result = JobKind::deserialize(&body["kind"]).and_then(|kind| match kind {
        JobKind::Train => Trained::deserialize(&body).map(JobResult::Train),
        JobKind::Ask => Asked::deserialize(&body).map(JobResult::Ask),
        JobKind::Predict => Predicted::deserialize(&body).map(JobResult::Predict),
    });
    result.map_err(|error| {
        let fault = scrub::text(&format!("is not a job's result: {error}"));
        Fault::wrong_shape(operation::GET_MODEL_JOB_RESULT.id, &fault)
    })
}

fn timed_out() -> Fault {
    Fault::new(Category::Job, "job_wait_timeout", "time ran out; the job was not cancelled, so you can wait again")
        .retryable(true)
}

fn lost_sight(cause: Fault) -> Fault {
    let code = match (cause.category, cause.status()) {
        (_, Some(401)) => "job_authentication_lost",
        (Category::Compatibility, _) => "job_compatibility_lost",
        _ => "job_polling_failed",
    };
    Fault::new(Category::Job, code, format!("the job could not be read, and was not cancelled: {}", cause.message))
        .retryable(cause.retryable)
        .with("cause", cause)
}

fn ended(code: &str, what: &str, observation: &Value) -> Fault {
    let message = match observation["terminal_error"]["message"].as_str() {
        Some(reason) => format!("{what}: {}", scrub::text(reason)),
        None => what.into(),
    };
    Fault::new(Category::Job, code, message)
}

/// An observation for an error's context: without a worker's free text or unknown fields.
fn public_part(observation: &Value) -> Value {
    let pick = |from: &Value, keys: &[&str]| match from.is_object() {
        true => keys.iter().filter_map(|&key| Some((key, from.get(key)?.clone()))).collect(),
        false => Value::Null,
    };
    let keys =
        ["id", "campaign_id", "depends_on_job_id", "kind", "status", "progress", "liveness", "available_actions"];
    let mut public = pick(observation, &keys);
    public["terminal_error"] = match &observation["terminal_error"] {
        Value::Null => Value::Null,
        error => {
            let context =
                pick(&error["context"], &["model_state", "required_model_revision", "trained_model_revision"]);
            json!({"code": error["code"], "context": context})
        }
    };
    public
}
