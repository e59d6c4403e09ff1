//! What an approver reads about a call.

use serde::Serialize;

use crate::Error;
use crate::host::call::{self as host, Fact, Table};

/// For a tool that declares [`previews`](crate::Tool::previews). The same call must give the same preview, so leave
/// out the time of day.
#[derive(Debug, Clone)]
#[must_use]
pub struct Preview(host::Preview);

impl Preview {
    pub fn new(title: impl Into<String>) -> Self {
        Self(host::Preview { title: title.into(), facts: Vec::new(), table: None, diff: None })
    }

    pub fn fact(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.0.facts.push(Fact { name: name.into(), value: value.to_string() });
        self
    }

    /// Give every row. The approver sees a count and a sample, and can ask for the rest.
    pub fn table(
        mut self,
        columns: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = impl Into<String>>>,
    ) -> Self {
        let rows = rows.into_iter().map(|row| row.into_iter().map(Into::into).collect()).collect();
        self.0.table = Some(Table { columns: columns.into_iter().map(Into::into).collect(), rows });
        self
    }

    pub fn diff(mut self, unified: impl Into<String>) -> Self {
        self.0.diff = Some(unified.into());
        self
    }

    /// Returns only if the call may go on. `state` is whatever else it depends on, such as a revision: an approval
    /// holds only while the preview and the state stay the same.
    pub fn give(self, state: &impl Serialize) -> Result<(), Error> {
        host::give_preview(&self.0, &crate::store::encode(state)?)
    }
}
