//! `api.lock`: what a project has been given so far. It tells an operation that the author has removed from one that is
//! new, even after the author has saved a newer document over the old.

use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::document::Listed;

pub const FILE_NAME: &str = "api.lock";
const HEADING: &str =
    "# Bulkhead writes this file, so that a newer document keeps your edits. Keep it with api.toml.\n";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Seen {
    pub(crate) base_path: Option<String>,
    /// Each request that has had a line, with the operation's id, which may be empty.
    pub(crate) operations: IndexMap<String, String>,
}

impl Seen {
    pub(crate) fn add(&mut self, listed: &Listed) {
        self.operations.insert(listed.request(), listed.id().unwrap_or_default().into());
    }

    /// What has become of a request in a newer document: by its id, or by its path with other names in the braces.
    pub(crate) fn successor<'a>(&self, request: &str, all: &'a [Listed<'a>]) -> Option<&'a Listed<'a>> {
        let (id, (method, path)) = (self.operations.get(request)?, request.split_once(' ')?);
        let shape = |path: &str| -> Vec<String> {
            path.split('/').map(|segment| if segment.contains('{') { "*".into() } else { segment.into() }).collect()
        };
        let newcomers =
            || all.iter().filter(|new| new.method == method && !self.operations.contains_key(&new.request()));
        (all.iter().find(|new| new.method == method && new.path == path))
            .or_else(|| newcomers().find(|new| new.id() == Some(id)))
            .or_else(|| newcomers().find(|new| shape(new.path) == shape(path)))
    }

    pub fn has_writes(&self) -> bool {
        self.operations.keys().any(|request| !request.starts_with("GET ") && !request.starts_with("HEAD "))
    }

    pub fn text(&self) -> Result<String> {
        Ok(format!("{HEADING}{}", toml::to_string(self)?))
    }
}
