//! The backend that the admin has chosen.

use bulkhead_sdk::{Finding, call};

use crate::backend::Backend;
use crate::fault::{Code, Result};
use crate::helm::Helm;
use crate::server::Server;
use crate::settings::{BackendName, EXTEND_COMMAND, Settings};

pub fn chosen() -> Result<Box<dyn Backend>> {
    let settings: Settings = call::settings()?;
    match settings.backend {
        Some(BackendName::Helm) => Ok(Box::new(Helm::new(settings)?)),
        Some(BackendName::Muppy) => Ok(Box::new(Server::new(settings))),
        None => Err(Code::NotConfigured.because(
            "No backend is chosen. Run `bulkhead grant muppy settings.backend=helm`, or `settings.backend=muppy`.",
        )),
    }
}

/// For the tools that exist only on that backend.
pub fn helm() -> Result<Helm> {
    Helm::new(call::settings()?)
}

pub fn check() -> Vec<Finding> {
    let outcomes = chosen().map_or_else(|fault| vec![Err(fault)], |backend| backend.check());
    let findings = outcomes.into_iter().map(|outcome| match outcome {
        Ok(message) => Finding::ok(message),
        Err(fault) => Finding::failed(fault.message),
    });
    let is_extended = call::settings::<Settings>().is_ok_and(|settings| settings.extended);
    let reach = match is_extended {
        true => "settings.extended is on, so the model has the further tools.".into(),
        false => format!(
            "The model has the seven specified tools. For config, values, diffs, logs, rollbacks and more, run: {EXTEND_COMMAND}"
        ),
    };
    findings.chain([Finding::ok(reach)]).collect()
}
