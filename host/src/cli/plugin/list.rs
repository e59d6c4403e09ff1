use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use crate::cli::output;
use crate::config::Config;
use crate::home::Home;
use crate::package::Package;

/// List the built-in and installed plugins
#[derive(Args)]
pub struct List {
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    name: String,
    version: Option<String>,
    publisher: Option<String>,
    status: Status,
    /// The plugin's description, or why it is refused.
    detail: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Status {
    Configured,
    Available,
    Refused,
}

impl List {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let config = Config::in_force(&home)?;
        let rows: Vec<Row> = Package::names(&home).into_iter().map(|name| row(&home, &config, name)).collect();
        if self.json {
            output::json(&rows)?;
        } else {
            let header = ["PLUGIN", "VERSION", "PUBLISHER", "STATUS", ""].map(String::from);
            output::table([header].into_iter().chain(rows.into_iter().map(|row| {
                let status = match row.status {
                    Status::Configured => "configured",
                    Status::Available => "available",
                    Status::Refused => "refused",
                };
                [
                    row.name,
                    row.version.unwrap_or_default(),
                    row.publisher.unwrap_or_default(),
                    status.into(),
                    row.detail,
                ]
            })))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn row(home: &Home, config: &Config, name: String) -> Row {
    match Package::load(home, config, &name).and_then(|package| package.code().map(drop).map(|()| package)) {
        Ok(package) => Row {
            status: if config.plugins.contains_key(&name) { Status::Configured } else { Status::Available },
            publisher: Some(package.publisher_name(config)),
            version: Some(package.manifest.version),
            detail: package.manifest.description,
            name,
        },
        Err(error) => {
            Row { name, version: None, publisher: None, status: Status::Refused, detail: format!("{error:#}") }
        }
    }
}
