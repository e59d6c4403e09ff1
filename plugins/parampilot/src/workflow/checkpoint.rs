//! How far a workflow has come. The format is that of parampilot-mcp, digests included.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Order;
use crate::arguments::{Count, Id, LogicalKey, Row};
use crate::canonical;
use crate::waiting::{Asked, Trained};

// The optional fields are always written. They may be absent on the way back, because clients are
// shown schemas without null.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    #[schemars(extend("const" = 1))]
    version: u32,
    storage: Storage,
    pub campaign_id: Id,
    #[schemars(regex(pattern = "^[0-9a-f]{64}$"))]
    request_fingerprint: String,
    experiment_count: Count,
    requested_suggestions: Count,
    pub stage: Stage,
    pub idempotency_keys: Keys,
    pub training_job_id: Option<Id>,
    pub training_result: Option<Trained>,
    pub ask_job_id: Option<Id>,
    pub ask_result: Option<Asked>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Storage {
    CallerHeld,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Initialized,
    ExperimentsUpserted,
    TrainingSubmitted,
    TrainingCompleted,
    AskSubmitted,
    AskCompleted,
    Completed,
}

// The workflow never cancels. Its two keys for that are for the caller to give to model_job_cancel.
#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Keys {
    #[schemars(with = "String")]
    pub experiments: LogicalKey,
    #[schemars(with = "String")]
    pub training: LogicalKey,
    #[schemars(with = "String")]
    pub ask: LogicalKey,
    #[schemars(with = "String")]
    training_cancel: LogicalKey,
    #[schemars(with = "String")]
    ask_cancel: LogicalKey,
}

impl Checkpoint {
    pub fn new(order: &Order) -> Self {
        let hash = canonical::sha256(order.workflow_key.as_ref());
        let key = |step: &str| LogicalKey(format!("ppw1.{step}.{hash}"));
        Self {
            version: 1,
            storage: Storage::CallerHeld,
            campaign_id: order.campaign_id.clone(),
            request_fingerprint: fingerprint(order),
            experiment_count: Count(order.items.len()),
            requested_suggestions: order.n,
            stage: Stage::Initialized,
            idempotency_keys: Keys {
                experiments: key("experiments"),
                training: key("training"),
                ask: key("ask"),
                training_cancel: key("training_cancel"),
                ask_cancel: key("ask_cancel"),
            },
            training_job_id: None,
            training_result: None,
            ask_job_id: None,
            ask_result: None,
        }
    }

    /// Each optional field must be set from its stage on, and not before.
    pub fn check_consistency(&self) -> Result<(), String> {
        let fields = [
            ("training_job_id", self.training_job_id.is_some(), Stage::TrainingSubmitted),
            ("training_result", self.training_result.is_some(), Stage::TrainingCompleted),
            ("ask_job_id", self.ask_job_id.is_some(), Stage::AskSubmitted),
            ("ask_result", self.ask_result.is_some(), Stage::AskCompleted),
        ];
        match fields.into_iter().find(|&(_, is_set, from)| is_set != (self.stage >= from)) {
            Some((field, ..)) => Err(format!(
                "the checkpoint's `{field}` does not fit its stage {}; pass it as it was returned",
                json!(self.stage)
            )),
            None => Ok(()),
        }
    }

    pub fn difference_from(&self, order: &Order) -> Option<&'static str> {
        let fresh = Self::new(order);
        let differences = [
            (self.campaign_id != fresh.campaign_id, "another campaign"),
            (self.idempotency_keys != fresh.idempotency_keys, "another workflow_key"),
            (self.requested_suggestions != fresh.requested_suggestions, "another n"),
            (self.experiment_count != fresh.experiment_count, "another number of items"),
            (self.request_fingerprint != fresh.request_fingerprint, "other items"),
        ];
        differences.into_iter().find_map(|(differs, difference)| differs.then_some(difference))
    }
}

fn fingerprint(order: &Order) -> String {
    let items: Value = order.items.iter().map(canonical_row).collect();
    let request = json!({"campaign_id": order.campaign_id, "experiments": {"items": items}, "n": order.n});
    canonical::sha256(canonical::ascii_json(&request))
}

fn canonical_row(row: &Row) -> Value {
    let mut canonical = json!(row);
    if let Some(fields) = canonical.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
    if let Some(Some(time)) = &row.performed_at {
        canonical["performed_at"] = canonical_time(time).into();
    }
    canonical
}

/// An RFC 3339 time as Pydantic writes it: `Z` for UTC, and six decimals or none.
fn canonical_time(time: &str) -> String {
    let time = time.to_ascii_uppercase().replace(' ', "T");
    let Some((whole_seconds, rest)) = time.split_at_checked("2026-01-01T00:00:00".len()) else { return time };
    let rest = rest.trim_start_matches('.');
    let offset = rest.trim_start_matches(|character: char| character.is_ascii_digit());
    let fraction = format!(".{:0<6.6}", &rest[..rest.len() - offset.len()]);
    let fraction = if fraction == ".000000" { "" } else { &fraction };
    let offset = if offset.ends_with("00:00") { "Z" } else { offset };
    format!("{whole_seconds}{fraction}{offset}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(change: Value) -> Order {
        let mut order = json!({
            "campaign_id": "00000000-0000-0000-0000-000000000001", "n": 2, "workflow_key": "workflow-0001",
            "items": [{"labcode": "ü", "inputs": {"x": 0.5, "z": null}, "outputs": null}],
        });
        order.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        serde_json::from_value(order).unwrap()
    }

    #[test]
    fn keys_and_fingerprint_equal_those_of_parampilot_mcp() {
        let checkpoint = Checkpoint::new(&order(json!({})));
        assert_eq!(checkpoint.request_fingerprint, "01337d398d65ae9bb5731b5cea654b92c50f62c75f63a554ef2ec0e6f3aa802b");
        assert_eq!(
            checkpoint.idempotency_keys.ask.as_ref(),
            "ppw1.ask.94502ce56d0a57f85e0c4b8cddfd64cf9ef7ff771d7b8d04d014b775c610ad88"
        );
    }

    #[test]
    fn times_are_spelled_one_way() {
        assert_eq!(canonical_time("2026-03-01t14:30:00.000+00:00"), "2026-03-01T14:30:00Z");
        assert_eq!(canonical_time("2026-03-01T14:30:00.25-05:00"), "2026-03-01T14:30:00.250000-05:00");
    }

    #[test]
    fn a_changed_order_is_named() {
        let checkpoint = Checkpoint::new(&order(json!({})));
        let difference = |change| checkpoint.difference_from(&order(change));
        assert_eq!(difference(json!({"timeout_seconds": 5})), None);
        assert_eq!(difference(json!({"n": 3})), Some("another n"));
        assert_eq!(difference(json!({"items": [{"labcode": "u"}]})), Some("other items"));
        assert_eq!(difference(json!({"workflow_key": "workflow-0002"})), Some("another workflow_key"));
    }

    #[test]
    fn a_stage_needs_its_fields() {
        let mut checkpoint = Checkpoint::new(&order(json!({})));
        assert!(checkpoint.check_consistency().is_ok());
        checkpoint.stage = Stage::TrainingSubmitted;
        assert!(checkpoint.check_consistency().unwrap_err().contains("training_job_id"));
    }
}
