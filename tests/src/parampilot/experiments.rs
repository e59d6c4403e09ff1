//! A campaign's experiments. The stand-in inherits none through transfer links, and groups none.

use serde_json::{Value, json};

use super::campaigns::{Campaign, elements};
use super::state::Clock;
use super::{Call, Reply};

pub struct Experiment {
    fields: Value,
    version: u32,
}

impl Experiment {
    fn apply(&mut self, row: &Value, clock: &Clock) {
        if row["outputs"].as_object().is_some_and(|outputs| !outputs.is_empty()) {
            self.fields["status"] = "done".into();
        }
        for (field, value) in row.as_object().unwrap().iter().filter(|(_, value)| !value.is_null()) {
            self.fields[field] = value.clone();
        }
        self.fields["updated_at"] = clock.now().into();
        self.version += 1;
    }

    fn reply(&self) -> Reply {
        Reply::ok(&self.fields).with_header("ETag", format!("\"experiment-v{}\"", self.version))
    }
}

impl Campaign {
    pub fn perform_on_experiments(&mut self, call: &Call, clock: &mut Clock) -> Result<Reply, Reply> {
        let Some(id) = call.ids.get(1) else {
            return if call.operation == "batchUpsertExperiments" { self.upsert(call, clock) } else { self.list(call) };
        };
        let index = self.experiments.iter().position(|experiment| experiment.fields["id"] == *id);
        let index = index.ok_or_else(Reply::not_found)?;
        match call.operation {
            "getExperiment" => Ok(self.experiments[index].reply()),
            "patchExperiment" => {
                self.data_version += 1;
                self.experiments[index].apply(&call.body, clock);
                Ok(self.experiments[index].reply())
            }
            _ => {
                self.data_version += 1;
                self.experiments.remove(index);
                Ok(Reply::ok(json!({"id": id, "deleted": true})))
            }
        }
    }

    /// Adds a pending experiment, and returns its id.
    pub fn add_experiment(&mut self, clock: &mut Clock) -> String {
        let id = clock.id();
        let fields = json!({
            "id": id, "campaign_id": self.id, "labcode": format!("{}{}", self.default_labcode, self.experiments.len()),
            "status": "pending", "inputs": {}, "outputs": {}, "valid_outputs": {}, "extra_fields": {},
            "desirability": {}, "predictions": null, "proposed_by_strategy": null, "total_score": null,
            "created_at": clock.now(), "updated_at": clock.now(),
        });
        self.experiments.push(Experiment { fields, version: 0 });
        id
    }

    fn list(&self, call: &Call) -> Result<Reply, Reply> {
        let ids = call.parameters("ids");
        let all = self.experiments.iter().map(|experiment| &experiment.fields);
        let chosen = all.filter(|fields| ids.is_empty() || ids.contains(&fields["id"].as_str().unwrap()));
        call.page(call.filter(chosen.cloned().collect(), &["status"]))
    }

    /// Commits all rows or none.
    fn upsert(&mut self, call: &Call, clock: &mut Clock) -> Result<Reply, Reply> {
        self.require_started()?;
        let rows = elements(&call.body["items"]);
        if let Some(index) = rows.iter().position(|row| row["inputs"]["x"].is_string()) {
            return Err(Reply::invalid(json!(["items", index, "inputs", "x"]), "This input is a number."));
        }
        self.data_version += 1;
        let upsert = |(index, row): (usize, &Value)| {
            let known = self.experiments.iter().position(|experiment| experiment.fields["labcode"] == row["labcode"]);
            let position = known.unwrap_or_else(|| {
                self.add_experiment(clock);
                self.experiments.len() - 1
            });
            self.experiments[position].apply(row, clock);
            json!({"index": index, "created": known.is_none(), "experiment": self.experiments[position].fields})
        };
        Ok(Reply::ok(json!({"items": rows.iter().enumerate().map(upsert).collect::<Vec<_>>()})))
    }
}
