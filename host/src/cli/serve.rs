use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::{Selected, block_on, make_default_folders};
use crate::capabilities::handler::Health;
use crate::home::Home;
use crate::mcp::{self, Server};
use crate::pipeline::Pipeline;
use crate::registry::{Purpose, Registry};
use crate::text::{report, shell_word};

/// Serve the plugins to an MCP client over stdin and stdout
#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    selected: Selected,
    /// Have each plugin test its setup and backend first, and serve only if all pass
    #[arg(long)]
    check: bool,
    /// Also write the audit log's records to stderr
    #[arg(long)]
    audit_stderr: bool,
}

impl Serve {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let pipeline = Pipeline::new(self.selected.open(home, Purpose::Calls { audit_to_stderr: self.audit_stderr })?);
        introduce(&pipeline.registry)?;
        block_on(async |shutdown| {
            if self.check {
                shutdown.run_until_cancelled(check(&pipeline)).await.transpose()?;
            }
            mcp::stdio::serve(Server(pipeline), shutdown).await
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn introduce(registry: &Registry) -> Result<()> {
    let (served, home) = (registry.served(), &registry.home);
    let names: Vec<&str> = served.plugins.iter().map(|plugin| plugin.name()).collect();
    match names[..] {
        [] => report(format!("no plugin is configured. Add one with: {}", home.command("grant PLUGIN KEY=VALUE"))),
        _ => report(format!("serving {} ({} tools)", names.join(", "), served.tools.len())),
    }
    for manifest in served.plugins.iter().map(|plugin| &plugin.package.manifest) {
        let retired = manifest.retired_env.iter().filter(|(variable, _)| std::env::var_os(variable).is_some());
        let retired = retired.map(|(variable, advice)| format!("{variable} is set, and has no effect. {advice}"));
        for notice in manifest.notice.clone().into_iter().chain(retired) {
            report(format!("{}: {notice}", manifest.name));
        }
    }
    for (plugin, folder) in make_default_folders(registry)?.into_iter().filter(|_| served.is_default) {
        let program = shell_word(&std::env::current_exe()?.to_string_lossy());
        report(format!(
            "there is no config at {}, so {plugin} works on the folder {} and nothing else.\n\
             To see what else it can be granted, run: {}\n\
             To connect a client, have it start `{program} serve`. For instance, run: {program} connect claude-code --write",
            home.config_file().display(),
            folder.display(),
            home.command(&format!("plugin inspect {plugin}")),
        ));
    }
    Ok(())
}

async fn check(pipeline: &Pipeline) -> Result<()> {
    let served = pipeline.registry.served();
    let mut passed = served.failures.is_empty();
    for plugin in &served.plugins {
        let findings = pipeline.check(plugin).await?;
        for finding in findings.iter().filter(|finding| finding.health != Health::Ok) {
            report(format!("{}: {}", plugin.name(), finding.message));
        }
        passed &= findings.iter().all(|finding| finding.health != Health::Failed);
    }
    ensure!(passed, "the check failed, so nothing is served");
    Ok(())
}
