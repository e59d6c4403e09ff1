//! Creates and deletes the namespaces that the admin allows.

use bulkhead_sdk::text::listed;
use bulkhead_sdk::{Preview, call};

use super::jobs::Jobs;
use super::package::{self, Rule, Spec};
use super::programs;
use super::release::Place;
use crate::fault::{Code, Result};
use crate::model::Done;
use crate::settings::Settings;

/// Pods are left out, as they come and go between a review and its use.
const CONTENTS: &str =
    "persistentvolumeclaims,secrets,configmaps,services,deployments,statefulsets,daemonsets,cronjobs";

pub fn existing(settings: &Settings, rule: &Rule, place: &Place) -> Result<Vec<String>> {
    if !rule.pattern.ends_with('*') {
        return Ok(place.namespace_object()?.map(|_| rule.pattern.into()).into_iter().collect());
    }
    let all =
        programs::read(place.kubectl_anywhere("namespaces", &["get", "namespaces", "--output=name"]), place.timeout)?;
    let names = all.lines().filter_map(|line| line.strip_prefix("namespace/"));
    Ok(names
        .filter(|name| Rule::of(settings, name).is_some_and(|best| best.pattern == rule.pattern))
        .map(Into::into)
        .collect())
}

pub fn create(settings: &Settings, namespace: &str) -> Result<Done> {
    let rule = Rule::writable(settings, namespace)?;
    let place = rule.place(settings, namespace)?;
    if let Some(existing) = place.namespace_object()? {
        let state =
            if existing["status"]["phase"] == "Terminating" { "is still being deleted" } else { "exists already" };
        return Err(Code::Conflict.because(format!("The namespace {namespace} {state} on {}.", place.cluster)));
    }
    Preview::new(format!("Create the namespace {namespace}"))
        .fact("Cluster", &place.cluster)
        .give(&place.cluster.id)?;
    place.cluster.keep_for(&rule.key())?;
    programs::read(place.kubectl_anywhere("create_namespace", &["create", "namespace", namespace]), place.timeout)?;
    Ok(Done { message: format!("The namespace {namespace} is created on {}.", place.cluster) })
}

pub fn delete(settings: &Settings, namespace: &str) -> Result<Done> {
    let rule = Rule::writable(settings, namespace)?;
    let place = rule.place(settings, namespace)?;
    let ids = package::all(settings)?.into_iter().filter(|id| id.namespace == namespace);
    let specs = ids.map(|id| Spec::find(settings, &id)?.writable()).collect::<Result<Vec<_>>>()?;
    for spec in &specs {
        Jobs::of(&spec.release()?)?.require_idle()?;
    }
    let missing =
        || Code::PackageNotFound.because(format!("The cluster {} has no namespace {namespace}.", place.cluster));
    let object = place.namespace_object()?.ok_or_else(missing)?;
    let contents = programs::read(place.kubectl("contents", &["get", CONTENTS, "--output=name"]), place.timeout)?;
    let contents: Vec<_> = contents.lines().collect();

    let preview = Preview::new(format!("Delete the namespace {namespace}")).fact("Cluster", &place.cluster);
    preview
        .table(["Among what goes with it"], contents.iter().map(|name| [*name]))
        .give(&(&place.cluster.id, &object["metadata"]["uid"]))?;
    call::require_approval(&format!(
        "Deletes the namespace {namespace} on {} with all that is in it, volume claims too. This cannot be undone.",
        place.cluster
    ));
    place.cluster.keep_for(&rule.key())?;
    let command = place.kubectl_anywhere("delete_namespace", &["delete", "namespace", namespace, "--wait=false"]);
    programs::read(command, place.timeout)?;
    specs.iter().try_for_each(Spec::forget_if_created)?;
    let held = if contents.is_empty() { String::new() } else { format!(" It held {}.", listed(&contents, 30)) };
    Ok(Done { message: format!("The cluster {} is deleting the namespace {namespace}.{held}", place.cluster) })
}
