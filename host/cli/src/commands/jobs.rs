use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bulkhead_engine::audit::{Action, Entry, Event, Target, Touch};
use bulkhead_engine::jobs::{self, Job};
use bulkhead_policy::home::Home;
use clap::{Args, Subcommand};
use jiff::Timestamp;
use serde::Serialize;

use super::output;
use crate::recorder::Recorder;

const SHOWN_LINES: usize = 40;
/// A supervisor looks at the config every 50 ms.
const TIME_TO_NOTICE: Duration = Duration::from_millis(500);
/// Longer than any shape's grace.
const TIME_TO_END: Duration = Duration::from_secs(310);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// List the programs that plugins run in the background, look at one, or stop it
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Jobs {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: List,
}

#[derive(Args)]
struct List {
    /// Only this plugin's
    #[arg(long, value_name = "NAME")]
    plugin: Option<String>,
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List the jobs, newest first
    List(List),
    /// Show a job's state and the end of its stderr
    Show {
        /// A job's id, or enough of its start
        id: String,
        #[arg(long)]
        json: bool,
    },
    /// Take a job's credentials away, end it after its grace, and wait for that
    Stop {
        /// A job's id, or enough of its start
        id: String,
    },
}

#[derive(Serialize)]
struct Shown {
    #[serde(flatten)]
    job: Job,
    stderr: String,
}

impl Jobs {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        match self.command.unwrap_or(Command::List(self.list)) {
            Command::List(which) => list(&home, which),
            Command::Show { id, json } => show(find(&home, &id)?, json),
            Command::Stop { id } => stop(&home, find(&home, &id)?),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

fn find(home: &Home, id: &str) -> Result<Job> {
    let (id, command) = (id.trim(), home.command("jobs"));
    let mut matching = jobs::all(home).into_iter().filter(|job| !id.is_empty() && job.id.starts_with(id));
    match (matching.next(), matching.next()) {
        (Some(job), None) => Ok(job),
        (Some(_), Some(_)) => bail!("several jobs start with {id}. For their whole ids, run: {command}"),
        (None, _) => bail!("there is no job {id:?}. To list them, run: {command}"),
    }
}

fn list(home: &Home, List { plugin, json }: List) -> Result<()> {
    let mut jobs = jobs::all(home);
    jobs.retain(|job| plugin.as_ref().is_none_or(|plugin| *plugin == job.plugin));
    let row = |job: Job| {
        [job.id, job.plugin, job.command, job.state.into(), time(job.started), job.working_on.unwrap_or_default()]
    };
    match json {
        true => output::json(&jobs),
        false if jobs.is_empty() => output::line("There are no jobs."),
        false => {
            let head = ["JOB", "PLUGIN", "COMMAND", "STATE", "STARTED", "WORKING ON"].map(String::from);
            output::table([head].into_iter().chain(jobs.into_iter().map(row)))
        }
    }
}

fn show(job: Job, json: bool) -> Result<()> {
    let stderr = String::from_utf8_lossy(&job.record.stderr(0)?).into_owned();
    if json {
        return output::json(&Shown { job, stderr });
    }
    let facts = [
        ("Job", job.id),
        ("Plugin", job.plugin),
        ("Command", job.command),
        ("Working on", job.working_on.unwrap_or_default()),
        ("State", job.state.into()),
        ("Exit code", job.exit_code.map(|code| code.to_string()).unwrap_or_default()),
        ("Started", time(job.started)),
        ("Finished", time(job.finished)),
        ("Report", job.report.unwrap_or_default()),
        ("Output", if job.collected { "erased, as its plugin has collected it".into() } else { String::new() }),
    ];
    let facts = facts.into_iter().chain(job.remarks.into_iter().map(|remark| ("Remark", remark)));
    output::table(facts.filter(|(_, value)| !value.is_empty()).map(|(name, value)| [name.into(), value]))?;
    let lines: Vec<_> = stderr.lines().collect();
    lines[lines.len().saturating_sub(SHOWN_LINES)..].iter().try_for_each(|line| output::line(format!("| {line}")))
}

fn stop(home: &Home, job: Job) -> Result<()> {
    if !job.is_running() {
        return output::line(format!("{} had already ended: {}", job.id, job.state));
    }
    let recorder = Recorder::open(home);
    job.record.ask_to_stop("an admin stopped the job").context("cannot stop it")?;
    let targets = vec![Touch::new(Target::job(&job.id, Action::Stopped), true)];
    recorder.report(Entry { targets, ..Entry::new(Event::Job, "stopping").of_plugin(&job.plugin) });
    output::line(format!(
        "Asked {} of {} to stop. It is killed if it takes longer than its grace.",
        job.id, job.plugin
    ))?;
    ensure!(wait_until(TIME_TO_END, || !job.record.is_running()), "{} is still running", job.id);
    output::line("It has ended.")
}

/// For a command that takes something away: says what that does to the jobs that were running before it.
pub fn tell_fate(home: &Home, mut earlier: Vec<Job>, plugins: &[String]) -> Result<()> {
    earlier.retain(|job| plugins.contains(&job.plugin));
    let is_ending = |job: &Job| job.record.is_asked_to_stop() || !job.record.is_running();
    wait_until(TIME_TO_NOTICE, || earlier.iter().all(is_ending));
    earlier.iter().try_for_each(|job| {
        let title = format!("The job {} of {} ({})", job.id, job.plugin, job.command);
        output::line(match is_ending(job) {
            true => format!("{title} is being stopped."),
            false => format!("{title} goes on. To stop it, run: {}", home.command(&format!("jobs stop {}", job.id))),
        })
    })
}

fn wait_until(patience: Duration, is_done: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !is_done() && start.elapsed() < patience {
        std::thread::sleep(POLL_INTERVAL);
    }
    is_done()
}

fn time(time: Option<Timestamp>) -> String {
    time.map(|time| format!("{time:.0}")).unwrap_or_default()
}
