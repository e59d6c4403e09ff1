//! Runs Helm and kubectl within a call.

use std::time::Duration;

use bulkhead_sdk::programs::{Command, Program};
use serde::de::DeserializeOwned;

use super::complaint;
use crate::fault::{Code, Result};

pub const HELM: Program = Program("helm");
pub const KUBECTL: Program = Program("kubectl");

/// For a command whose errors quote no values. Only the exit code counts: a refused kubectl still prints an empty list.
pub fn read(command: Command, timeout: Duration) -> Result<String> {
    let program = command.slot.clone();
    let output = command.timeout(timeout).run()?;
    match output.is_success() {
        true => Ok(output.stdout_text().into()),
        false => Err(complaint::of(&program, &output, str::to_owned)),
    }
}

/// `None` if nothing was printed.
pub fn json<T: DeserializeOwned>(printed: &str) -> Result<Option<T>> {
    let printed = after_pull(printed);
    let parsed = (!printed.trim().is_empty()).then(|| serde_json::from_str(printed)).transpose();
    // The parser's own words could quote a secret.
    parsed.map_err(|_| Code::HelmFailed.because("Helm or kubectl did not print the JSON that was expected."))
}

/// From 4.2.1 on, Helm says on stdout what it has pulled from a registry.
pub fn after_pull(printed: &str) -> &str {
    let is_about_pull = |line: &&str| line.starts_with("Pulled: ") || line.starts_with("Digest: ");
    let report = printed.split_inclusive('\n').take_while(is_about_pull);
    &printed[report.map(str::len).sum()..]
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_report_of_a_pull_is_skipped() {
        let printed = "Pulled: registry.example/shop:1.0.0\nDigest: sha256:0f\n{\"version\": 2}\n";
        assert_eq!(super::json(printed).unwrap(), Some(serde_json::json!({"version": 2})));
        assert_eq!(super::after_pull("---\nDigest: kept\n"), "---\nDigest: kept\n");
    }
}
