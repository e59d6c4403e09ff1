//! The command line. Exit codes: 0 for success, 1 for a failure or refusal, 2 for wrong usage.

mod approve;
mod approver;
mod audit;
mod call;
mod compile;
mod connect;
mod doctor;
mod grant;
mod jobs;
mod key;
mod key_file;
mod login;
mod logout;
mod output;
mod plugin;
mod policy;
mod screen;
mod serve;
mod setup;
mod terminal;
mod tools;
mod trust;
mod ui;
mod undo;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use bulkhead_engine::login::{all_renewals_ended, keychain};
use bulkhead_engine::registry::{Purpose, Registry, Selection};
use bulkhead_engine::{logins, pipeline};
use bulkhead_policy::admin::Admin;
use bulkhead_policy::catalog::Catalog;
use bulkhead_policy::ceiling::Http;
use bulkhead_policy::environment::Environment;
use bulkhead_policy::home::Home;
use bulkhead_policy::served::Cause;
use bulkhead_sys::{events, paths};
use clap::{Args, CommandFactory, Parser, Subcommand};
use tokio_util::sync::CancellationToken;

use crate::bundled;
use crate::logger::Logger;

/// How long cancelled calls get to wind up when the program ends.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(300);
/// And a renewal that is under way, as its new refresh token would be lost.
const RENEWAL_GRACE: Duration = Duration::from_secs(10);

const AFTER_HELP: &str = "\
To begin:
  bulkhead setup                       choose a folder, and connect your clients

For more:
  bulkhead plugin list                 see the plugins
  bulkhead plugin inspect PLUGIN       see what one asks for
  bulkhead grant PLUGIN KEY=VALUE      grant it
  bulkhead login PLUGIN                log it in to its service
  bulkhead connect CLIENT --write      tell your client
  bulkhead doctor                      check it all

Afterwards:
  bulkhead ui                          approve calls and look back, in your browser
  bulkhead audit summary               see what was read and changed
  bulkhead undo                        get a file back
  bulkhead jobs                        see or stop what runs in the background

State is kept in $BULKHEAD_HOME, or else in ~/.bulkhead.
The exit code is 0 for success, 1 for a failure or refusal, and 2 for wrong usage.";

/// An MCP server that runs each integration as a signed, sandboxed plugin.
#[derive(Parser)]
#[command(name = "bulkhead", version, after_help = AFTER_HELP)]
struct Cli {
    /// Use this config, not config.toml in Bulkhead's home
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Setup(setup::Setup),
    Serve(serve::Serve),
    Tools(tools::Tools),
    Call(call::Call),
    Grant(grant::Grant),
    Revoke(grant::Revoke),
    Login(login::Login),
    Logout(logout::Logout),
    Ui(ui::Ui),
    Approve(approve::Approve),
    #[command(subcommand)]
    Approver(approver::Approver),
    Audit(audit::Audit),
    Undo(undo::Undo),
    Jobs(jobs::Jobs),
    #[command(subcommand)]
    Plugin(plugin::Plugin),
    #[command(subcommand)]
    Policy(policy::Policy),
    #[command(subcommand)]
    Trust(trust::Trust),
    #[command(subcommand)]
    Key(key::Key),
    Doctor(doctor::Doctor),
    Connect(connect::Connect),
    /// Print a shell's completions
    #[command(after_help = "For bash, put this in ~/.bashrc: source <(bulkhead completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(name = logins::RUN, hide = true)]
    RunLogins,
    #[command(name = login::PROBE, hide = true)]
    ProbeKeychain {
        login: String,
    },
    #[command(name = logins::ASK, hide = true)]
    AskLogin {
        number: usize,
    },
}

