use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use bulkhead_engine::approvals::{Approvals, Approvers};
use bulkhead_engine::audit::Snapshot;
use bulkhead_engine::endpoint::Session;
use bulkhead_engine::jobs;
use bulkhead_engine::pipeline::Pipeline;
use bulkhead_engine::registry::{Registry, Selection};
use bulkhead_engine::wit::handler;
use bulkhead_policy::catalog::publisher_name;
use bulkhead_policy::ceiling::Ceiling;
use bulkhead_policy::environment::Environment;
use bulkhead_policy::gaps::Gaps;
use bulkhead_policy::grants::requests;
use bulkhead_policy::home::Home;
use bulkhead_policy::key::Kind;
use bulkhead_policy::kinds::{Health, Request};
use bulkhead_policy::plugin::Plugin;
use bulkhead_policy::text::shortened;

use super::Check;
use crate::{bundled, mcp};

#[derive(Default)]
struct Checks(Vec<Check>);

/// `dropped` names the variables that the admin's shell has and a client would not pass on.
pub async fn run(home: Home, plugins: Vec<String>, dropped: &[&str]) -> Vec<Check> {
    let mut checks = Checks::default();
    let pipeline = match open(&home, plugins) {
        Ok(registry) => Pipeline::new(registry),
        Err(fault) => {
            checks.outcome("config", Err(fault));
            return checks.0;
        }
    };
    let snapshot = pipeline.registry.current();
    let served = &snapshot.served;
    let file = home.config_file().display().to_string();
    checks.add(Health::Ok, "config", if served.is_default { "there is none, so the default applies" } else { &file });
    if let Ok(Some(ceiling)) = Ceiling::of(&home) {
        checks.add(Health::Ok, "policy", ceiling.authority.file.display().to_string());
    }
    checks.outcome("audit", audit(&pipeline.registry));
    checks.outcome("approvals", approvals(&home, &served.plugins));
    for failure in &served.failures {
        checks.add(Health::Failed, &failure.plugin, &failure.reason);
    }
    for plugin in &served.plugins {
        checks.plugin(&pipeline, plugin, dropped).await;
    }
    for job in jobs::running(&home) {
        let command = home.command(&format!("jobs show {}", job.id));
        checks.add(
            Health::Ok,
            &format!("{} jobs", job.plugin),
            format!("{} is {}. To see it, run: {command}", job.command, job.state),
        );
    }
    if served.plugins.is_empty() && served.failures.is_empty() {
        let command = home.command("grant PLUGIN KEY=VALUE");
        checks.add(Health::Warning, "plugins", format!("none is configured. Add one with: {command}"));
    }
    if let Some(warning) = mcp::too_many_tools(snapshot.tools.len()) {
        checks.add(Health::Warning, "tools", warning);
    }
    checks.0
}

fn open(home: &Home, plugins: Vec<String>) -> Result<Registry> {
    let registry = Registry::open(bundled::catalog(home.clone()), Selection { plugins, ..Selection::default() })?;
    bundled::make_default_folders(&registry)?;
    registry.current().fault().map_or(Ok(registry), |fault| Err(anyhow!(fault)))
}

impl Checks {
    fn add(&mut self, status: Health, subject: &str, message: impl Into<String>) {
        self.0.push(Check { status, subject: subject.into(), message: message.into() });
    }

    fn outcome(&mut self, subject: &str, outcome: Result<String>) {
        match outcome {
            Ok(message) => self.add(Health::Ok, subject, message),
            Err(fault) => self.add(Health::Failed, subject, format!("{fault:#}")),
        }
    }

    async fn plugin(&mut self, pipeline: &Pipeline, plugin: &Plugin, dropped: &[&str]) {
        let (name, start) = (plugin.name(), self.0.len());
        self.outcome(name, signature(plugin));
        for variable in variables(plugin).into_iter().filter(|variable| dropped.contains(variable)) {
            let command = plugin.advisor.home.command(&format!("connect CLIENT --write --env {variable}"));
            let message = format!(
                "{variable} is set in your shell, but not every client passes it on. Put it in the config, or run \
                 `{command}` and then `doctor --env {variable}`"
            );
            self.add(Health::Warning, name, message);
        }
        if let Err(fault) = plugin.grants.endpoints.check_required(&Environment::of_process(), &plugin.advisor) {
            self.outcome(name, Err(fault.into()));
        }
        for key in &plugin.advisor.held {
            self.add(Health::Warning, &format!("{name} {key}"), plugin.advisor.hold_on(key).unwrap_or_default());
        }
        let lost = plugin.advisor.policy.iter().flat_map(|policy| policy.cuts.iter().zip(policy.sentences()));
        for (cut, sentence) in lost {
            self.add(if cut.is_whole { Health::Warning } else { Health::Ok }, &format!("{name} {}", cut.key), sentence);
        }
        if let Some(warning) = other_than_named(plugin) {
            self.add(Health::Warning, name, warning);
        }
        let mut requests = requests(plugin.manifest());
        requests.retain(|request| request.key.kind != Kind::Env);
        let is_bare = requests.iter().all(|request| plugin.granted(request).is_empty());
        for request in requests.iter().filter(|request| !plugin.advisor.held.contains(&request.key)) {
            let subject = format!("{name} {}", request.key);
            match plugin.missing(request) {
                None => self.grant(&subject, plugin, request).await,
                Some(_) if plugin.advisor.policy_on(&request.key).is_some() => {
                    self.add(Health::Ok, &subject, "not granted, because of the policy");
                }
                // Many slots are optional, and the plugin's own check knows which.
                Some(command) => {
                    let status = if is_bare { Health::Warning } else { Health::Ok };
                    self.add(status, &subject, format!("not granted. To grant it, run: {command}"));
                }
            }
        }
        let subject = format!("{name} programs");
        match (!plugin.manifest().programs.is_empty()).then(bulkhead_confine::kernel) {
            Some(Ok(kernel)) => Gaps { plugin, kernel }
                .diagnose()
                .into_iter()
                .for_each(|finding| self.add(finding.health, &subject, finding.message)),
            // Its other tools may be all that is wanted.
            Some(Err(refusal)) if plugin.grants.programs.all().is_empty() => {
                self.add(Health::Warning, &subject, refusal)
            }
            Some(Err(refusal)) => self.add(Health::Failed, &subject, refusal),
            None => {}
        }
        if self.0[start..].iter().all(|check| check.status != Health::Failed) {
            self.own_check(pipeline, name).await;
        }
    }

