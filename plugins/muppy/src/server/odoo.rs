//! Search, write and call on Odoo's models, over either transport.

use std::cmp::Reverse;
use std::time::Duration;

use bulkhead_sdk::http::CredentialKind;
use bulkhead_sdk::text::shortened;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde_json::{Value, json};

use super::mcp::Mcp;
use super::rpc;
use crate::fault::{Code, Fault, Result};
use crate::model::{MAX_TEXT_CHARACTERS, Time};
use crate::settings::{Settings, TransportName};

pub enum Odoo<'a> {
    Mcp(Mcp<'a>),
    /// The route that Odoo's own web client uses.
    Web(Duration),
}

pub struct Search<'a> {
    model: &'a str,
    domain: Vec<Value>,
    fields: Vec<&'a str>,
    newest: Option<usize>,
}

pub struct Record(Value);

impl<'a> Odoo<'a> {
    pub fn new(settings: &'a Settings) -> Result<Self> {
        let credentials = rpc::MUPPY.credentials()?;
        let is_browser =
            credentials.contains(&CredentialKind::Cookie) && !credentials.contains(&CredentialKind::Bearer);
        let timeout = settings.request_timeout();
        Ok(match (settings.transport, is_browser) {
            (Some(TransportName::Web), _) | (None, true) => Self::Web(timeout),
            _ => Self::Mcp(Mcp { names: &settings.mcp, timeout }),
        })
    }

    /// Newest first.
    pub fn search(&self, search: Search) -> Result<Vec<Record>> {
        let Search { model, domain, fields, newest } = search;
        let mut arguments = json!({"domain": domain, "fields": fields});
        let can_cut = match self {
            Self::Mcp(mcp) => mcp.takes("search_objects", "order")? && mcp.takes("search_objects", "limit")?,
            Self::Web(_) => true,
        };
        if let Some(limit) = newest.filter(|_| can_cut) {
            (arguments["order"], arguments["limit"]) = ("id desc".into(), limit.into());
        }
        let found = match self {
            Self::Mcp(mcp) => search_and_read(mcp, model, arguments)?,
            Self::Web(timeout) => call_kw(*timeout, model, "search_read", json!([]), arguments)?,
        };
        let mut records: Vec<_> = match found {
            Value::Array(records) if records.iter().all(|record| record["id"].is_u64()) => {
                records.into_iter().map(Record).collect()
            }
            _ => return Err(Code::MuppyFailed.because(format!("Muppy's search of {model} gave no list of records."))),
        };
        records.sort_by_key(|record| Reverse(record.id()));
        records.truncate(newest.unwrap_or(usize::MAX));
        Ok(records)
    }

    pub fn write(&self, model: &str, id: u64, values: Value) -> Result<()> {
        let written = match self {
            Self::Mcp(mcp) => mcp.change("write_objects", json!({"model": model, "ids": [id], "values": values})),
            Self::Web(timeout) => call_kw(*timeout, model, "write", json!([[id], values]), json!({})),
        };
        match written.map_err(may_have_happened)? {
            answer if answer == false || answer["success"] == false => {
                Err(rpc::complaint(&format!("the write to {model} failed: {answer}")))
            }
            _ => Ok(()),
        }
    }

    pub fn call(&self, model: &str, id: u64, method: &str) -> Result<Value> {
        match self {
            Self::Mcp(mcp) => {
                mcp.change("call_method", json!({"model": model, "ids": [id], "method": method, "args": []}))
            }
            Self::Web(timeout) => call_kw(*timeout, model, method, json!([[id]]), json!({})),
        }
        .map_err(may_have_happened)
    }
}

fn call_kw(timeout: Duration, model: &str, method: &str, args: Value, kwargs: Value) -> Result<Value> {
    let params = json!({"model": model, "method": method, "args": args, "kwargs": kwargs});
    rpc::result(&rpc::send(rpc::request("/web/dataset/call_kw", "call", params), timeout)?)
}

/// It is not published whether `search_objects` gives records or, like Odoo's `search`, only ids.
fn search_and_read(mcp: &Mcp, model: &str, mut arguments: Value) -> Result<Value> {
    let fields = arguments["fields"].clone();
    if !mcp.takes("search_objects", "fields")?
        && let Some(arguments) = arguments.as_object_mut()
    {
        arguments.shift_remove("fields");
    }
    arguments["model"] = model.into();
    let found = mcp.read("search_objects", arguments)?;
    let hits = found.get("ids").unwrap_or(&found);
    let wanted = || fields.as_array().into_iter().flatten().filter_map(Value::as_str);
    match hits.as_array() {
        Some(hits) if hits.iter().any(|hit| wanted().any(|field| hit.get(field).is_none())) => {
            let ids: Vec<_> = hits.iter().map(|hit| hit.get("id").unwrap_or(hit)).collect();
            mcp.read("read_objects", json!({"model": model, "ids": ids, "fields": fields}))
        }
        _ => Ok(hits.clone()),
    }
}

fn may_have_happened(fault: Fault) -> Fault {
    match fault.code {
        Code::Timeout | Code::ClusterUnreachable | Code::MuppyFailed => {
            fault.advice("The request was not repeated. If it reached Muppy it may have taken effect, so look first.")
        }
        _ => fault,
    }
}

impl<'a> Search<'a> {
    pub fn new(model: &'a str) -> Self {
        Self { model, domain: Vec::new(), fields: vec!["id"], newest: None }
    }

    pub fn equal(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.domain.push(json!([field, "=", value.into()]));
        self
    }

    pub fn fields(mut self, fields: &[&'a str]) -> Self {
        self.fields.extend(fields);
        self
    }

    pub fn newest(self, limit: usize) -> Self {
        Self { newest: Some(limit), ..self }
    }
}

/// In a record, an empty field is `false` and a relation is `[id, label]`.
impl Record {
    pub fn id(&self) -> u64 {
        self.0["id"].as_u64().unwrap_or_default()
    }

    pub fn text(&self, field: &str) -> Option<String> {
        let value = &self.0[field];
        match value.get(1).unwrap_or(value) {
            Value::Null | Value::Bool(false) => None,
            Value::String(text) => Some(shortened(text, MAX_TEXT_CHARACTERS)).filter(|text| !text.is_empty()),
            other => Some(other.to_string()),
        }
    }

    pub fn relation(&self, field: &str) -> Option<u64> {
        self.0[field].get(0).unwrap_or(&self.0[field]).as_u64()
    }

    /// Odoo's times are in UTC, and do not say so.
    pub fn time(&self, field: &str) -> Option<Time> {
        let text = self.0[field].as_str()?;
        let unzoned = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
        text.parse().ok().or_else(unzoned).map(Time)
    }
}

/// The number in an id that a caller gave. Odoo's ids are 32-bit.
pub fn record_id(text: &str) -> Option<u32> {
    text.parse::<i32>().ok()?.try_into().ok()
}
