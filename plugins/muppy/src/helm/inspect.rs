//! Shows a package's config, and what an install would change or a revision has changed.

use bulkhead_sdk::text::shortened;
use serde::Serialize;
use serde_json::{Value, json};

use super::chart::Chart;
use super::checkout::ConfigFile;
use super::diff::{self, Outline, Side};
use super::drafts::{Draft, Seen};
use super::jobs::Jobs;
use super::package::Package;
use super::plan::Sources;
use super::release::State;
use super::synced::Synced;
use super::{install, sync};
use crate::fault::{Code, Result};
use crate::model::{ConfigSource, PackageConfig};
use crate::parts::ROOT;
use crate::secrets::{Secrets, placeholder};
use crate::values::{self, Path};
use crate::yaml;

const MAX_DIFF_CHARACTERS: usize = 60_000;

#[derive(Serialize)]
pub struct Difference {
    cluster: String,
    from: String,
    to: String,
    #[serde(flatten)]
    outline: Outline,
    /// Why an install would need approval.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hazards: Vec<String>,
    diff: String,
}

pub fn config(package: &Package, source: ConfigSource, revision: Option<u32>) -> Result<PackageConfig> {
    let (spec, state) = (&package.spec, package.release.state()?);
    let row = revision.map(|revision| state.row(revision)).transpose()?.or(state.history.last());
    let mut secrets = secrets(package, &state)?;
    let file = ConfigFile::of(spec)?;
    let (values, what) = match (source, row) {
        (ConfigSource::Defaults, _) => {
            let chart = Chart::of(spec)?;
            let text = chart.show("values", chart.version(None, row)?.as_deref())?;
            (yaml::parse_values(&text, "The chart's values.yaml")?, "The chart's defaults".to_owned())
        }
        (ConfigSource::Draft, _) => {
            let (sources, jobs, now) = (Sources::of(spec)?, Jobs::of(&package.release)?, state.values());
            let is_current =
                |draft: &Draft| !draft.is_closed && draft.file.as_deref() == file.as_ref().and_then(ConfigFile::sha256);
            let change = Draft::to_sync(spec)?.filter(is_current).map(|draft| draft.change).unwrap_or_default();
            let composed = sources.layers(&now, &change).compose(&spec.id, &sync::origins(package, &state, &jobs)?)?;
            (composed.values, "The values that a sync would check".into())
        }
        (ConfigSource::Current, Some(row)) => match state.last.as_ref().filter(|last| last.revision == row.revision) {
            Some(last) => {
                (last.values.clone(), format!("The values of revision {}, which is {}", row.revision, row.status))
            }
            None => {
                let earlier = package.release.deployed(row.revision)?;
                earlier.add_to_secrets(&mut secrets);
                (
                    earlier.values,
                    format!("The values of revision {}. A placeholder stands for today's secret", row.revision),
                )
            }
        },
        (ConfigSource::Current, None) => (values::empty(), "It has not been installed yet".into()),
    };
    if revision.is_none() && source != ConfigSource::Defaults {
        let file = file.as_ref().and_then(ConfigFile::sha256).map(Into::into);
        Seen { revision: Some(state.next_revision() - 1), file }.note(spec)?;
    }
    secrets.add_values(&values);
    let mut shown = secrets.screen(&package.names()).values(&values, |path| placeholder::of(&spec.id, path));
    let lives_in = file.map(|file| format!(" The config lives in {}.", file.name)).unwrap_or_default();
    Ok(PackageConfig {
        cluster: package.release.place.cluster.to_string(),
        revision: row.map(|row| row.revision),
        chart: row.map(|row| row.chart.clone()),
        parts_config: Path::key(ROOT).remove(&mut shown).map(|parts| yaml::write(&json!({ ROOT: parts }))),
        values: Some(shown),
        message: format!("{what}.{lives_in}"),
    })
}

/// What the next install would do: of the caller's draft if that is newer than the sync.
pub fn pending(package: &Package, only: Option<&str>) -> Result<Difference> {
    let (spec, release) = (&package.spec, &package.release);
    let (sources, state, jobs) = (Sources::of(spec)?, release.state()?, Jobs::of(release)?);
    let (synced, own) = (Synced::read(release)?, Draft::own(spec)?);
    let is_synced = |synced: &&Synced| {
        own.as_ref().is_none_or(|own| synced.checked.as_ref().is_some_and(|checked| checked.draft == own.id))
    };
    let (plan, what) = match install::plan(package, &sources, &state, &jobs, synced.as_ref().filter(is_synced)) {
        Ok((.., plan)) => (plan, "the synced config"),
        Err(fault) if matches!(fault.code, Code::Conflict | Code::NoPartsConfig) => (
            sync::plan(package, &sources, &state, &jobs, &sync::draft(package, &sources)?)?,
            "the draft, which is not synced",
        ),
        Err(fault) => return Err(fault),
    };
    Ok(Difference {
        cluster: release.place.cluster.to_string(),
        from: state
            .history
            .last()
            .map_or_else(|| "nothing".into(), |row| format!("revision {} ({})", row.revision, row.chart)),
        to: format!("{what} ({})", plan.chart()),
        outline: plan.transition.outline(),
        diff: bounded(plan.transition.diff(package, secrets(package, &state)?), only),
        hazards: plan.transition.hazards,
    })
}

pub fn between(package: &Package, from: Option<u32>, to: Option<u32>, only: Option<&str>) -> Result<Difference> {
    let state = package.release.state()?;
    let to = to.unwrap_or(state.next_revision() - 1);
    let mut secrets = secrets(package, &state)?;
    let mut read = |revision: u32| -> Result<(String, Value, _)> {
        let name = format!("revision {revision} ({})", state.row(revision)?.chart);
        let deployed = package.release.deployed(revision)?;
        deployed.add_to_secrets(&mut secrets);
        Ok((name, deployed.values.clone(), deployed.objects()?))
    };
    let old = match from.or(to.checked_sub(1).filter(|before| *before > 0)) {
        Some(from) => read(from)?,
        None => ("nothing".into(), values::empty(), Default::default()),
    };
    let new = read(to)?;
    let [old_side, new_side] = [&old, &new].map(|(_, values, objects)| Side { values, objects });
    Ok(Difference {
        cluster: package.release.place.cluster.to_string(),
        outline: Outline::of(&old_side, &new_side),
        hazards: Vec::new(),
        diff: bounded(diff::unified(&old_side, &new_side, &secrets.screen(&package.names())), only),
        from: old.0,
        to: new.0,
    })
}

/// The admin's and the release's.
pub fn secrets(package: &Package, state: &State) -> Result<Secrets> {
    let mut secrets = package.spec.secrets()?;
    if let Some(last) = &state.last {
        last.objects()?;
        last.add_to_secrets(&mut secrets);
    }
    Ok(secrets)
}

fn bounded(sections: Vec<(String, String)>, only: Option<&str>) -> String {
    let wanted = sections
        .into_iter()
        .filter(|(name, _)| only.is_none_or(|only| name.to_lowercase().contains(&only.to_lowercase())));
    let whole: String = wanted.map(|(_, text)| text).collect();
    match shortened(&whole, MAX_DIFF_CHARACTERS) {
        cut if cut != whole => format!("{cut}\nThe diff is cut here. Ask for one object with `only`."),
        _ => whole,
    }
}
