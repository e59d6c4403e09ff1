//! The envelope of a successful call, and its size budget.

use serde::Serialize;
use serde_json::Value;

use crate::arguments::Id;
use crate::fault::{Fault, Result};
use crate::size::size;

/// Room for the envelope's `tool`, whose name has at most 48 characters.
const TOOL_BYTES: usize = 64;

#[derive(Serialize)]
pub struct Outcome {
    pub operation_id: &'static str,
    pub data: Value,
    pub meta: Meta,
    /// The server has changed something, so the call must not fail any more.
    #[serde(skip)]
    pub committed: bool,
}

#[derive(Default, Serialize)]
pub struct Meta {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replayed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub knowledge_version: Option<&'static str>,
    /// The keys of `data` that were left out to fit the budget.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub omitted: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Outcome {
    pub fn new(operation_id: &'static str, data: Value) -> Self {
        Self { operation_id, data, meta: Meta::default(), committed: false }
    }

    pub fn project(self, projection: impl FnOnce(&Value) -> Value) -> Self {
        Self { data: projection(&self.data), ..self }
    }

    pub fn of_job(mut self, job: Id) -> Self {
        self.meta.job_id = Some(job);
        self
    }

    pub fn size(&self) -> usize {
        TOOL_BYTES + size(self)
    }

    /// A read that is too large fails. A write gives up its largest fields instead.
    pub fn fit(mut self, budget: usize) -> Result<Self> {
        while self.size() > budget {
            if !self.committed {
                return Err(self.too_large(budget));
            }
            let Some(fields) = self.data.as_object_mut() else { break };
            let largest = fields.iter().max_by_key(|(_, field)| size(field)).map(|(key, _)| key.clone());
            let Some(largest) = largest else { break };
            fields.shift_remove(&largest);
            self.meta.omitted.push(largest);
        }
        Ok(self)
    }

    fn too_large(self, budget: usize) -> Fault {
        let mut fault = Fault::over_budget(format!(
            "the result has {} bytes and the budget is {budget}; the admin can raise it with \
             `bulkhead grant parampilot settings.result_budget_kb={}`",
            self.size(),
            self.size().div_ceil(1024).next_power_of_two()
        ));
        if let Some(job) = self.meta.job_id {
            fault = fault.with("job_id", job);
        }
        if let Some(revision) = self.meta.revision {
            fault = fault.with("current_revision", revision);
        }
        fault
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Outcome;

    fn large() -> Outcome {
        Outcome::new("op", json!({"id": "c1", "domain": "d".repeat(900), "strategy": "s".repeat(2000)}))
    }

    #[test]
    fn a_committed_write_sheds_fields_and_keeps_its_id() {
        let fitted = Outcome { committed: true, ..large() }.fit(1200).unwrap();
        assert_eq!(fitted.meta.omitted, ["strategy"]);
        assert_eq!(fitted.data["id"], "c1");
    }

    #[test]
    fn a_read_over_the_budget_fails() {
        assert_eq!(large().fit(1200).err().unwrap().code, "result_budget_exceeded");
    }
}
