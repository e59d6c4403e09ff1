//! What installing a change would do. A sync checks this, and an install works it out again and compares.

use serde_json::Value;

use super::chart::{self, Chart};
use super::checkout::ConfigFile;
use super::layers::{Layers, Origins};
use super::objects::ObjectId;
use super::package::{Package, Spec};
use super::release::State;
use super::rendering::{self, Order, Rendering};
use super::transition::{Transition, hazard};
use crate::fault::{Code, Result};
use crate::parts::{Parts, ROOT};
use crate::secrets;
use crate::values::{self, Change, Path};

/// Kinds that give rights or act beyond one namespace.
const CLUSTER_WIDE: [&str; 4] = ["Cluster", "Namespace", "PersistentVolume", "WebhookConfiguration"];

/// What a plan is made from on this machine.
pub struct Sources<'a> {
    pub chart: Chart<'a>,
    pub base: Value,
    pub file: Option<ConfigFile>,
}

pub struct Plan<'a> {
    pub order: Order<'a>,
    pub rendering: Rendering,
    pub transition: Transition,
    pub origins: Origins,
    pub shadowed: Vec<Path>,
    pub reverted: Vec<Path>,
}

impl<'a> Sources<'a> {
    pub fn of(spec: &'a Spec<'a>) -> Result<Self> {
        Ok(Self { base: spec.base_values()?, chart: Chart::of(spec)?, file: ConfigFile::of(spec)? })
    }

    pub fn digest(&self) -> String {
        values::digest(&(&self.base, self.file.as_ref().map(|file| &file.values)))
    }

    pub fn layers<'b>(&'b self, release: &'b Value, change: &'b Change) -> Layers<'b> {
        Layers { release, base: &self.base, file: self.file.as_ref().map(|file| &file.values), change }
    }

    /// `version` is the one that a sync has checked.
    pub fn plan(
        &'a self,
        package: &Package,
        state: &State,
        change: &Change,
        origins: &Origins,
        version: Option<&str>,
    ) -> Result<Plan<'a>> {
        let spec = &package.spec;
        if change.is_extended() {
            spec.require_extended("This change is to more than the parts config")?;
        }
        require_unblocked(package, state)?;
        let old_values = state.values();
        let composed = self.layers(&old_values, change).compose(&spec.id, origins)?;
        secrets::require_still_hidden(&old_values, &composed.values, change)?;
        let installed = state.history.last().filter(|_| state.last.is_some());
        let asked = self.chart.version(version.or(change.version.as_deref()), installed)?;
        let order = Order::new(&self.chart, asked, composed.values.clone(), state.last.as_ref());
        let changes_parts = order.values.get(ROOT).is_some_and(|parts| old_values.get(ROOT) != Some(parts));
        if changes_parts {
            Parts::require_sound(&order.values[ROOT])?;
        }
        let mut rendering = order.render(package, state)?;
        if changes_parts && !rendering.mentions_parts && order.ignores_parts(spec) {
            return Err(rendering::parts_are_ignored(spec));
        }
        require_meant_for(change, &rendering)?;

        let objects = std::mem::take(&mut rendering.objects);
        let mut transition = Transition::new(package, state, composed.values, objects, &composed.origins)?;
        if let Some(installed) = installed.filter(|_| change.version.is_none()) {
            let [old, new] = [installed.chart_version(), &rendering.version].map(chart::parse_version);
            if installed.chart_name() != rendering.chart_name || old.zip(new).is_some_and(|(old, new)| new < old) {
                let (name, version) = (&rendering.chart_name, &rendering.version);
                transition.hazards.push(format!("It replaces the chart {} with {name}-{version}.", installed.chart));
            }
        }
        if change.is_extended() || spec.created.is_some() {
            let is_beyond = |id: &&ObjectId| {
                let is_wide = CLUSTER_WIDE.iter().any(|kind| id.kind.contains(kind)) && !id.kind.ends_with("Claim");
                (id.is_elsewhere || is_wide) && !transition.old.contains_key(id)
            };
            let beyond: Vec<_> = transition.objects.keys().filter(is_beyond).cloned().collect();
            transition.hazards.extend(hazard("reaches beyond its namespace, with", &beyond));
        }
        let (origins, shadowed, reverted) = (composed.origins, composed.shadowed, composed.reverted);
        Ok(Plan { order, rendering, transition, origins, shadowed, reverted })
    }
}

impl Plan<'_> {
    pub fn chart(&self) -> String {
        format!("{}-{}", self.rendering.chart_name, self.rendering.version)
    }
}

pub fn require_unblocked(package: &Package, state: &State) -> Result<()> {
    let Some(blocking) = state.history.last().filter(|last| last.is_pending()) else { return Ok(()) };
    let message = format!("Revision {} of {package} is {}.", blocking.revision, blocking.status);
    Err(Code::OperationInProgress.because(message).advice(&package.release.repair(blocking.revision)))
}

fn require_meant_for(change: &Change, rendering: &Rendering) -> Result<()> {
    let Rendering { chart_name, version, .. } = rendering;
    let fault = match (&change.chart_name, &change.version) {
        (Some(meant), _) if meant != chart_name => format!("The backup is of the chart {meant}"),
        (_, Some(meant)) if chart::parse_version(meant) != chart::parse_version(version) => {
            format!("The change is for version {meant}")
        }
        _ => return Ok(()),
    };
    Err(Code::InvalidArgument.because(format!("{fault}, but the package's chart is {chart_name}-{version}.")))
}
