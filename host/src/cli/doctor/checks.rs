use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};

use super::{Check, Status};
use crate::approvals::{Approvals, Approvers};
use crate::audit::Snapshot;
use crate::capabilities::handler::Health;
use crate::capabilities::programs::{self, kernel::Kernel};
use crate::cli::make_default_folders;
use crate::home::Home;
use crate::package::Package;
use crate::pipeline::Pipeline;
use crate::plugin::Plugin;
use crate::registry::{Registry, Selection};
use crate::requests::{self, Request};
use crate::secrets::SecretSource;

#[derive(Default)]
struct Checks(Vec<Check>);

/// `dropped` names the variables that the admin's shell has and a client would not pass on.
pub async fn run(home: Home, plugins: Vec<String>, dropped: &[&str]) -> Vec<Check> {
    let mut checks = Checks::default();
    let registry = Registry::open(home.clone(), Selection { plugins, ..Selection::default() });
    let pipeline = match registry.and_then(|registry| make_default_folders(&registry).map(|_| registry)) {
        Ok(registry) => Pipeline::new(registry),
        Err(fault) => {
            return vec![Check { status: Status::Failed, subject: "config".into(), message: format!("{fault:#}") }];
        }
    };
    let served = pipeline.registry.served();
    let config = if served.is_default {
        "there is none, so the default applies".into()
    } else {
        home.config_file().display().to_string()
    };
    checks.add(Status::Ok, "config", config);
    checks.outcome("audit", audit(&pipeline.registry));
    checks.outcome("approvals", approvals(&home, &served.plugins));
    for (name, reason) in &served.failures {
        checks.add(Status::Failed, name, reason);
    }
    for plugin in &served.plugins {
        checks.plugin(&pipeline, plugin, dropped).await;
    }
    if served.plugins.is_empty() && served.failures.is_empty() {
        checks.add(
            Status::Warning,
            "plugins",
            format!("none is configured. Add one with: {}", home.command("grant PLUGIN KEY=VALUE")),
        );
    }
    checks.0
}

impl Checks {
    fn add(&mut self, status: Status, subject: &str, message: impl Into<String>) {
        self.0.push(Check { status, subject: subject.into(), message: message.into() });
    }

    fn outcome(&mut self, subject: &str, outcome: Result<String>) {
        match outcome {
            Ok(message) => self.add(Status::Ok, subject, message),
            Err(fault) => self.add(Status::Failed, subject, format!("{fault:#}")),
        }
    }

    async fn plugin(&mut self, pipeline: &Pipeline, plugin: &Arc<Plugin>, dropped: &[&str]) {
        let (name, start) = (plugin.name(), self.0.len());
        self.outcome(name, signature(&plugin.package, pipeline));
        for variable in variables(plugin).into_iter().filter(|variable| dropped.contains(variable)) {
            let command = plugin.home.command(&format!("connect CLIENT --write --env {variable}"));
            let message = format!(
                "{variable} is set in your shell, but not every client passes it on. Put it in the config, or run \
                 `{command}` and then `doctor --env {variable}`"
            );
            self.add(Status::Warning, name, message);
        }
        if let Err(fault) = plugin.endpoints.check_required(plugin) {
            self.outcome(name, Err(fault));
        }
        let requests = requests::of(&plugin.package.manifest);
        let is_bare =
            requests.iter().all(|request| request.key == "env" || request.standing(plugin).granted.is_empty());
        for request in requests.iter().filter(|request| request.key != "env") {
            let (subject, standing) = (format!("{name} {}", request.key), request.standing(plugin));
            match standing.missing {
                None => self.outcome(&subject, grant(plugin, request).await.map(|()| standing.granted.join(", "))),
                Some(command) if plugin.package.held.keys.contains(&request.key) => {
                    self.add(
                        Status::Warning,
                        &subject,
                        format!("an upgrade asks for more here, so it needs a new grant: {command}"),
                    );
                }
                // Many slots are optional, and the plugin's own check knows which.
                Some(command) => self.add(
                    if is_bare { Status::Warning } else { Status::Ok },
                    &subject,
                    format!("not granted. To grant it, run: {command}"),
                ),
            }
        }
        self.confinement(plugin);
        if self.0[start..].iter().all(|check| check.status != Status::Failed) {
            self.own_check(pipeline, plugin).await;
        }
    }

