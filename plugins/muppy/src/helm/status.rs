//! A package's status. Helm's `deployed` says nothing about readiness, so the workloads are asked.

use bulkhead_sdk::text::listed;
use serde_json::Value;

use super::checkout::ConfigFile;
use super::jobs::Jobs;
use super::package::Package;
use super::release::Release;
use super::revision::Revision;
use super::synced::Synced;
use super::transition;
use crate::fault::Result;
use crate::model::{JobKind, PackageState, PackageStatus, Time};
use crate::values;

const WORKLOADS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

pub fn of(package: &Package) -> Result<PackageStatus> {
    let release = &package.release;
    let jobs = Jobs::of(release)?;
    let last = release.history(1)?.pop();
    let (status, message) = match (jobs.running(), &last) {
        (Some(job), _) if job.kind != JobKind::Sync => {
            (PackageState::Installing, format!("{} job {} is running.", job.kind.title(), job.id))
        }
        (_, None) => (PackageState::Pending, "It has not been installed yet.".into()),
        (_, Some(last)) => of_revision(release, &jobs, last)?,
    };
    let synced = Synced::read(release)?;
    let drift = drift(package, last.as_ref(), synced.as_ref());
    let drift = drift.unwrap_or_else(|fault| Some(format!("The config file cannot be compared. {fault}")));
    let lines = [Some(message), Some(format!("The cluster is {}.", release.place.cluster)), drift];
    Ok(PackageStatus {
        status,
        message: lines.into_iter().flatten().collect::<Vec<_>>().join("\n"),
        active_job: jobs.active(),
        last_sync: synced.map(|synced| Time(synced.at)),
        version: last.as_ref().map(Revision::chart_version).unwrap_or_default().into(),
        helm_release_name: Some(release.name.clone()),
    })
}

fn drift(package: &Package, last: Option<&Revision>, synced: Option<&Synced>) -> Result<Option<String>> {
    let Some(file) = ConfigFile::of(&package.spec)? else { return Ok(None) };
    let deployed = last.map(|last| package.release.deployed(last.revision)).transpose()?;
    let origins = synced.and_then(|synced| synced.checked.as_ref()).map(|checked| checked.origins.clone());
    let values = deployed.as_ref().map_or_else(values::empty, |deployed| deployed.values.clone());
    let mut said = file.drift(&package.spec, &values, &origins.unwrap_or_default())?;
    let objects = deployed.map(|deployed| deployed.objects()).transpose()?.unwrap_or_default();
    let edited = transition::contested(&package.release.place.live(&objects)?, &objects);
    if !edited.is_empty() {
        said += &format!(" Drift: the objects were changed by hand at {}.", listed(&edited, 20));
    }
    Ok(Some(said))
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
        "failed" => (PackageState::Error, format!("Revision {number}: {}", release.deployed(number)?.description())),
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
    let mut workloads = release.deployed(revision)?.objects()?;
    workloads.retain(|id, _| id.group == "apps" && WORKLOADS.contains(&id.kind.as_str()));
    let live = release.place.live(&workloads)?;
    live.refusal.map_or(Ok(()), Err)?;
    let unready = workloads.keys().filter_map(|id| {
        let (state, reason) = match live.objects.get(id) {
            Some(object) => fault_of(object)?,
            None => (PackageState::Error, "has been deleted".into()),
        };
        Some((state, format!("{id} {reason}")))
    });
    Ok(unready.collect())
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
