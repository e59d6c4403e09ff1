//! A package's status. Helm's `deployed` says nothing about readiness, so the workloads are asked.

use serde_json::{Value, json};

use super::jobs::Jobs;
use super::package::Release;
use super::revision::Revision;
use super::synced::Synced;
use crate::fault::{Code, Result};
use crate::model::{JobKind, PackageState, PackageStatus, Time};

const WORKLOADS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

pub fn of(release: &Release) -> Result<PackageStatus> {
    let jobs = Jobs::of(release)?;
    let active_job = jobs.active();
    let last = release.history(1)?.pop();
    let (status, message) = match (&active_job, &last) {
        (Some(job), _) if job.kind != JobKind::Sync => {
            (PackageState::Installing, format!("{} job {} is running.", job.kind.title(), job.id))
        }
        (_, None) => (PackageState::Pending, "It has not been installed yet.".into()),
        (_, Some(last)) => of_revision(release, &jobs, last)?,
    };
    let synced = match Synced::read(release) {
        Err(fault) if fault.code == Code::NoPartsConfig => None,
        synced => synced?,
    };
    Ok(PackageStatus {
        status,
        message,
        active_job,
        last_sync: synced.map(|synced| Time(synced.at)),
        version: last.as_ref().map(Revision::chart_version).unwrap_or_default().into(),
        helm_release_name: Some(release.name.clone()),
    })
}

fn of_revision(release: &Release, jobs: &Jobs, last: &Revision) -> Result<(PackageState, String)> {
    let number = last.revision;
    let is = format!("Revision {number} is {}", last.status);
    Ok(match last.status.as_str() {
        _ if last.is_pending() => {
            // If our job made it, and has ended, then nothing will ever finish it.
            let state = if jobs.maker_of(last).is_some() { PackageState::Error } else { PackageState::Installing };
            (state, format!("{is}. {}", release.repair(number)))
        }
        "failed" => {
            (PackageState::Error, format!("Revision {number}: {}", release.deployed(number)?.description(release)))
        }
        "deployed" => match unready(release, number) {
            Ok(unready) if unready.is_empty() => (PackageState::Running, format!("{is}, and its workloads are ready.")),
            Ok(unready) => {
                let is_broken = unready.iter().any(|(state, _)| *state == PackageState::Error);
                let reasons: Vec<_> = unready.into_iter().map(|(_, reason)| reason).collect();
                let state = if is_broken { PackageState::Error } else { PackageState::Pending };
                (state, format!("{is}, but {}.", reasons.join("; ")))
            }
            Err(fault) => (PackageState::Unknown, format!("{is}, but its workloads cannot be read. {fault}")),
        },
        _ => (PackageState::Unknown, format!("{is}.")),
    })
}

fn unready(release: &Release, revision: u32) -> Result<Vec<(PackageState, String)>> {
    let objects = release.deployed(revision)?.objects;
    let objects = objects.ok_or_else(|| Code::HelmFailed.because("The release's manifest is not valid YAML."))?;
    let workloads = objects
        .iter()
        .filter(|object| object["apiVersion"] == "apps/v1" && WORKLOADS.iter().any(|kind| object["kind"] == *kind));
    let wanted: Vec<_> = workloads.map(|object| reference(release, object)).collect();
    let live = if wanted.is_empty() { Vec::new() } else { release.live(&wanted)? };
    let unready = wanted.iter().filter_map(|wanted| {
        let (state, reason) = match live.iter().find(|object| reference(release, object) == *wanted) {
            Some(object) => fault_of(object)?,
            None => (PackageState::Error, "has been deleted".into()),
        };
        Some((state, format!("{} {} {reason}", wanted["kind"].as_str()?, wanted["metadata"]["name"].as_str()?)))
    });
    Ok(unready.collect())
}

fn reference(release: &Release, object: &Value) -> Value {
    let metadata = &object["metadata"];
    let namespace = metadata["namespace"].as_str().filter(|own| !own.is_empty()).unwrap_or(&release.namespace);
    json!({"apiVersion": "apps/v1", "kind": object["kind"], "metadata": {"name": metadata["name"], "namespace": namespace}})
}

fn fault_of(workload: &Value) -> Option<(PackageState, String)> {
    let (spec, status) = (&workload["spec"], &workload["status"]);
    let count = |field: &str| status[field].as_u64().unwrap_or(0);
    let (wanted, updated, available) = match workload["kind"].as_str()? {
        "DaemonSet" => (count("desiredNumberScheduled"), count("updatedNumberScheduled"), count("numberAvailable")),
        _ => (spec["replicas"].as_u64().unwrap_or(1), count("updatedReplicas"), count("availableReplicas")),
    };
    let strategy = &spec["updateStrategy"];
    let keeps_old_pods = strategy["type"] == "OnDelete" || strategy["rollingUpdate"]["partition"].as_u64() > Some(0);
    // Old pods count as available, so a rollout is over only when they are gone.
    let is_rolled_out = keeps_old_pods || (updated >= wanted && count("replicas") <= updated);
    let is_seen = status["observedGeneration"].as_u64() >= workload["metadata"]["generation"].as_u64();
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    let pods = format!("has {updated} of {wanted} pods updated and {available} available");
    if is_seen && is_rolled_out && available >= wanted {
        None
    } else if is_seen && conditions.any(|condition| condition["reason"] == "ProgressDeadlineExceeded") {
        Some((PackageState::Error, format!("{pods}, and its progress deadline has passed")))
    } else {
        Some((PackageState::Pending, format!("is not ready: it {pods}")))
    }
}