    fn confinement(&mut self, plugin: &Plugin) {
        let kernel = Kernel::current();
        for (slot, grant) in &plugin.config.programs {
            let subject = format!("{} confinement of {slot}", plugin.name());
            if kernel.gaps().is_empty() {
                self.add(Status::Ok, &subject, format!("enforced by Landlock ABI {} and seccomp", kernel.landlock));
            }
            for gap in kernel.gaps() {
                let command = plugin.grant_command(&format!("programs.{slot}.accept"), gap.name());
                let (status, advice) = match (grant.accept.contains(&gap), kernel.landlock) {
                    (true, _) => (Status::Warning, "You have accepted that".into()),
                    (false, 0) => {
                        (Status::Failed, format!("It is not run. Use a newer kernel, or accept that with: {command}"))
                    }
                    (false, _) => {
                        (Status::Warning, format!("Commands that this affects are refused, unless you run: {command}"))
                    }
                };
                self.add(status, &subject, format!("{gap}. {advice}"));
            }
        }
    }

    async fn own_check(&mut self, pipeline: &Pipeline, plugin: &Arc<Plugin>) {
        let findings = match pipeline.check(plugin).await {
            Ok(findings) => findings,
            Err(refusal) => return self.add(Status::Failed, plugin.name(), refusal.message),
        };
        for finding in findings {
            let status = match finding.health {
                Health::Ok => Status::Ok,
                Health::Warning => Status::Warning,
                Health::Failed => Status::Failed,
            };
            self.add(status, plugin.name(), crate::text::shortened(&finding.message, 4096));
        }
    }
}

fn signature(package: &Package, pipeline: &Pipeline) -> Result<String> {
    package.code()?;
    let publisher = package.publisher_name(&pipeline.registry.served().config);
    Ok(format!("version {} is intact, and its publisher ({publisher}) is trusted", package.manifest.version))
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
    let approvers: Vec<String> = Approvers::new(home).all()?.into_keys().collect();
    let gate = plugins.iter().find_map(|plugin| Some((plugin.name(), plugin.closed_gates().pop()?)));
    match (&approvers[..], gate) {
        ([], None) => Ok("none is needed".into()),
        ([], Some((plugin, gate))) => Err(anyhow!(
            "{gate} of {plugin} needs approval, and there is no approver. Run: {}",
            home.command("approver init")
        )),
        _ => Ok(format!("given by {}", approvers.join(", "))),
    }
}

/// The variables that would be read for it.
fn variables(plugin: &Plugin) -> Vec<&str> {
    let granted =
        plugin.package.manifest.variables().into_iter().filter(|variable| plugin.environment.allows(variable));
    let sources = plugin.endpoints.bound().flat_map(|(_, binding)| binding.credentials.sources());
    let named = sources
        .filter_map(|source| if let SecretSource::Env(variable) = source { Some(variable.as_str()) } else { None });
    granted.chain(named).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// Whether what was granted is there.
async fn grant(plugin: &Plugin, request: &Request) -> Result<()> {
    let regrant = plugin.grant_command(&request.key, &request.example);
    match request.key.split_once('.').unwrap_or_default() {
        ("dirs", slot) => {
            for root in plugin.dirs.granted(slot) {
                ensure!(root.path.is_dir(), "{} is not a folder. Create it, or run: {regrant}", root.path.display());
            }
        }
        ("endpoints", slot) => {
            let session = plugin
                .endpoints
                .client(plugin, slot)
                .and_then(|client| client.session())
                .map_err(|error| anyhow!(error.message))?;
            session
                .knock()
                .await
                .map_err(|error| anyhow!("{}. Start that service, or run: {regrant}", error.message))?;
        }
        ("programs", slot) => _ = programs::locate(plugin, slot).map_err(|error| anyhow!(error.message))?,
        ("paths", slot) => {
            let path = programs::bound_path(plugin, slot).unwrap_or_default();
            let is_needed = plugin.config.paths.contains_key(slot);
            ensure!(path.exists() || !is_needed, "{} does not exist. Create it, or run: {regrant}", path.display());
        }
        _ => {}
    }
    Ok(())
}
