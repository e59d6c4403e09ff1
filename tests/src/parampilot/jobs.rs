//! Model jobs. A job moves on by one state whenever it is observed, so no test depends on time.

use serde_json::{Value, json};

use super::campaigns::{Campaign, elements};
use super::state::Clock;
use super::{Call, Reply};

/// What happens to a running job.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pace {
    #[default]
    Finish,
    /// Jobs of this kind keep running.
    Hold(&'static str),
    /// Jobs of this kind fail.
    Fail(&'static str),
}

pub struct Job {
    id: String,
    pub kind: &'static str,
    pub status: &'static str,
    request: Value,
    result: Value,
    created_at: String,
}

impl Job {
    fn is_active(&self) -> bool {
        ["queued", "running"].contains(&self.status)
    }

    fn terminal_error(&self) -> Value {
        match self.status {
            "failed" => json!({"code": "job_failed", "message": "The fit did not converge."}),
            "canceled" => json!({"code": "job_canceled", "message": "The job was canceled."}),
            _ => Value::Null,
        }
    }

    fn record(&self, campaign: &str) -> Value {
        json!({
            "id": self.id, "campaign_id": campaign, "kind": self.kind, "status": self.status,
            "depends_on_job_id": null, "terminal_error": self.terminal_error(),
            "result_available": self.status == "done", "claimed_at": null,
            "created_at": self.created_at, "queued_at": self.created_at, "updated_at": self.created_at,
        })
    }

    fn observation(&self, campaign: &str) -> Value {
        let is_running = self.status == "running";
        let progress = json!({"contract_version": 1, "stage": "fitting_model", "detail": null, "changed_at": null});
        json!({
            "id": self.id, "campaign_id": campaign, "kind": self.kind, "status": self.status,
            "depends_on_job_id": null, "terminal_error": self.terminal_error(),
            "available_actions": {"can_cancel": self.is_active(), "can_queue": false},
            "liveness": {
                "state": if is_running { "active" } else { "not_applicable" },
                "checked_at": self.created_at, "last_contact_at": null,
            },
            "progress": is_running.then_some(progress),
        })
    }
}

impl Campaign {
    pub fn perform_on_jobs(&mut self, call: &Call, clock: &mut Clock, pace: Pace) -> Result<Reply, Reply> {
        let Some(id) = call.ids.get(1) else {
            let all = |view: fn(&Job, &str) -> Value| self.jobs.iter().map(|job| view(job, &self.id)).collect();
            return match call.operation {
                "listModelJobs" => call.page(call.filter(all(Job::record), &["kind", "status"])),
                "listModelJobObservations" => call.page(all(Job::observation)),
                "createTrainingJob" => self.submit("train", call, clock),
                "createAskJob" => self.submit("ask", call, clock),
                _ => self.submit("predict", call, clock),
            };
        };
        let index = self.jobs.iter().position(|job| job.id == *id).ok_or_else(Reply::not_found)?;
        if call.operation == "getModelJobObservation" {
            self.advance(index, clock, pace);
        }
        let job = &mut self.jobs[index];
        match (call.operation, job.status) {
            ("getModelJob", _) => Ok(Reply::ok(job.record(&self.id))),
            ("getModelJobObservation", _) => Ok(Reply::ok(job.observation(&self.id))),
            ("getModelJobResult", "done") => Ok(Reply::ok(&job.result)),
            ("getModelJobResult", "failed") => Err(Reply::error(409, "job_failed", "The job failed.")),
            ("getModelJobResult", "canceled") => Err(Reply::error(409, "job_canceled", "The job was canceled.")),
            ("getModelJobResult", _) => Err(Reply::error(409, "job_not_complete", "The job has not ended.")),
            _ => {
                if job.is_active() {
                    job.status = "canceled";
                }
                Ok(Reply::ok(job.record(&self.id)))
            }
        }
    }

    fn submit(&mut self, kind: &'static str, call: &Call, clock: &mut Clock) -> Result<Reply, Reply> {
        self.require_started()?;
        if self.jobs.iter().any(|job| job.kind == "train" && job.is_active()) {
            return Err(Reply::error(423, "model_busy", "The model is being trained."));
        }
        if kind != "train" && self.model_state() != "current" {
            let context = json!({
                "model_state": self.model_state(),
                "required_model_revision": model_revision(self.data_version),
                "trained_model_revision": self.trained_version.map(model_revision),
            });
            return Err(Reply::error(409, "training_required", "Train the model.").with_detail("context", context));
        }
        let (id, request) = (clock.id(), call.body.clone());
        let job = Job { id, kind, status: "queued", request, result: Value::Null, created_at: clock.now() };
        let location = format!("{}/campaigns/{}/model/jobs/{}/", super::operations::ROOT, self.id, job.id);
        let reply = Reply::new(202, job.record(&self.id)).with_header("Location", location);
        self.jobs.push(job);
        Ok(reply)
    }

    fn advance(&mut self, index: usize, clock: &mut Clock, pace: Pace) {
        let Job { kind, status, .. } = self.jobs[index];
        self.jobs[index].status = match status {
            "queued" => "running",
            "running" if pace == Pace::Fail(kind) => "failed",
            "running" if pace != Pace::Hold(kind) => {
                self.jobs[index].result = self.compute(kind, &self.jobs[index].request.clone(), clock);
                "done"
            }
            _ => status,
        };
    }

    fn compute(&mut self, kind: &str, request: &Value, clock: &mut Clock) -> Value {
        match kind {
            "train" => {
                self.trained_version = Some(self.data_version);
                json!({
                    "kind": kind, "model_revision": model_revision(self.data_version),
                    "artifact_ready": true, "grid_predictions_ready": false, "shap_results_ready": false,
                })
            }
            "ask" => {
                let mut ids: Vec<_> = (0..request["n"].as_u64().unwrap()).map(|_| self.add_experiment(clock)).collect();
                // Unlike the order of a listing.
                ids.reverse();
                json!({"kind": kind, "created_experiment_ids": ids})
            }
            _ => {
                let predict = |row: &Value| json!({"y": {"mean": row["x"].as_f64().map(|x| x * 2.0), "std": 0.25}});
                json!({"kind": kind, "predictions": elements(&request["rows"]).iter().map(predict).collect::<Vec<_>>()})
            }
        }
    }
}

fn model_revision(version: u32) -> String {
    format!("model-{version}")
}
