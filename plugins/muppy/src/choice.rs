//! The backend that the admin has chosen.

use bulkhead_sdk::{Finding, call};

use crate::backend::Backend;
use crate::fault::{Code, Result};
use crate::helm::Helm;
use crate::server::Server;
use crate::settings::{BackendName, Settings};

pub fn chosen() -> Result<Box<dyn Backend>> {
    let settings: Settings = call::settings()?;
    match settings.backend {
        Some(BackendName::Helm) => Ok(Box::new(Helm::new(settings))),
        Some(BackendName::Muppy) => Ok(Box::new(Server::new(settings))),
        None => Err(Code::NotConfigured.because(
            "No backend is chosen. Run `bulkhead grant muppy settings.backend=helm`, or `settings.backend=muppy`.",
        )),
    }
}

pub fn check() -> Vec<Finding> {
    let outcomes = chosen().map_or_else(|fault| vec![Err(fault)], |backend| backend.check());
    let findings = outcomes.into_iter().map(|outcome| match outcome {
        Ok(message) => Finding::ok(message),
        Err(fault) => Finding::failed(fault.message),
    });
    findings.collect()
}
