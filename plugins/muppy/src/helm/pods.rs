//! The pods of a release.

use bulkhead_sdk::text::{listed, quoted};
use serde_json::Value;

use super::objects::{ObjectId, Objects};
use super::package::Package;
use super::release::State;
use crate::fault::{Code, Result};

pub struct Pod {
    pub name: String,
    /// The code of its part, or else the name of its workload.
    pub part: String,
    pub object: Value,
}

/// By name. `part` and `pod` choose among them.
pub fn of(package: &Package, state: &State, part: Option<&str>, pod: Option<&str>) -> Result<Vec<Pod>> {
    let (release, place) = (&package.release, &package.release.place);
    let Some(last) = &state.last else {
        return Err(Code::PackageNotFound.because(format!("{package} is not installed, so it has no pods.")));
    };
    let mut objects = last.objects()?;
    objects.extend(last.hooks.iter().map(|hook| (ObjectId::of(hook, &place.namespace), Value::Null)));
    let all = place.read_list(place.kubectl("pods", &["get", "pods", "--output=json"]))?;
    let own = all.into_iter().filter_map(|object| {
        let workload = &workload_of(&object, &objects)?.name;
        let component = object["metadata"]["labels"]["app.kubernetes.io/component"].as_str();
        let part = component.or(workload.strip_prefix(&format!("{}-", release.name))).unwrap_or(workload).into();
        Some(Pod { name: object["metadata"]["name"].as_str()?.into(), part, object })
    });
    let (chosen, others): (Vec<_>, Vec<_>) =
        own.partition(|own| part.is_none_or(|part| own.part == part) && pod.is_none_or(|pod| own.name == pod));
    match pod.or(part).filter(|_| chosen.is_empty()) {
        Some(wanted) => {
            let known: Vec<_> = others.iter().map(|pod| format!("{} (part {})", pod.name, pod.part)).collect();
            let known = if known.is_empty() { "none".into() } else { listed(&known, 30) };
            Err(Code::InvalidArgument.because(format!("{package} has no pod for {}. It has {known}.", quoted(wanted))))
        }
        None => Ok(chosen),
    }
}

impl Pod {
    /// Each container's spec, with its status if it has one. Init containers come first.
    pub fn containers(&self) -> impl Iterator<Item = (&Value, &Value)> {
        let kinds = [("initContainers", "initContainerStatuses"), ("containers", "containerStatuses")];
        kinds.into_iter().flat_map(move |(specs, statuses)| {
            self.object["spec"][specs].as_array().into_iter().flatten().map(move |spec| {
                let mut statuses = self.object["status"][statuses].as_array().into_iter().flatten();
                (spec, statuses.find(|status| status["name"] == spec["name"]).unwrap_or(&Value::Null))
            })
        })
    }
}

/// By its owner, since a selector could take in the pods of others.
fn workload_of<'a>(pod: &Value, objects: &'a Objects) -> Option<&'a ObjectId> {
    let find =
        |kind: &str, name: &str| objects.keys().find(|id| id.kind == kind && id.name == name && !id.is_elsewhere);
    let mut owners = pod["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    let owned = owners.find_map(|owner| {
        let (kind, name) = (owner["kind"].as_str()?, owner["name"].as_str()?);
        let (stem, suffix) = name.rsplit_once('-').unwrap_or_default();
        find(kind, name).or_else(|| match kind {
            "ReplicaSet" if pod["metadata"]["labels"]["pod-template-hash"] == suffix => find("Deployment", stem),
            "Job" if suffix.parse::<u64>().is_ok() => find("CronJob", stem),
            _ => None,
        })
    });
    owned.or_else(|| find("Pod", pod["metadata"]["name"].as_str()?))
}
