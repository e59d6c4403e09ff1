//! What a release's pods ask for, and what they use.

use serde::Serialize;
use serde_json::Value;

use super::package::Package;
use super::pods::{self, Pod};
use crate::fault::{Code, Result};

const MAX_PODS: usize = 200;

#[derive(Serialize)]
pub struct Usage {
    cluster: String,
    /// Of the pods that have not ended.
    total: Figures,
    pods: Vec<PodUsage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    remarks: Vec<String>,
}

#[derive(Serialize)]
struct PodUsage {
    name: String,
    part: String,
    phase: String,
    containers: Vec<ContainerUsage>,
}

#[derive(Serialize)]
struct ContainerUsage {
    name: String,
    is_ready: bool,
    /// Such as `CrashLoopBackOff`, and why it last ended, such as `OOMKilled`.
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_ended: Option<String>,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Clone, Copy, Serialize)]
struct Figures {
    requests: Amount,
    limits: Amount,
    used: Amount,
    restarts: u64,
}

/// Null where there is no request, no limit or no measurement.
#[derive(Clone, Copy, Default, Serialize)]
struct Amount {
    cpu_millicores: Option<f64>,
    memory_mib: Option<f64>,
}

pub fn of(package: &Package, part: Option<&str>) -> Result<Usage> {
    let (place, mut remarks) = (&package.release.place, Vec::new());
    let pods = pods::of(package, &package.release.state()?, part, None)?;
    let path = format!("--raw=/apis/metrics.k8s.io/v1beta1/namespaces/{}/pods", place.namespace);
    let metrics = place.read_json::<Value>(place.kubectl_anywhere("metrics", &["get", &path]));
    remarks.extend(metrics.as_ref().err().map(|fault| match fault.code {
        Code::HelmFailed if fault.message.contains("(NotFound)") => {
            "The cluster has no metrics API, so live use is unknown.".into()
        }
        _ => format!("Live use is unknown. {fault}"),
    }));
    let metrics = metrics.unwrap_or_default().unwrap_or_default();
    let mut pods: Vec<_> = pods.iter().map(|pod| of_pod(pod, &metrics)).collect();

    let running = pods.iter().filter(|pod| pod.phase != "Succeeded" && pod.phase != "Failed");
    let all: Vec<_> = running.flat_map(|pod| &pod.containers).map(|container| container.figures).collect();
    let sum = |of: fn(&Figures) -> Amount, needs_all: bool| {
        let add = |field: fn(Amount) -> Option<f64>| {
            let known: Vec<_> = all.iter().filter_map(|figures| field(of(figures))).collect();
            (!known.is_empty() && (!needs_all || known.len() == all.len())).then(|| rounded(known.iter().sum()))
        };
        Amount { cpu_millicores: add(|amount| amount.cpu_millicores), memory_mib: add(|amount| amount.memory_mib) }
    };
    let total = Figures {
        requests: sum(|figures| figures.requests, false),
        // One container without a limit leaves the whole without one.
        limits: sum(|figures| figures.limits, true),
        used: sum(|figures| figures.used, false),
        restarts: all.iter().map(|figures| figures.restarts).sum(),
    };
    remarks.extend(
        (pods.len() > MAX_PODS).then(|| format!("These are {MAX_PODS} of {} pods. Choose a part.", pods.len())),
    );
    pods.truncate(MAX_PODS);
    Ok(Usage { cluster: place.cluster.to_string(), total, pods, remarks })
}

fn of_pod(pod: &Pod, metrics: &Value) -> PodUsage {
    let text = |value: &Value| value.as_str().map(String::from);
    let measured = metrics["items"].as_array().into_iter().flatten().find(|item| item["metadata"]["name"] == pod.name);
    let is_done =
        |status: &Value| status["state"]["terminated"]["exitCode"] == 0 && pod.object["status"]["phase"] != "Succeeded";
    let containers = pod.containers().filter(|(_, status)| !is_done(status)).map(|(spec, status)| {
        let mut measured = measured.and_then(|item| item["containers"].as_array()).into_iter().flatten();
        ContainerUsage {
            name: text(&spec["name"]).unwrap_or_default(),
            is_ready: status["ready"] == true,
            waiting: text(&status["state"]["waiting"]["reason"]),
            last_ended: text(&status["lastState"]["terminated"]["reason"]),
            figures: Figures {
                requests: Amount::of(&spec["resources"]["requests"]),
                limits: Amount::of(&spec["resources"]["limits"]),
                used: measured
                    .find(|one| one["name"] == spec["name"])
                    .map(|one| Amount::of(&one["usage"]))
                    .unwrap_or_default(),
                restarts: status["restartCount"].as_u64().unwrap_or(0),
            },
        }
    });
    let phase = text(&pod.object["status"]["phase"]).unwrap_or_default();
    PodUsage { name: pod.name.clone(), part: pod.part.clone(), phase, containers: containers.collect() }
}

impl Amount {
    fn of(resources: &Value) -> Self {
        let read = |name: &str, unit: f64| Some(rounded(quantity(resources[name].as_str()?)? / unit));
        Self { cpu_millicores: read("cpu", 1e-3), memory_mib: read("memory", f64::from(1 << 20)) }
    }
}

/// Such as `250m`, `1Gi` or `129e6`.
fn quantity(text: &str) -> Option<f64> {
    let power = |prefixes: &str, letter: char| prefixes.find(letter).map(|index| index as i32);
    let (number, letter) =
        text.trim_end_matches('i').split_at_checked(text.trim_end_matches('i').len().checked_sub(1)?)?;
    let factor = match letter.chars().next()? {
        letter if text.ends_with('i') => 1024f64.powi(power(" KMGTPE", letter)?),
        letter if letter.is_ascii_alphabetic() => 1000f64.powi(power("num kMGTPE", letter)? - 3),
        _ => return text.parse().ok(),
    };
    Some(number.parse::<f64>().ok()? * factor)
}

fn rounded(number: f64) -> f64 {
    (number * 10.0).round() / 10.0
}

#[cfg(test)]
mod tests {
    #[test]
    fn quantities_are_read_in_each_notation() {
        let read =
            ["2", "0.5", "500m", "2000000000n", "1k", "1Ki", "2Gi", "129e6", "1M", "", "1x"].map(super::quantity);
        let expected = [2.0, 0.5, 0.5, 2.0, 1e3, 1024.0, 2_147_483_648.0, 129e6, 1e6].map(Some);
        assert_eq!(read.map(|number| number.map(super::rounded)), [&expected[..], &[None; 2]].concat()[..]);
    }
}
