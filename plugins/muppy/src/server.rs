//! The backend `muppy`. Muppy is an Odoo application, so everything is a search, a write or a method
//! call on its models. The admin supplies the names of those that Muppy does not publish.

mod jobs;
mod journal;
mod mcp;
mod needs;
mod odoo;
mod rpc;
mod written;

use bulkhead_sdk::Preview;
use bulkhead_sdk::text::quoted;
use serde_json::{Value, json};

use crate::backend::Backend;
use crate::fault::{Code, Result};
use crate::model::{
    ConfigSource, EntryDetails, Inventory, JobKind, JobStatus, JournalEntry, ListedPackage, PackageConfig, PackageId,
    PackageState, PackageStatus, Started, Updated,
};
use crate::parts::Parts;
use crate::secrets::{self, placeholder};
use crate::settings::Settings;
use crate::{values, yaml};
use needs::{Holder, Needs};
use odoo::{Odoo, Record, Search};

const CLUSTER: &str = "k8s_cluster_id";
const MAX_LISTED: usize = 500;
const PROFILE: &str = "k8s_package_profile_id";

pub struct Server {
    settings: Settings,
}

impl Server {
    pub fn new(settings: Settings) -> Self {
        Self { settings }
    }

    fn odoo(&self) -> Result<Odoo<'_>> {
        Odoo::new(&self.settings)
    }

    fn find_release(&self, odoo: &Odoo, model: &str, package: &PackageId, fields: &[&str]) -> Result<Record> {
        let names = &self.settings.release;
        let mut search = Search::new(model)
            .equal(names.name_field(), &*package.package_name)
            .equal("namespace_id.name", &*package.namespace)
            .fields(fields)
            .fields(&[CLUSTER]);
        if let Some(cluster) = &names.cluster {
            search = search.equal(&format!("{CLUSTER}.name"), &**cluster);
        }
        let mut found = odoo.search(search)?;
        if found.len() > 1 {
            let clusters: Vec<_> = found.iter().map(|release| release.text(CLUSTER).unwrap_or_default()).collect();
            let message = format!(
                "Muppy has {} packages called {package}, on the clusters {}. To choose one, run: \
                 bulkhead grant muppy settings.release.cluster=NAME",
                found.len(),
                clusters.join(", ")
            );
            return Err(Code::AmbiguousPackage.because(message).detail("clusters", clusters));
        }
        found.pop().ok_or_else(|| {
            Code::PackageNotFound.because(format!(
                "Muppy has no package {} in the namespace {}, or this user may not see it.",
                quoted(&package.package_name),
                quoted(&package.namespace)
            ))
        })
    }

    fn state_of(&self, release: &Record) -> PackageState {
        let names = &self.settings.release;
        let state = names.status_field.as_ref().and_then(|field| release.text(field));
        state.and_then(|state| names.states.get(&state).copied()).unwrap_or(PackageState::Unknown)
    }

    /// The parts config as Muppy has it. `None` if the admin has not said where that is.
    fn parts_text(&self, odoo: &Odoo, package: &PackageId) -> Result<Option<String>> {
        let Ok((model, (holder, field))) = Needs::all(&self.settings, Needs::parts) else { return Ok(None) };
        let record = match holder {
            Holder::Release => Some(self.find_release(odoo, model, package, &[field])?),
            Holder::Profile(profiles) => match self.find_release(odoo, model, package, &[PROFILE])?.relation(PROFILE) {
                Some(profile) => odoo.search(Search::new(profiles).equal("id", profile).fields(&[field]))?.pop(),
                None => None,
            },
        };
        Ok(Some(record.and_then(|record| record.text(field)).unwrap_or_default()))
    }

    /// The release's profile, unless a change to it would reach other releases unasked.
    fn own_profile(&self, odoo: &Odoo, model: &str, package: &PackageId) -> Result<u64> {
        let release = self.find_release(odoo, model, package, &[PROFILE])?;
        let profile = release.relation(PROFILE);
        let profile =
            profile.ok_or_else(|| Code::MuppyFailed.because(format!("{package} has no profile in Muppy.")))?;
        if self.settings.parts.shared {
            return Ok(profile);
        }
        let name_field = self.settings.release.name_field();
        let users = odoo.search(Search::new(model).equal(PROFILE, profile).fields(&[name_field]))?;
        let others = users.iter().filter(|other| other.id() != release.id());
        match others.map(|other| other.text(name_field).unwrap_or_default()).collect::<Vec<_>>() {
            none if none.is_empty() => Ok(profile),
            others => Err(Code::PermissionDenied
                .because(format!(
                    "The parts config of {package} is in a profile that also serves {}. To allow changing them all, \
                     run: bulkhead grant muppy settings.parts.shared=true",
                    others.join(", ")
                ))
                .detail("shared_with", others)),
        }
    }
}

