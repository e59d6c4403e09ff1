//! Where a package's chart comes from, and which version of it.

use bulkhead_sdk::files::EntryKind;
use bulkhead_sdk::programs::Command;
use bulkhead_sdk::text::quoted;
use semver::{Version, VersionReq};

use super::package::{CHARTS, Spec};
use super::programs::{self, HELM};
use super::revision::Revision;
use crate::fault::{Code, Result};
use crate::parts::ROOT;
use crate::settings::is_chart_name;
use crate::values;

/// What Helm renders. Other files count too, but Helm's dry run prints those.
const RENDERED: [&str; 6] = ["Chart.yaml", "values.yaml", "values.schema.json", "templates", "charts", "crds"];
const MAX_DEPTH: usize = 32;

pub struct Chart<'a> {
    spec: &'a Spec<'a>,
    address: String,
    /// Of a chart in `dirs.charts`.
    pub files: Option<Files>,
}

#[derive(Default)]
pub struct Files {
    pub digests: Vec<String>,
    pub mention_parts: bool,
}

impl<'a> Chart<'a> {
    pub fn of(spec: &'a Spec<'a>) -> Result<Self> {
        let missing = || format!("{} has no chart. Run: {}.chart=CHART", spec.id, spec.grant);
        let name = spec.settings.chart.as_deref().ok_or_else(|| Code::NotConfigured.because(missing()))?;
        // Like Helm, this takes `team/shop` for a repository's chart only if there is no such folder.
        if name.contains("://") || (is_in_repository(name) && !matches!(CHARTS.stat(name), Ok(Some(_)))) {
            return Ok(Self { spec, address: name.into(), files: None });
        }
        let (address, mut files) = (CHARTS.resolve(name)?, Files::default());
        match CHARTS.stat(&address)?.map(|entry| entry.kind) {
            Some(EntryKind::Folder) => {
                RENDERED.iter().try_for_each(|part| files.add(&format!("{address}/{part}"), 0))?
            }
            Some(_) => files.add(&address, 0)?,
            None => return Err(Code::NotConfigured.because(format!("There is no chart {name} in dirs.charts."))),
        }
        Ok(Self { spec, address, files: Some(files) })
    }

    /// Whether one can be chosen. A folder or an archive has just the one.
    pub fn has_versions(&self) -> bool {
        self.files.is_none() && !self.address.starts_with("http://") && !self.address.starts_with("https://")
    }

    /// What to ask Helm for: the caller's, else the installed one, within what the admin allows.
    pub fn version(&self, asked: Option<&str>, installed: Option<&Revision>) -> Result<Option<String>> {
        let bound = self.spec.settings.version.as_deref().filter(|_| self.has_versions());
        let is_allowed = |version: &&str| bound.is_none_or(|bound| satisfies(version, bound));
        if let Some(refused) = asked.filter(|asked| !is_allowed(asked)) {
            return Err(Code::PermissionDenied.because(format!(
                "The admin holds {} at version {}, so it cannot have {}. For that, or a range such as ^1.2, they run: \
                 {}.version=VERSION",
                self.spec.id,
                bound.unwrap_or_default(),
                quoted(refused),
                self.spec.grant
            )));
        }
        let installed = installed.filter(|row| self.address.rsplit('/').next() == Some(row.chart_name()));
        let chosen = asked.or(installed.map(Revision::chart_version).filter(is_allowed)).or(bound);
        Ok(chosen.filter(|_| self.has_versions()).map(Into::into))
    }

    /// Its address and the flags that go with it.
    pub fn add_to(&self, command: Command, version: Option<&str>) -> Command {
        let command = command.arg(&self.address).args(version.map(|version| format!("--version={version}")));
        command.args(self.spec.settings.plain_http.then_some("--plain-http"))
    }

    /// `chart` for its Chart.yaml, `values` or `all`.
    pub fn show(&self, what: &str, version: Option<&str>) -> Result<String> {
        let command = self.add_to(HELM.command("show").args(["show", what]), version);
        Ok(programs::after_pull(&programs::read(command, self.spec.all.request_timeout())?).into())
    }
}

impl Files {
    fn add(&mut self, path: &str, depth: usize) -> Result<()> {
        let Some(entry) = CHARTS.stat(path)? else { return Ok(()) };
        if entry.kind == EntryKind::Folder && depth < MAX_DEPTH {
            let mut names: Vec<_> = CHARTS.list(path)?.into_iter().map(|entry| entry.name).collect();
            names.sort();
            let mut shown = names.iter().filter(|name| !name.starts_with('.'));
            return shown.try_for_each(|name| self.add(&format!("{path}/{name}"), depth + 1));
        }
        let (contents, file) = CHARTS.open(path)?;
        self.mention_parts |= depth > 0 && String::from_utf8_lossy(&contents).contains(ROOT);
        self.digests.push(values::digest(&(entry.name, file.sha256())));
        Ok(())
    }
}

pub fn parse_version(text: &str) -> Option<Version> {
    Version::parse(text.strip_prefix('v').unwrap_or(text)).ok()
}

/// A bare version means just that one to Helm, and a range to the `semver` crate.
fn satisfies(version: &str, bound: &str) -> bool {
    let is_bare = bound.trim_start_matches('v').chars().all(|one| one.is_ascii_digit() || one == '.');
    let in_range = |version: Version| match parse_version(bound) {
        Some(exact) => exact == version,
        None => {
            let range = if is_bare { format!("={}", bound.trim_start_matches('v')) } else { bound.into() };
            let range = range.replace(", ", ",").replace(" <", ",<").replace(" >", ",>");
            range.split("||").any(|range| {
                VersionReq::parse(range.trim_matches([' ', ','])).is_ok_and(|range| range.matches(&version))
            })
        }
    };
    version == bound || parse_version(version).is_some_and(in_range)
}

fn is_in_repository(name: &str) -> bool {
    name.split_once('/').is_some_and(|(repository, chart)| is_chart_name(repository) && is_chart_name(chart))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_bound_is_read_as_helm_reads_it() {
        for bound in ["1.2.3", "v1.2.3", "1.2", "1", "1.x", "^1.0", "~1.2", ">=1.0 <1.3", ">=1.0, <1.3", "0.9 || 1.2"] {
            assert!(super::satisfies("1.2.3", bound) && !super::satisfies("2.0.0", bound), "{bound}");
        }
        assert!(!super::satisfies("1.2.4", "1.2.3") && !super::satisfies("1.3.0", "1.2"));
    }
}
