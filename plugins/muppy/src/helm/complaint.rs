//! Helm and kubectl exit with 1 for everything, so the code comes from their words.

use bulkhead_sdk::programs::{Exit, Output};
use bulkhead_sdk::text::shortened;

use crate::fault::{Code, Fault};

const MAX_CHARACTERS: usize = 4000;
const REPOSITORIES_COMMAND: &str =
    "bulkhead grant muppy paths.helm_config=~/.config/helm paths.helm_cache=~/.cache/helm";

/// The first match wins: a rejected credential is also reported as "cluster unreachable".
const SIGNS: [(&str, Code); 21] = [
    ("to allow it, run: ", Code::PermissionDenied),
    // An admission policy's or webhook's own words could hold any of the others.
    ("denied request", Code::HelmFailed),
    ("denied the request", Code::HelmFailed),
    ("getting credentials: exec", Code::PermissionDenied),
    ("asked for the client to provide credentials", Code::PermissionDenied),
    ("is forbidden: user", Code::PermissionDenied),
    ("(unauthorized)", Code::PermissionDenied),
    ("must be logged in to the server", Code::PermissionDenied),
    ("cluster unreachable", Code::ClusterUnreachable),
    ("was refused", Code::ClusterUnreachable),
    ("unable to connect to the server", Code::ClusterUnreachable),
    ("release: not found", Code::PackageNotFound),
    ("error converting yaml to json", Code::InvalidYaml),
    ("don't meet the specifications of the schema", Code::InvalidYaml),
    ("context deadline exceeded", Code::Timeout),
    // The same deadline, when it passes between two of Helm 3's requests.
    ("would exceed context deadline", Code::Timeout),
    ("timed out waiting for the condition", Code::Timeout),
    ("(install/upgrade/rollback) is in progress", Code::OperationInProgress),
    ("is invalid:", Code::HelmFailed),
    ("(notfound): namespaces", Code::PackageNotFound),
    (": namespaces \"", Code::PackageNotFound),
];

/// `hide` takes the secrets out of the program's words.
pub fn of(program: &str, output: &Output, hide: impl Fn(&str) -> String) -> Fault {
    let stderr = output.stderr_text();
    // Log lines repeat the error, and objects that exist already are no fault of a dry run.
    let is_noise = |line: &str| {
        ["level=", "Pulled: ", "Digest: ", "WARNING: Kubernetes configuration file is "]
            .iter()
            .any(|start| line.starts_with(start))
            || is_klog(line)
            || line.contains("(AlreadyExists)")
    };
    let words = stderr.lines().filter(|line| !is_noise(line)).collect::<Vec<_>>().join("\n");
    let words = words.trim().trim_start_matches("Error: ");
    let fault = in_words(words, hide);
    match &output.exit {
        Exit::Code(_) if !words.is_empty() => fault,
        Exit::TimedOut => Code::Timeout.because(format!("{program} did not finish in time. {}", fault.message).trim()),
        exit => Code::HelmFailed.because(format!("{program} {exit}. {}", fault.message).trim()),
    }
}

pub fn in_words(words: &str, hide: impl Fn(&str) -> String) -> Fault {
    let lowered = words.to_lowercase();
    let code = SIGNS.iter().find(|(sign, _)| lowered.contains(sign)).map_or(Code::HelmFailed, |(_, code)| *code);
    // Cutting first could leave half of a secret, which `hide` would not know.
    let fault = code.because(shortened(&hide(words), MAX_CHARACTERS));
    match code {
        _ if lowered.contains("unable to read") && lowered.contains("permission denied") => {
            let advice = "To let the programs read that file, run: bulkhead grant muppy paths.certificates=FOLDER";
            Code::PermissionDenied.because(fault.message).advice(advice)
        }
        _ if ["no cached repo found", "helm repo update"].iter().any(|sign| lowered.contains(sign)) => {
            fault.advice(&format!("An operator runs `helm repo update`. Helm needs this once: {REPOSITORIES_COMMAND}"))
        }
        _ if lowered.starts_with("repo ")
            || ["basic credential", "code 401", "401 unauthorized"].iter().any(|sign| lowered.contains(sign)) =>
        {
            fault.advice(&format!(
                "To use what `helm repo add` and `helm registry login` set up, run: {REPOSITORIES_COMMAND}"
            ))
        }
        Code::PackageNotFound if lowered.contains("namespaces") => {
            fault.advice("The namespace must exist. An operator makes it with: kubectl create namespace NAME")
        }
        _ => fault,
    }
}

/// Such as `E1225 20:43:31.059127 …`.
fn is_klog(line: &str) -> bool {
    matches!(line.as_bytes(), [b'I' | b'W' | b'E', a, b, c, d, b' ', ..] if [a, b, c, d].into_iter().all(u8::is_ascii_digit))
}