pub fn main() -> ExitCode {
    #[cfg(unix)]
    if let Some(outcome) = run_for_program() {
        return exit_code(outcome.inspect_err(|fault| eprintln!("{fault:#}")).is_ok());
    }
    let cli = Cli::parse();
    Logger::install(if let Command::Serve(_) = cli.command { &Logger::ForClient } else { &Logger::ForPerson });
    let outcome = Home::locate(cli.config).and_then(|home| match cli.command {
        Command::Setup(command) => command.run(home),
        Command::Serve(command) => command.run(home),
        Command::Tools(command) => command.run(home),
        Command::Call(command) => command.run(home),
        Command::Grant(command) => command.run(home),
        Command::Revoke(command) => command.run(home),
        Command::Login(command) => command.run(home),
        Command::Logout(command) => command.run(home),
        Command::Ui(command) => command.run(home),
        Command::Approve(command) => command.run(home),
        Command::Approver(command) => command.run(home),
        Command::Audit(command) => command.run(home),
        Command::Undo(command) => command.run(home),
        Command::Jobs(command) => command.run(home),
        Command::Plugin(command) => command.run(home),
        Command::Policy(command) => command.run(home),
        Command::Trust(command) => command.run(home),
        Command::Key(command) => command.run(home),
        Command::Doctor(command) => command.run(home),
        Command::Connect(command) => command.run(home),
        Command::Completions { shell } => completions(shell),
        Command::RunLogins => block_on(async |ended| ended.run_until_cancelled(logins::run()).await.transpose())
            .map(|_| ExitCode::SUCCESS),
        Command::ProbeKeychain { login } => Ok(exit_code(keychain::key(&login).is_ok())),
        Command::AskLogin { number } => logins::ask(number).map(|()| ExitCode::SUCCESS),
    });
    outcome.unwrap_or_else(|error| {
        log::error!("{error:#}");
        ExitCode::FAILURE
    })
}

/// Every run of a program waits for these, and not for the parser.
#[cfg(unix)]
fn run_for_program() -> Option<Result<()>> {
    use bulkhead_confine::seatbelt::trial;
    use bulkhead_confine::{launch, supervisor};

    let escort = async |orders| bulkhead_engine::Escort::prepare(orders, bundled::catalog).await;
    match std::env::args_os().nth(1)?.to_str()? {
        launch::SUPERVISE => Some(supervisor::main(escort)),
        bulkhead_copies::COMMAND => Some(bulkhead_copies::main()),
        trial::COMMAND => Some(trial::main()),
        _ => None,
    }
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "bulkhead", &mut script);
    output::bytes(&script)?;
    Ok(ExitCode::SUCCESS)
}

#[derive(Args, Default)]
struct Selected {
    /// Use this plugin. Repeat it for several; without it, the configured plugins are used
    #[arg(long = "plugin", value_name = "NAME")]
    plugins: Vec<String>,
    /// Grant something for this run only, with the config's own keys
    #[arg(long = "grant", value_name = "PLUGIN.KEY=VALUE")]
    grants: Vec<String>,
}

impl Selected {
    /// Reports the plugins that cannot be served, and fails if that is all of them. One that waits for the admin is
    /// no reason to fail, as a grant brings it back while the server runs.
    fn open(self, home: Home, purpose: Purpose, http: Http) -> Result<Registry> {
        let selection = Selection { plugins: self.plugins, grants: self.grants, purpose, http };
        let registry = Registry::open(bundled::catalog(home), selection)?;
        let snapshot = registry.current();
        snapshot.report_faults();
        let is_waiting = snapshot.served.failures.iter().all(|failure| failure.cause == Cause::Withheld);
        ensure!(is_waiting || !snapshot.served.plugins.is_empty(), "no plugin can be served");
        Ok(registry)
    }
}

fn admin(catalog: &Catalog) -> Admin<'_> {
    Admin { catalog, environment: Environment::of_process() }
}

/// Runs `work` with a token that SIGINT, SIGTERM and SIGHUP cancel. One thread serves the protocol,
/// which keeps calls in their order of arrival.
fn block_on<T>(work: impl AsyncFnOnce(CancellationToken) -> Result<T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(4096).build()?;
    let shutdown = CancellationToken::new();
    let outcome = runtime.block_on(async {
        let (signalled, at_signal) = (events::request_to_end()?, shutdown.clone());
        tokio::spawn(async move {
            signalled.await;
            at_signal.cancel();
        });
        let outcome = work(shutdown.clone()).await;
        shutdown.cancel();
        _ = tokio::time::timeout(SHUTDOWN_GRACE, pipeline::all_calls_ended()).await;
        _ = tokio::time::timeout(RENEWAL_GRACE, all_renewals_ended()).await;
        outcome
    });
    // A read of stdin cannot be cancelled, and must not keep the process alive.
    runtime.shutdown_background();
    outcome
}

/// A path as records spell it.
fn real_place(spelled: &str) -> Result<PathBuf> {
    Ok(paths::real_path(&paths::as_on_disk(&paths::absolute(spelled.as_ref())?)))
}

fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
