//! What `bulkhead serve --check` and `bulkhead doctor` say about papio.

use bulkhead_sdk::{Error, Finding};
use serde::Deserialize;

use crate::cli::{self, PAPIO};
use crate::{changes, resources};

pub fn findings() -> Vec<Finding> {
    match cli::version() {
        Ok(version) => vec![
            Finding::ok(format!("papio {version} is installed")),
            finding(daemon()),
            finding(changes::check_table().and(resources::check_tables()).map(|()| "its database is readable".into())),
        ],
        Err(fault) => vec![finding(Err(fault.into()))],
    }
}

fn daemon() -> Result<String, Error> {
    #[derive(Deserialize)]
    struct Status {
        version: String,
    }

    let line = PAPIO.command("daemon_status").args(["daemon", "status", "--json"]);
    Ok(format!("its daemon ({}) answers", cli::run_for::<Status>("daemon status", line)?.version))
}

fn finding(outcome: Result<String, Error>) -> Finding {
    outcome.map_or_else(|error| Finding::failed(error.message), Finding::ok)
}