    /// Whether what was granted is there.
    async fn grant(&mut self, subject: &str, plugin: &Plugin, request: &Request) {
        let findings = plugin.grants.diagnose(&request.key, &plugin.advisor);
        if findings.iter().all(|finding| finding.health != Health::Failed) {
            self.outcome(subject, knock(plugin, request).await.map(|()| plugin.granted(request).join(", ")));
        }
        findings.into_iter().for_each(|finding| self.add(finding.health, subject, finding.message));
    }

    async fn own_check(&mut self, pipeline: &Pipeline, plugin: &str) {
        let findings = match pipeline.check(plugin).await {
            Ok(findings) => findings,
            Err(refusal) => return self.add(Health::Failed, plugin, refusal.message),
        };
        for finding in findings {
            let status = match finding.health {
                handler::Health::Ok => Health::Ok,
                handler::Health::Warning => Health::Warning,
                handler::Health::Failed => Health::Failed,
            };
            self.add(status, plugin, shortened(&finding.message, 4096));
        }
    }
}

fn signature(Plugin { package, advisor, .. }: &Plugin) -> Result<String> {
    package.verified.code()?;
    let publisher = publisher_name(package, &bundled::catalog(advisor.home.clone()).config()?);
    Ok(format!("version {} is intact, and its publisher ({publisher}) is trusted", package.manifest.version))
}

fn other_than_named(Plugin { package, advisor, .. }: &Plugin) -> Option<String> {
    let named = bundled::catalog(advisor.home.clone()).config().ok()?.plugins.swap_remove(package.name())?.source?;
    let command = advisor.home.command("plugin sync");
    let warning =
        format!("the config names another package, of version {}. To install it, run: {command}", named.version);
    (!named.has_digest(package.verified.digest())).then_some(warning)
}

fn audit(registry: &Registry) -> Result<String> {
    registry.audit_is_ready()?;
    let verified = Snapshot::take(&registry.home)?.verify().map_err(|fault| {
        anyhow!("{fault:#}. Keep {} as evidence, and move it aside to start a new log", registry.home.audit().display())
    })?;
    Ok(format!("the log can be written, and its {} records are intact", verified.records))
}

fn approvals(home: &Home, plugins: &[Arc<Plugin>]) -> Result<String> {
    Approvals::lock(home)?;
    let (mut approvers, mut refusal) = (Vec::new(), None);
    for (name, key) in Approvers::new(home).all()? {
        match Approvers::new(home).check_allowed(&key) {
            Ok(()) => approvers.push(name),
            Err(fault) => refusal = Some(fault),
        }
    }
    let gate = plugins.iter().find_map(|plugin| Some((plugin.name(), plugin.closed_gates().pop()?)));
    match (&approvers[..], gate) {
        ([], None) => Ok("none is needed".into()),
        ([], Some((plugin, gate))) => {
            let nobody = || anyhow!("there is no approver. Run: {}", home.command("approver init"));
            Err(anyhow!("{gate} of {plugin} needs approval, and {:#}", refusal.unwrap_or_else(nobody)))
        }
        _ => Ok(format!("given by {}", approvers.join(", "))),
    }
}

/// The variables that would be read for it.
fn variables(plugin: &Plugin) -> BTreeSet<&str> {
    let named = plugin.grants.endpoints.bound().values().flat_map(|binding| binding.credentials.variables());
    plugin.grants.env.allowed().iter().map(String::as_str).chain(named).collect()
}

/// Policy uses no network, so it cannot say whether an endpoint answers.
async fn knock(plugin: &Plugin, Request { key, example, .. }: &Request) -> Result<()> {
    if key.kind != Kind::Endpoints {
        return Ok(());
    }
    let binding = plugin.grants.endpoints.binding(&key.slot, &plugin.advisor)?;
    let session = Session::open(binding, None).await.map_err(|error| anyhow!(error.message))?;
    let regrant = plugin.advisor.grant_command(key, example);
    session.knock().await.map_err(|error| anyhow!("{}. Start that service, or run: {regrant}", error.message))
}
