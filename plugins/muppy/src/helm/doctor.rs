//! What `bulkhead doctor` says about this backend.

use super::package::{self, ADD_COMMAND, Spec};
use super::programs::{self, HELM, KUBECTL};
use super::{jobs, status};
use crate::fault::{Code, Result};
use crate::settings::{EXTEND_COMMAND, Settings};

const OLDEST_HELM: [u32; 2] = [3, 15];

pub fn check(settings: &Settings) -> Vec<Result<String>> {
    let mut findings =
        vec![helm(settings), KUBECTL.locate().map(|path| format!("kubectl is {path}.")).map_err(Into::into)];
    let ids = package::all(settings).unwrap_or_default();
    findings.extend(ids.iter().map(|id| {
        let package = Spec::find(settings, id)?.open()?;
        package.spec.base_values()?;
        Ok(format!("{id} is {:?} on {}.", status::of(&package)?.status, package.release.place.cluster))
    }));
    if ids.is_empty() && settings.namespaces.is_empty() {
        findings.push(Err(Code::NotConfigured.because(format!("No package is set up. Run: {ADD_COMMAND}"))));
    }
    if !settings.extended && (jobs::has_webhook() || !settings.namespaces.is_empty()) {
        let fault = format!("endpoints.webhook and settings.namespaces do nothing until you run: {EXTEND_COMMAND}");
        findings.push(Err(Code::NotConfigured.because(fault)));
    }
    findings
}

fn helm(settings: &Settings) -> Result<String> {
    let path = HELM.locate()?;
    let version = programs::read(HELM.command("version").args(["version", "--short"]), settings.request_timeout())?;
    let version = version.trim();
    // One that was built from source gives no third number.
    let numbers = version.trim_start_matches('v').split(['.', '+', '-']).map_while(|number| number.parse::<u32>().ok());
    let [major, minor] = OLDEST_HELM;
    match numbers.ge(OLDEST_HELM) {
        true => Ok(format!("helm is {path}, {version}.")),
        false => Err(Code::NotConfigured.because(format!(
            "{path} is Helm {version}, and {major}.{minor} is the oldest that will do. Install a newer one, and run: \
             bulkhead grant muppy programs.helm=PATH"
        ))),
    }
}
