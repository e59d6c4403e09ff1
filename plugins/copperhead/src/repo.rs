//! The granted repository, and the project that copperhead's config describes in it.

use bulkhead_sdk::ErrorKind;
use bulkhead_sdk::files::{Dir, EntryKind};
use serde::Deserialize;

use crate::fault::{Fault, Kind};

pub const REPO: Dir = Dir("repo");
pub const CONFIG: &str = ".copperhead/config.json";
pub const RUNS: &str = ".copperhead/runs";

/// The absolute path of the repository.
pub fn root() -> Result<String, Fault> {
    Ok(REPO.roots()?.swap_remove(0))
}

pub fn kind_of(path: &str) -> Option<EntryKind> {
    Some(REPO.stat(path).ok()??.kind)
}

/// The files in a folder, by their paths from the repository's root.
pub fn files_in(folder: &str) -> impl Iterator<Item = String> {
    let entries = REPO.list(&format!("./{folder}")).unwrap_or_default().into_iter();
    entries.filter(|entry| entry.kind != EntryKind::Folder).map(move |entry| format!("{folder}/{}", entry.name))
}

/// With a slash at its end, or else empty.
pub fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}

/// The link-free spelling of `path` from the repository's root, if that is where it leads.
pub fn inside(path: &str) -> Result<Option<String>, Fault> {
    let root = root()?;
    match REPO.resolve(&format!("{root}/{path}")) {
        Ok(resolved) if resolved == root => Ok(Some(".".into())),
        Ok(resolved) => Ok(resolved.strip_prefix(&format!("{root}/")).map(Into::into)),
        Err(error) if matches!(error.kind, ErrorKind::NotGranted | ErrorKind::Forbidden) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// The paths in copperhead's config, which it joins to the repository's root without a check.
#[derive(Default, Deserialize)]
pub struct Project {
    pub schematic: Option<String>,
    pub board: Option<String>,
    pub docs: Option<String>,
}

impl Project {
    /// Empty before the first `init`.
    pub fn read() -> Result<Self, Fault> {
        if REPO.stat(CONFIG)?.is_none() {
            return Ok(Self::default());
        }
        let bytes = REPO.read(CONFIG)?;
        let project: Self = serde_json::from_slice(&bytes).map_err(|error| {
            let cause = match bytes.starts_with("\u{feff}".as_bytes()) {
                true => "it starts with a byte order mark".into(),
                false => error.to_string(),
            };
            Kind::Unavailable.because(format!(
                "copperhead cannot read {CONFIG}: {cause}. Repair it, or delete it and call copperhead_init."
            ))
        })?;
        for (key, path) in [("schematic", &project.schematic), ("board", &project.board), ("docs", &project.docs)] {
            if let Some(path) = path
                && inside(path)?.is_none()
            {
                return Err(Kind::Refusal.because(format!(
                    "`{key}` in {CONFIG} is {path:?}, which leads outside the repository. Give it a path inside."
                )));
            }
        }
        Ok(project)
    }

    /// Why there is no schematic to work on, if there is none.
    pub fn missing_schematic(&self) -> Option<String> {
        match &self.schematic {
            None => Some("no schematic is configured; call copperhead_init".into()),
            Some(schematic) if kind_of(schematic).is_none() => {
                Some(format!("the schematic {schematic} is gone; restore it or call copperhead_init"))
            }
            Some(_) => None,
        }
    }

    /// `init` takes the first schematic that it meets. The root sheet is the one named after the project file.
    pub fn sub_sheet_warning(&self) -> Option<String> {
        let schematic = self.schematic.as_deref()?;
        if kind_of(&format!("{}.kicad_pro", schematic.strip_suffix(".kicad_sch")?)).is_some() {
            return None;
        }
        let folders = schematic.rmatch_indices('/').map(|(slash, _)| &schematic[..=slash]).chain([""]);
        let root_sheet = folders.into_iter().find_map(|folder| {
            let entries = REPO.list(&format!("./{folder}")).ok()?;
            let stems = entries.iter().filter_map(|entry| entry.name.strip_suffix(".kicad_pro"));
            stems.map(|stem| format!("{folder}{stem}.kicad_sch")).find(|sheet| kind_of(sheet).is_some())
        })?;
        Some(format!(
            "The configured schematic, {schematic}, looks like a sub-sheet, so checks cover only a part of the design. \
             Set `schematic` in {CONFIG} to {root_sheet:?}, commit that, and call copperhead_sync with `resolve`."
        ))
    }
}
