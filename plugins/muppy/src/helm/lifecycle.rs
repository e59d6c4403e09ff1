//! Creates a package from a chart that the admin allows, and deletes one.

use bulkhead_sdk::text::{listed, quoted};
use bulkhead_sdk::{Preview, call, store};

use super::chart::Chart;
use super::drafts::Draft;
use super::install;
use super::jobs::{self, Jobs, Note, Ticket};
use super::layers::Origins;
use super::objects::Objects;
use super::package::{self, Created, Package, Rule, Spec};
use super::release::Release;
use super::synced::secret_name;
use super::transition::Transition;
use crate::fault::{Code, Fault, Result};
use crate::model::{Done, JobKind, PackageId, Started};
use crate::secrets;
use crate::settings::Settings;
use crate::values::{self, Change};

/// It deploys nothing. That takes a sync and an install, as for any package.
pub fn create(settings: &Settings, id: &PackageId, address: &str, version: Option<String>) -> Result<Done> {
    let rule = Rule::writable(settings, &id.namespace)?;
    if !package::is_release_name(&id.package_name) {
        let name = quoted(&id.package_name);
        return Err(
            Code::InvalidArgument.because(format!("{name} is not a name: up to 53 of a-z, 0-9 and inner dashes."))
        );
    }
    if !rule.settings.allows(address) {
        let allowed: Vec<_> = rule.settings.charts.iter().map(|allowed| secrets::without_login(allowed)).collect();
        let fault = format!(
            "The chart {} is not allowed in {}. The admin can run: {}.charts=CHART",
            quoted(address),
            id.namespace,
            rule.grant()
        );
        return Err(Code::PermissionDenied.because(fault).detail("charts", allowed));
    }
    let created = Created { id: id.clone(), chart: address.into(), has_release: false };
    let spec = Spec::of_created(settings, &rule, created.clone());
    let release = Release { place: rule.place(settings, &id.namespace)?, name: id.package_name.clone() };
    let cluster = &release.place.cluster;
    let taken = || {
        Code::Conflict
            .because(format!("There is a package or a release {id} on {cluster} already. Choose another name."))
    };
    let mut others = package::all(settings)?.into_iter().filter_map(|other| Spec::find(settings, &other).ok());
    if others.any(|other| other.id == *id || other.key("") == spec.key("")) || !release.history(1)?.is_empty() {
        return Err(taken());
    }
    let chart = Chart::of(&spec)?;
    chart.show("chart", chart.version(version.as_deref(), None)?.as_deref())?;

    let preview = Preview::new(format!("Create the package {id}")).fact("Cluster", cluster);
    preview.fact("Chart", secrets::without_login(address)).give(&cluster.id)?;
    store::update::<Created, Fault>(&Created::key(id), |earlier| match earlier {
        Some(earlier) if rule.settings.allows(&earlier.chart) => Err(taken()),
        _ => Ok(Some(created.clone())),
    })?;
    [rule.key(), release.key("cluster")].iter().try_for_each(|key| cluster.keep_for(key))?;
    Draft { cluster: Some(cluster.clone()), ..Draft::new(Change { version, ..Change::default() }) }.save(&spec)?;
    let next = "Update its values if it needs any, and then call sync_parts_config and install_package";
    Ok(Done { message: format!("The package {id} is created on {cluster}, and not yet installed. {next}.") })
}

pub fn delete(package: &Package) -> Result<Started> {
    let (release, place) = (&package.release, &package.release.place);
    Jobs::of(release)?.require_idle()?;
    let state = release.state()?;
    let transition = Transition::new(package, &state, values::empty(), Objects::new(), &Origins::default())?;
    let deleted = if transition.deleted.is_empty() { "no object".into() } else { listed(&transition.deleted, 30) };
    let preview = Preview::new(format!("Delete the package {}", package.spec.id)).fact("Cluster", &place.cluster);
    let preview = preview.table(["Objects that are deleted"], transition.deleted.iter().map(|id| [id.to_string()]));
    preview.give(&(&place.cluster.id, state.mark()))?;
    call::require_approval(&format!(
        "Deletes {package} with its values and its history, and {deleted}. This cannot be undone."
    ));

    install::require_unmoved(package, &state)?;
    let mut note = Note::new(release, Ticket::of(release)?.id, JobKind::Deletion);
    note.summary = format!(
        "{package} is deleted, and with it {deleted}. What Helm does not track stays, such as a StatefulSet's volume \
         claims, and so does what the chart marks to be kept."
    );
    let seconds = package.spec.settings.timeout_seconds;
    let uninstall = ["uninstall", &release.name, "--ignore-not-found", "--wait", &format!("--timeout={seconds}s")];
    let forget = ["delete", "secret", &secret_name(release), "--ignore-not-found"];
    let steps = [place.helm("uninstall", &uninstall), place.kubectl("delete_parts", &forget)];
    jobs::start(package, &note, steps.map(|step| step.timeout(package.spec.settings.job_deadline()).into()).into())
}
