//! What the audit log and the copies say, read as an admin would.

use serde_json::Value;

use crate::Sandbox;

impl Sandbox {
    #[track_caller]
    pub fn records(&self, filter: &[&str]) -> Vec<Value> {
        serde_json::from_value(self.run(["audit", "--json"].iter().chain(filter)).json()).unwrap()
    }

    /// The newest record of this event.
    #[track_caller]
    pub fn last_record(&self, event: &str) -> Value {
        self.records(&["--event", event, "--last", "1"]).pop().unwrap_or_else(|| panic!("no {event} is recorded"))
    }

    /// Oldest first.
    #[track_caller]
    pub fn copies(&self) -> Vec<Value> {
        serde_json::from_value(self.run(["undo", "--json"]).json()).unwrap()
    }
}
