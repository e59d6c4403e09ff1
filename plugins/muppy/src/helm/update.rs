//! Saves a caller's change as their draft, and in the config file if the package has one. It asks no cluster.

use bulkhead_sdk::text::listed;

use super::chart::Chart;
use super::checkout::ConfigFile;
use super::drafts::{Draft, Seen};
use super::jobs::Jobs;
use super::package::Spec;
use super::programs::KUBECTL;
use super::rendering::{self, Order};
use crate::fault::{Code, Result};
use crate::model::Updated;
use crate::parts::ROOT;
use crate::secrets::placeholder;
use crate::values::{self, Change, Step};

/// A draft must fit into a Secret.
const MAX_BYTES: usize = 768 << 10;

pub fn save(spec: &Spec, change: Change) -> Result<Updated> {
    // An item that is given by its number may go by its name, which only the sync can tell.
    for (path, value) in
        change.values().filter(|(path, _)| !path.steps().iter().any(|step| matches!(step, Step::Index(_))))
    {
        placeholder::check(&spec.id, &path, value)?;
    }
    if change.version.is_some() {
        Chart::of(spec)?.version(change.version.as_deref(), None)?;
    }
    if change.parts.as_ref().is_some_and(|parts| is_ignored(spec, parts)) {
        return Err(rendering::parts_are_ignored(spec));
    }
    // Without kubectl nothing can be deployed yet, and the first sync chooses the cluster.
    let release = KUBECTL.locate().is_ok().then(|| spec.release()).transpose()?;
    let cluster = release.as_ref().map(|release| release.place.cluster.clone());
    // This also closes the draft of an install that has ended unseen.
    let jobs = release.as_ref().and_then(|release| Jobs::of(release).ok());
    let is_being_installed = |draft: &Draft| jobs.as_ref().is_some_and(|jobs| jobs.is_installing(&draft.id));

    let seen = Seen::take(spec)?;
    let earlier =
        Draft::own(spec)?.filter(|draft| !draft.is_closed && draft.cluster == cluster && !is_being_installed(draft));
    let mut file = ConfigFile::of(spec)?;
    let earlier = earlier.filter(|draft| draft.file.as_deref() == file.as_ref().and_then(ConfigFile::sha256));
    let mut draft = Draft { cluster, revision: seen.revision, ..Draft::new(change.clone()) };
    if let Some(earlier) = earlier {
        // Whoever has read the package again has seen what happened since.
        (draft.begun, draft.revision) = (earlier.begun, draft.revision.or(earlier.revision));
        draft.change = earlier.change.then(draft.change);
    }
    if serde_json::json!(draft.change).to_string().len() > MAX_BYTES {
        return Err(Code::LimitExceeded.because(format!("A draft has at most {} KiB.", MAX_BYTES >> 10)));
    }
    let mut place = "as a draft".to_owned();
    if let Some(file) = &mut file {
        file.require_as_seen(seen.file.as_deref())?;
        file.write(&change)?;
        (draft.file, place) = (file.sha256().map(Into::into), format!("in {}, and not committed", file.name));
    }
    release.iter().try_for_each(|release| release.keep_cluster())?;
    draft.save(spec)?;

    let cluster = draft.cluster.as_ref().map(|cluster| format!(" on {cluster}")).unwrap_or_default();
    Ok(Updated::saved(&format!("The change to {}{cluster} is saved {place}. {}", spec.id, contents(&draft.change))))
}

fn is_ignored(spec: &Spec, parts: &serde_json::Value) -> bool {
    let (Ok(chart), Ok(mut values)) = (Chart::of(spec), spec.base_values()) else { return false };
    values[ROOT] = values::normal(parts);
    chart.version(None, None).is_ok_and(|version| Order::new(&chart, version, values, None).ignores_parts(spec))
}

fn contents(change: &Change) -> String {
    let paths = change
        .paths()
        .into_iter()
        .map(|path| if path.steps().is_empty() { "all values".into() } else { path.to_string() });
    match paths.chain(change.version.iter().map(|version| format!("version {version}"))).collect::<Vec<_>>() {
        none if none.is_empty() => "It keeps all values as they are".into(),
        items => format!("It covers {}", listed(&items, 20)),
    }
}
