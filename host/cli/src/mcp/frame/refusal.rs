//! The answer to a frame that is not served.

use rmcp::ErrorData;
use serde::Serialize;
use serde_json::value::RawValue;

pub struct Refused {
    /// As the client wrote them, so it knows them again whatever their size.
    pub(super) ids: Vec<Box<RawValue>>,
    pub(super) error: Box<ErrorData>,
    pub(super) is_batch: bool,
    pub is_oversized: bool,
    /// JSON-RPC forbids an answer to a notification or a response.
    pub wants_answer: bool,
}

#[derive(Serialize)]
struct Answer<'a> {
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a RawValue>,
    error: &'a ErrorData,
}

impl Refused {
    pub fn has_id(&self) -> bool {
        !self.ids.is_empty()
    }

    /// One line of JSON.
    pub fn answer(&self) -> String {
        let answer = |id| Answer { jsonrpc: "2.0", id, error: &self.error };
        let json = match self.is_batch && self.has_id() {
            true => serde_json::to_string(&Vec::from_iter(self.ids.iter().map(|id| answer(Some(&**id))))),
            false => serde_json::to_string(&answer(self.ids.first().map(|id| &**id))),
        };
        json.expect("an error is plain JSON")
    }
}
