//! What an approver reads of a call: the names behind its ids, and its rows summed up.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::{Preview, text};
use serde_json::{Value, json};

use crate::api::{Api, Request, operation};
use crate::arguments::{Id, Row};
use crate::fault::Result;

const NOT_FOUND: &str = "not found on the server";
const MAX_NAMED: usize = 5;

pub struct Review<'a> {
    api: Api<'a>,
    id: &'a Id,
    campaign: Value,
    preview: Preview,
}

impl<'a> Review<'a> {
    pub fn of(api: Api<'a>, title: &str, id: &'a Id) -> Result<Self> {
        let campaign = look_up(api, Request::new(operation::GET_CAMPAIGN, &[id]))?;
        Ok(Self { preview: Preview::new(title).fact("Campaign", named(&campaign["name"])), api, id, campaign })
    }

    pub fn give(self) -> Result<()> {
        Ok(self.preview.give(&())?)
    }

    pub fn experiment(self, id: &Id) -> Result<Self> {
        let experiment = look_up(self.api, Request::new(operation::GET_EXPERIMENT, &[self.id, id]))?;
        let review = self.fact("Experiment", named(&experiment["labcode"]));
        let parts = [("Inputs", &experiment["inputs"]), ("Outputs", &experiment["outputs"])];
        Ok(parts
            .into_iter()
            .filter(|(_, values)| !values.is_null())
            .fold(review, |review, (name, values)| review.fact(name, values)))
    }

    /// Its status is left out, as a proof must outlast the job's progress.
    pub fn job(self, id: &Id) -> Result<Self> {
        let job = look_up(self.api, Request::new(operation::GET_MODEL_JOB, &[self.id, id]))?;
        let described = job["kind"].as_str().map(|kind| format!("{kind}, submitted {}", named(&job["created_at"])));
        Ok(self.fact("Job", described.as_deref().unwrap_or(NOT_FOUND)))
    }

    pub fn grant(self, id: &Id) -> Result<Self> {
        let request = Request::new(operation::LIST_CAMPAIGN_ACCESS_GRANTS, &[self.id]).page(500, &None);
        let user = named(&with_id(&look_up(self.api, request)?["items"], id)["username"]);
        Ok(self.fact("User", user))
    }

    pub fn source(self, id: &Id) -> Result<Self> {
        let source = look_up(self.api, Request::new(operation::GET_CAMPAIGN, &[id]))?;
        Ok(self.fact("From", named(&source["name"])))
    }

    pub fn link(self, id: &Id) -> Self {
        let source = named(&with_id(&self.campaign["transfer_links"], id)["source_campaign_name"]);
        self.fact("From", source)
    }

    pub fn effects(self, new: usize) -> Self {
        let old = self.campaign["effects"].as_array().map_or(0, Vec::len);
        self.fact("Effects", format!("{new} in place of {old}"))
    }

    /// With the range of each column, in which a slipped unit or decimal point stands out.
    pub fn rows(self, rows: &[Row]) -> Self {
        let rows: Vec<Value> = rows.iter().map(|row| json!(row)).collect();
        let labels: Vec<_> = rows.iter().filter_map(|row| row["labcode"].as_str()).collect();
        let is_measured = |row: &&Value| {
            row["outputs"].as_object().is_some_and(|outputs| outputs.values().any(|value| !value.is_null()))
        };
        let mut review = self.fact(
            "Rows",
            format!("{}, of which {} have measurements", rows.len(), rows.iter().filter(is_measured).count()),
        );
        if !labels.is_empty() {
            review = review.fact("Replaces, if they exist", text::listed(&labels, MAX_NAMED));
        }
        let mut columns = BTreeMap::<_, Vec<&Value>>::new();
        for (part, role) in [("inputs", "input"), ("outputs", "output"), ("extra_fields", "field")] {
            for (key, value) in rows.iter().filter_map(|row| row[part].as_object()).flatten() {
                columns
                    .entry((role == "field", role, key))
                    .or_default()
                    .extend(Some(value).filter(|value| !value.is_null()));
            }
        }
        let table = columns
            .iter()
            .map(|((_, role, key), values)| [format!("{role} {key}"), values.len().to_string(), range(values)]);
        Self { preview: review.preview.table(["Column", "Rows", "Values"], table), ..review }
    }

    fn fact(self, name: &str, value: impl ToString) -> Self {
        Self { preview: self.preview.fact(name, value), ..self }
    }
}

/// Null for what is gone or closed to the user. A deletion whose outcome is unknown must be possible to repeat.
fn look_up(api: Api, request: Request) -> Result<Value> {
    match api.read(request) {
        Err(fault) if matches!(fault.status(), Some(403 | 404)) => Ok(Value::Null),
        answer => Ok(answer?.body),
    }
}

fn with_id<'a>(list: &'a Value, id: &Id) -> &'a Value {
    list.as_array().into_iter().flatten().find(|item| item["id"] == id.as_ref()).unwrap_or(&Value::Null)
}

fn named(name: &Value) -> String {
    name.as_str().unwrap_or(NOT_FOUND).into()
}

fn range(values: &[&Value]) -> String {
    let mut numbers: Vec<_> = values.iter().filter_map(|value| Some((value.as_f64()?, value))).collect();
    numbers.sort_by(|one, other| one.0.total_cmp(&other.0));
    let span = numbers.first().zip(numbers.last()).map(|((_, least), (_, most))| match least == most {
        true => least.to_string(),
        false => format!("{least} to {most}"),
    });
    let others: BTreeSet<_> = values.iter().filter(|value| !value.is_number()).map(ToString::to_string).collect();
    text::listed(&Vec::from_iter(span.into_iter().chain(others)), MAX_NAMED)
}
