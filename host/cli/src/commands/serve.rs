mod aliases;
mod transport;

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bulkhead_engine::pipeline::Pipeline;
use bulkhead_engine::registry::{Purpose, Registry};
use bulkhead_engine::wit::handler::Health;
use bulkhead_policy::ceiling::Http;
use bulkhead_policy::home::Home;
use bulkhead_policy::key::Kind;
use bulkhead_sys::terminal::shell_word;
use bulkhead_sys::{paths, process};
use clap::Args;

use super::{Selected, block_on};
use crate::bundled::make_default_folders;
use crate::mcp::http::{Listener, Options, Protocol};
use crate::mcp::{self, Server};
use crate::page::ReviewPages;
use transport::Transport;

/// Serve the plugins to MCP clients, over stdin and stdout or over HTTP
#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    selected: Selected,
    /// Give a slot of `dirs` exactly these folders for this run, as a client's own settings list them
    #[arg(long, num_args = 2.., value_names = ["PLUGIN.SLOT", "FOLDER"])]
    folders: Vec<String>,
    /// Have each plugin test its setup and backend first, and serve only if all pass
    #[arg(long)]
    check: bool,
    /// Also write the audit log's records to stderr
    #[arg(long)]
    audit_stderr: bool,
    #[command(flatten)]
    transport: Transport,
}

impl Serve {
    pub fn run(mut self, mut home: Home) -> Result<ExitCode> {
        if let Some((slot, folders)) = self.folders.split_first() {
            let (plugin, slot) = slot.split_once('.').context("--folders starts with PLUGIN.SLOT")?;
            let folders =
                folders.iter().map(|folder| Ok(paths::absolute(folder.as_ref())?.to_string_lossy().into_owned()));
            let folders = toml::Value::from(folders.collect::<Result<Vec<_>>>()?);
            self.selected.grants.push(format!("{plugin}.{}={folders}", Kind::Dirs.key(slot)));
            home.leave_to_client(plugin, slot);
        }
        process::keep_no_large_buffers();
        block_on(async |shutdown| {
            let Some(http) = shutdown.run_until_cancelled(self.transport.resolve(&mut home)).await.transpose()? else {
                return Ok(());
            };
            let reach = http.as_ref().map_or(Http::Never, |options| options.gate.reach());
            let pipeline = Pipeline::new(self.selected.open(
                home,
                Purpose::Calls { audit_to_stderr: self.audit_stderr },
                reach,
            )?);
            introduce(&pipeline.registry, http.is_none())?;
            pipeline.registry.record_start("serve");
            pipeline.keep_up();
            tokio::spawn(mcp::warn_of_too_many_tools(pipeline.registry.changes()));
            if self.check {
                shutdown.run_until_cancelled(check(&pipeline)).await.transpose()?;
            }
            // A link to this machine's loopback means nothing to a client elsewhere.
            let reviews = (reach != Http::Anywhere).then(|| ReviewPages::for_later(&pipeline.registry.home));
            let server = Server::new(pipeline, shutdown, reviews);
            match http {
                Some(options) => Box::pin(listen(server, options)).await,
                None => mcp::stdio::serve(server).await,
            }
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

async fn listen(server: Server, options: Options) -> Result<()> {
    let protocol = match options.protocol {
        Protocol::Streamable => "Streamable HTTP",
        Protocol::Sse => "HTTP+SSE",
    };
    let access = match options.gate.has_token() {
        true if options.gate.oauth.is_some() => "OAuth access token required",
        true => "token required",
        false => "no token, so only this user's programs can connect; set BULKHEAD_HTTP_TOKEN to require one",
    };
    let is_public = !options.gate.bound_host().is_loopback();
    let listener = Listener::bind(options).await?;
    log::info!("listening on {} ({protocol}, {access})", listener.url());
    if is_public {
        log::warn!(
            "other machines can connect, and nothing is encrypted, not even the token. Put a TLS proxy in front"
        );
    }
    listener.serve(server).await;
    Ok(())
}

fn introduce(registry: &Registry, is_stdio: bool) -> Result<()> {
    let (snapshot, home) = (registry.current(), &registry.home);
    let served = &snapshot.served;
    let names: Vec<&str> = served.plugins.iter().map(|plugin| plugin.name()).collect();
    match names[..] {
        [] if served.fault.is_some() || !served.failures.is_empty() => {}
        [] => log::info!("no plugin is configured. Add one with: {}", home.command("grant PLUGIN KEY=VALUE")),
        _ => log::info!("serving {} ({} tools)", names.join(", "), snapshot.tools.len()),
    }
    for manifest in served.plugins.iter().map(|plugin| &plugin.package.manifest) {
        let retired = manifest.retired_env.iter().filter(|(variable, _)| std::env::var_os(variable).is_some());
        let retired = retired.map(|(variable, advice)| format!("{variable} is set, and has no effect. {advice}"));
        for notice in manifest.notice.clone().into_iter().chain(retired) {
            log::info!("{}: {notice}", manifest.name);
        }
    }
    for (plugin, folder) in make_default_folders(registry)?.into_iter().filter(|_| served.is_default) {
        let program = shell_word(&std::env::current_exe()?.to_string_lossy());
        let connecting = is_stdio.then(|| {
            format!("To connect a client, have it start `{program} serve`. For instance, run: {program} connect claude-code --write")
        });
        log::info!(
            "there is no config at {}, so {plugin} works on the folder {} and nothing else.\n\
             To see what else it can be granted, run: {}\n{}",
            home.config_file().display(),
            folder.display(),
            home.command(&format!("plugin inspect {plugin}")),
            connecting.unwrap_or_default(),
        );
    }
    Ok(())
}

async fn check(pipeline: &Pipeline) -> Result<()> {
    let served = &pipeline.registry.current().served;
    let mut passed = served.failures.is_empty() && served.fault.is_none();
    for plugin in &served.plugins {
        let findings = pipeline.check(plugin.name()).await?;
        for finding in findings.iter().filter(|finding| finding.health != Health::Ok) {
            log::warn!("{}: {}", plugin.name(), finding.message);
        }
        passed &= findings.iter().all(|finding| finding.health != Health::Failed);
    }
    ensure!(passed, "the check failed, so nothing is served");
    Ok(())
}
