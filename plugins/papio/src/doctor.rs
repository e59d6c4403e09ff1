//! papio's `doctor`. Its command line checks some things itself, and in the sandbox it cannot see them.

use bulkhead_sdk::{Error, Reply};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::fault::Fault;
use crate::slots::PAPIO;
use crate::{cli, installed};

#[derive(Serialize, Deserialize)]
struct Report {
    ok: bool,
    checks: Vec<Check>,
    #[serde(flatten)]
    newer_fields: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct Check {
    name: String,
    status: String,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remediation: Option<String>,
    #[serde(flatten)]
    newer_fields: Map<String, Value>,
}

/// papio fails if a check does, and prints its report all the same.
pub fn corrected(printed: Result<String, Fault>) -> Result<Reply, Fault> {
    let (result, failed) = match printed {
        Ok(printed) => (serde_json::from_str(cli::result("doctor", &printed)?).ok(), None),
        Err(Fault::Papio(failed)) => (failed.result.clone(), Some(failed)),
        Err(refused) => return Err(refused),
    };
    let Some(mut report) = result.as_ref().and_then(|result| Report::deserialize(result).ok()) else {
        return failed.map_or(Ok(Reply::json(&result)), |failed| Err(Fault::Papio(failed)));
    };
    report.checks.iter_mut().filter(|check| matches!(check.status.as_str(), "fail" | "warn")).for_each(Check::correct);
    report.checks.extend(installed::useless_tools(installed::absent).map(|detail| Check {
        name: "tools".into(),
        status: "warn".into(),
        detail,
        remediation: None,
        newer_fields: Map::new(),
    }));
    report.ok = report.checks.iter().all(|check| check.status != "fail");
    match failed.filter(|_| !report.ok) {
        Some(mut failed) => {
            failed.result = Some(json!(report));
            Err(Fault::Papio(failed))
        }
        None => Ok(Reply::json(&report)),
    }
}

impl Check {
    fn correct(&mut self) {
        let is_hidden = (self.name.starts_with("native host") && self.detail.contains("permission denied"))
            || (self.name.starts_with("library_source:") && self.detail.starts_with("could not be read"))
            || (self.name.starts_with("updates") && self.detail.starts_with("could not check"));
        if self.name == "zotio" && self.status == "fail" {
            match zotio_version() {
                Ok(version) => self.replace("pass", format!("version {version}, as papio's daemon finds it")),
                Err(error) => self.detail = error.message,
            }
        } else if is_hidden {
            self.replace("skip", "cannot be checked from the sandbox; run `papio doctor` in a terminal".into());
        }
    }

    fn replace(&mut self, status: &str, detail: String) {
        (self.status, self.detail, self.remediation) = (status.into(), detail, None);
    }
}

/// It is the daemon that uses zotio, and that is not confined.
fn zotio_version() -> Result<String, Error> {
    #[derive(Deserialize)]
    struct Preflight {
        version: String,
    }

    let line = PAPIO.command("zotio_preflight").args(["zotio", "preflight", "--json"]);
    Ok(cli::run_for::<Preflight>("zotio preflight", line)?.version)
}
