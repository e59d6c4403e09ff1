use std::process::ExitCode;

use anyhow::Result;
use bulkhead_policy::catalog::{Catalog, Installed, publisher_name};
use bulkhead_policy::ceiling::Ceiling;
use bulkhead_policy::config::Config;
use bulkhead_policy::home::Home;
use clap::Args;
use serde::Serialize;

use crate::bundled;
use crate::commands::output;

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
        let catalog = bundled::catalog(home);
        let config = catalog.config()?;
        let ceiling = Ceiling::of(&catalog.home)?;
        let rows: Vec<Row> =
            catalog.names().into_iter().map(|name| row(&catalog, &config, ceiling.as_ref(), name)).collect();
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

fn row(catalog: &Catalog, config: &Config, ceiling: Option<&Ceiling>, name: String) -> Row {
    let intact = catalog.load(&name, config).and_then(|Installed { package, .. }| {
        package.verified.code()?;
        ceiling.iter().try_for_each(|ceiling| ceiling.admit(&package)).map_err(anyhow::Error::msg)?;
        Ok(package)
    });
    match intact {
        Ok(package) => Row {
            status: if config.plugins.contains_key(&name) { Status::Configured } else { Status::Available },
            publisher: Some(publisher_name(&package, config)),
            version: Some(package.manifest.version.clone()),
            detail: package.manifest.description.clone(),
            name,
        },
        Err(error) => {
            Row { name, version: None, publisher: None, status: Status::Refused, detail: format!("{error:#}") }
        }
    }
}
