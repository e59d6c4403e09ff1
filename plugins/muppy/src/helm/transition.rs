//! From the release as it is to other values and objects: what that changes, and what a person must approve.

use bulkhead_sdk::text::{listed, shortened};
use bulkhead_sdk::{Preview, call};
use serde::Serialize;
use serde_json::Value;

use super::diff::{self, Outline, Side};
use super::fields;
use super::layers::Origins;
use super::objects::{self, ObjectId, Objects};
use super::package::Package;
use super::release::{Live, State};
use crate::fault::Result;
use crate::secrets::Secrets;

const MAX_NAMED: usize = 30;
/// A preview has 4 MiB in all.
const MAX_REVIEW_CHARACTERS: usize = 800_000;

pub struct Transition {
    pub old_values: Value,
    pub old: Objects,
    pub values: Value,
    pub objects: Objects,
    pub live: Live,
    pub deleted: Vec<ObjectId>,
    /// Each says what the change does that needs approval.
    pub hazards: Vec<String>,
    /// Whether Helm must be told to overwrite fields of other managers.
    pub takes_fields: bool,
}

impl Transition {
    pub fn new(package: &Package, state: &State, values: Value, objects: Objects, origins: &Origins) -> Result<Self> {
        let release = &package.release;
        let old = state.last.as_ref().map(|last| last.objects()).transpose()?.unwrap_or_default();
        // After a failed upgrade, Helm goes by the last revision that succeeded.
        let mut tracked = old.clone();
        if let Some(good) = state.history.iter().rev().skip(1).find(|row| row.status == "deployed") {
            tracked.extend(release.deployed(good.revision)?.objects()?);
        }
        let live = release.place.live(&tracked)?;

        let is_deleted = |id: &&ObjectId| match live.objects.get(id) {
            Some(object) => objects::annotation(object, "helm.sh/resource-policy") != Some("keep"),
            None => live.refusal.is_some(),
        };
        let deleted: Vec<_> =
            tracked.keys().filter(|id| !objects.contains_key(id)).filter(is_deleted).cloned().collect();
        let (contested, old_values) = (contested(&live, &objects), state.values());
        let hazards = [
            hazard("deletes", &deleted),
            hazard("deletes values that these tools did not set:", &origins.foreign_losses(&old_values, &values)),
            hazard("overwrites what was changed in the cluster:", &contested),
        ];
        let (hazards, takes_fields) = (hazards.into_iter().flatten().collect(), !contested.is_empty());
        Ok(Self { old_values, old, values, objects, live, deleted, hazards, takes_fields })
    }

    pub fn outline(&self) -> Outline {
        let [old, new] = self.sides();
        Outline::of(&old, &new)
    }

    pub fn review_diff(&self, package: &Package) -> Result<String> {
        let whole: String = self.diff(package, package.spec.secrets()?).into_iter().map(|(_, text)| text).collect();
        Ok(shortened(&whole, MAX_REVIEW_CHARACTERS))
    }

    pub fn diff(&self, package: &Package, mut secrets: Secrets) -> Vec<(String, String)> {
        let [old, new] = self.sides();
        for side in [&old, &new] {
            secrets.add_values(side.values);
            side.objects.values().for_each(|object| secrets.add_object(object));
        }
        diff::unified(&old, &new, &secrets.screen(&package.names()))
    }

    fn sides(&self) -> [Side<'_>; 2] {
        [Side { values: &self.old_values, objects: &self.old }, Side { values: &self.values, objects: &self.objects }]
    }
}

/// The fields that others have set, and that applying `wanted` would overwrite.
pub fn contested(live: &Live, wanted: &Objects) -> Vec<String> {
    let fields = wanted.iter().flat_map(|(id, wanted)| {
        let fields = live.objects.get(id).map(|object| fields::contested(object, wanted)).unwrap_or_default();
        fields.into_iter().map(move |field| format!("{} of {id} (set by {})", field.path, field.manager))
    });
    fields.collect()
}

pub fn hazard(what: &str, items: &[impl ToString]) -> Option<String> {
    (!items.is_empty()).then(|| format!("It {what} {}.", listed(items, MAX_NAMED)))
}

/// Returns only if the change may go on. An approval holds for this cluster, this diff and this `state`.
pub fn review(
    package: &Package,
    preview: Preview,
    diff: &str,
    hazards: &[String],
    state: &impl Serialize,
) -> Result<()> {
    let cluster = &package.release.place.cluster;
    let preview =
        hazards.iter().fold(preview.fact("Cluster", cluster), |preview, hazard| preview.fact("Hazard", hazard));
    preview.diff(diff).give(&(&cluster.id, state))?;
    if !hazards.is_empty() {
        call::require_approval(&format!("Changes {package}. {}", hazards.join(" ")));
    }
    Ok(())
}
