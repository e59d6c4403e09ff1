//! What `bulkhead serve --check` and `bulkhead doctor` say about papio.

use bulkhead_sdk::{Error, Finding, call};
use serde::Deserialize;

use crate::cli;
use crate::installed::Installed;
use crate::settings::{Settings, Surface};
use crate::slots::PAPIO;
use crate::{changes, mirror, resources, table};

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

/// The mirror's tools are listed from the manifest, without a look at papio.
fn commands() -> Finding {
    let mut installed = Installed::default();
    let (present, absent): (Vec<_>, Vec<_>) = table::commands().partition(|command| installed.has(command.name));
    let is_mirror = call::settings().is_ok_and(|settings: Settings| settings.surface == Surface::Mirror);
    if absent.is_empty() || !is_mirror {
        let all = present.len() + absent.len();
        return Finding::ok(format!("it has {} of the {all} commands that can be offered", present.len()));
    }
    let tools = Vec::from_iter(absent.into_iter().map(mirror::name_of)).join(", ");
    Finding::warning(format!(
        "it lacks the commands of these tools, which are listed all the same; upgrade papio to use them: {tools}"
    ))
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