impl Backend for Server {
    fn package_status(&self, package: &PackageId) -> Result<PackageStatus> {
        let names = &self.settings.release;
        let (model, [status, version, last_sync]) = Needs::all(&self.settings, Needs::status)?;
        let odoo = self.odoo()?;
        let optional = [&names.message_field, &names.helm_release_field].into_iter().flatten().map(String::as_str);
        let fields: Vec<_> = [status, version, last_sync].into_iter().chain(optional).collect();
        let release = self.find_release(&odoo, model, package, &fields)?;
        let text = |field: &Option<String>| field.as_ref().and_then(|field| release.text(field));
        let state = quoted(&release.text(status).unwrap_or_default());
        let message = text(&names.message_field).unwrap_or_else(|| format!("Muppy gives its state as {state}."));
        Ok(PackageStatus {
            status: self.state_of(&release),
            message: format!("{message}\nThe cluster is {}.", cluster_of(&release)),
            active_job: jobs::active(&odoo, &release)?,
            last_sync: release.time(last_sync),
            version: release.text(version).unwrap_or_default(),
            helm_release_name: text(&names.helm_release_field),
        })
    }

    fn update_parts(&self, package: &PackageId, parts: Parts) -> Result<Updated> {
        let (model, (holder, field)) = Needs::all(&self.settings, Needs::parts)?;
        let odoo = self.odoo()?;
        let (holder_model, id, place) = match holder {
            Holder::Release => (model, self.find_release(&odoo, model, package, &[])?.id(), "in Muppy"),
            Holder::Profile(profiles) => (profiles, self.own_profile(&odoo, model, package)?, "in its Muppy profile"),
        };
        let mut text = parts.text;
        if values::leaves(&parts.document).values().filter_map(|leaf| leaf.as_str()).any(placeholder::is_one) {
            let stored =
                yaml::parse_values(&self.parts_text(&odoo, package)?.unwrap_or_default(), "Muppy's parts config")?;
            let resolved = placeholder::resolve(package, &parts.document, &[&values::leaves(&stored)])?;
            secrets::require_still_hidden(
                &stored,
                &resolved,
                &values::Change { restored: Some(parts.document), ..Default::default() },
            )?;
            text = yaml::write(&resolved);
        }
        odoo.write(holder_model, id, json!({ field: text }))?;
        written::note(package, &text)?;
        Ok(Updated::saved(&format!("The parts config of {package} is saved {place}")))
    }

    fn sync(&self, package: &PackageId) -> Result<Started> {
        let (model, method) = Needs::all(&self.settings, Needs::sync)?;
        let odoo = self.odoo()?;
        let release = self.find_release(&odoo, model, package, &[])?;
        written::require_unchanged(package, || self.parts_text(&odoo, package))?;
        let id = jobs::start(&odoo, model, &release, method, JobKind::Sync)?;
        Ok(Started::new(JobKind::Sync, &format!("{package} on {}", cluster_of(&release)), id))
    }

    fn install(&self, package: &PackageId) -> Result<Started> {
        let (model, method) = Needs::all(&self.settings, Needs::install)?;
        let odoo = self.odoo()?;
        let status = self.settings.release.status_field.as_deref();
        let release = self.find_release(&odoo, model, package, status.as_slice())?;
        let kind = match self.state_of(&release) {
            PackageState::Running | PackageState::Error => JobKind::Upgrade,
            _ => JobKind::Install,
        };
        let (cluster, parts) = (cluster_of(&release), self.parts_text(&odoo, package)?);
        written::require_unchanged(package, || Ok(parts.clone()))?;
        // Muppy has no known way to say what an install would change, so the review has the whole config.
        let shown = parts.as_deref().and_then(|parts| written::shown(package, parts).ok()).unwrap_or_default();
        let preview = Preview::new(format!("{} of {package}", kind.title())).fact("Cluster", &cluster);
        preview
            .diff(shown.lines().map(|line| format!(" {line}\n")).collect::<String>())
            .give(&(release.id(), parts))?;
        let id = jobs::start(&odoo, model, &release, method, kind)?;
        Ok(Started::new(kind, &format!("{package} on {cluster}"), id))
    }

