//! What `bulkhead serve --check` and `bulkhead doctor` say about papio.

use bulkhead_sdk::{Error, Finding};
use serde::Deserialize;

use crate::cli;
use crate::slots::PAPIO;
use crate::{changes, installed, resources, table};

pub fn findings() -> Vec<Finding> {
    match cli::version() {
        Ok(version) => vec![
            Finding::ok(format!("papio {version} is installed")),
            commands(),
            finding(daemon()),
            finding(changes::check_table().and(resources::check_tables()).map(|()| "its database is readable".into())),
        ],
        Err(fault) => vec![finding(Err(fault.into()))],
    }
}

fn commands() -> Finding {
    let (absent, all) = (installed::absent(), table::commands().count());
    let count = || Finding::ok(format!("it has {} of the {all} commands that can be offered", all - absent.len()));
    installed::useless_tools(|| absent.clone()).map_or_else(count, Finding::warning)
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
