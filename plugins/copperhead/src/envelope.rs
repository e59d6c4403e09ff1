//! The result of every tool, in the shape that copperhead's own MCP server gives it.

use bulkhead_sdk::Reply;
use serde::Serialize;
use serde_json::Value;

use crate::fault::Fault;
use crate::secrets::redactor;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    pub ok: bool,
    pub summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Fault>,
    #[serde(skip_serializing_if = "Option::is_none")]
    view_hint: Option<View>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum View {
    Diagnostic,
    Mutation,
}

impl Envelope {
    pub fn new(view: View, ok: bool, summary: impl Into<String>, data: impl Serialize) -> Self {
        let data = Some(to_value(data));
        Self { ok, summary: summary.into(), detail: None, data, error: None, view_hint: Some(view) }
    }

    /// Adds paragraphs to the summary.
    pub fn noting(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        for note in notes {
            self.summary = format!("{}\n\n{note}", self.summary);
        }
        if let Some(error) = &mut self.error {
            error.message.clone_from(&self.summary);
        }
        self
    }

    pub fn into_reply(self) -> Reply {
        let mut body = to_value(&self);
        redactor().json(&mut body);
        Reply { is_error: !self.ok, ..Reply::json_text(format!("{body:#}")) }
    }
}

impl From<Fault> for Envelope {
    fn from(fault: Fault) -> Self {
        let summary = fault.message.clone();
        Self { ok: false, summary, detail: None, data: None, error: Some(fault), view_hint: None }
    }
}

fn to_value(value: impl Serialize) -> Value {
    serde_json::to_value(value).expect("a result has only string keys")
}