    fn job_status(&self, id: &str) -> Result<JobStatus> {
        jobs::status(&self.odoo()?, id)
    }

    fn journal(&self, package: &PackageId, limit: usize) -> Result<Vec<JournalEntry>> {
        let (model, journal) = Needs::all(&self.settings, Needs::journal)?;
        let odoo = self.odoo()?;
        journal.entries(&odoo, &self.find_release(&odoo, model, package, &[])?, limit)
    }

    fn journal_entry(&self, package: &PackageId, id: &str) -> Result<EntryDetails> {
        let (model, journal) = Needs::all(&self.settings, Needs::journal)?;
        let odoo = self.odoo()?;
        let entry = journal.entry(&odoo, &self.find_release(&odoo, model, package, &[])?, id)?;
        entry.ok_or_else(|| {
            Code::EntryNotFound.because(format!("The journal of {package} has no entry {}.", quoted(id)))
        })
    }

    fn packages(&self) -> Result<Inventory> {
        let names = &self.settings.release;
        let (model, [status, version, _]) = Needs::all(&self.settings, Needs::status)?;
        let mut search = Search::new(model).fields(&[names.name_field(), "namespace_id", CLUSTER, status, version]);
        if let Some(cluster) = &names.cluster {
            search = search.equal(&format!("{CLUSTER}.name"), &**cluster);
        }
        let found = self.odoo()?.search(search.newest(MAX_LISTED + 1))?;
        let packages = found.iter().take(MAX_LISTED).map(|release| {
            let text = |field| release.text(field).unwrap_or_default();
            let id = PackageId { package_name: text(names.name_field()), namespace: text("namespace_id") };
            let (state, version) = (text(status), text(version));
            ListedPackage { id, cluster: release.text(CLUSTER), state, version, chart: None, writable: None }
        });
        let more = (found.len() > MAX_LISTED).then(|| format!("Muppy has more packages than these {MAX_LISTED}."));
        Ok(Inventory { packages: packages.collect(), errors: more.into_iter().collect(), ..Inventory::default() })
    }

    fn config(&self, package: &PackageId, source: ConfigSource, revision: Option<u32>) -> Result<PackageConfig> {
        if source == ConfigSource::Defaults || revision.is_some() {
            return Err(Code::InvalidArgument
                .because("Muppy gives only the saved parts config. Leave out `source` and `revision`."));
        }
        let (model, _) = Needs::all(&self.settings, Needs::parts)?;
        let odoo = self.odoo()?;
        let cluster = cluster_of(&self.find_release(&odoo, model, package, &[])?);
        let text = self.parts_text(&odoo, package)?.filter(|text| !text.trim().is_empty());
        Ok(PackageConfig {
            cluster,
            parts_config: text.map(|text| written::shown(package, &text)).transpose()?,
            message: "The parts config that is saved in Muppy, without its comments. It may not be installed yet."
                .into(),
            ..PackageConfig::default()
        })
    }

    fn check(&self) -> Vec<Result<String>> {
        let names = Needs::all(&self.settings, |needs| {
            (needs.status(), needs.parts(), needs.sync(), needs.install(), needs.journal())
        });
        let read = |model: &str| {
            self.odoo()?.search(Search::new(model).equal("id", Value::from(0)))?;
            Ok(format!("Muppy lets this user search {model}."))
        };
        let models =
            [self.settings.release.model.as_deref(), self.settings.journal.model.as_deref(), Some(jobs::MODEL)];
        let named = names.map(|_| "All of Muppy's names are set.".into());
        [named].into_iter().chain(models.into_iter().flatten().map(read)).collect()
    }
}

fn cluster_of(release: &Record) -> String {
    release.text(CLUSTER).unwrap_or_else(|| "a cluster that Muppy does not name".into())
}
