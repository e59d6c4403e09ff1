use std::collections::BTreeMap;
use std::time::Duration;

use bulkhead_sdk::copies::{self, Destination, Source};
use bulkhead_sdk::jobs::{self, Job, Report, Step};
use bulkhead_sdk::programs::{Command, Exit, Output, Program};
use bulkhead_sdk::{Error, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// Longer output is only counted.
const SHOWN_BYTES: usize = 256 << 10;

pub fn tools() -> [Tool; 3] {
    [
        Tool::new("program", use_program).open_world(),
        Tool::new("program_offline", use_program),
        Tool::new("program_read_only", use_program).read_only().open_world(),
    ]
}

/// Runs a program, or does one thing to a job.
#[derive(Deserialize, JsonSchema)]
struct Use {
    op: Op,
    #[serde(default)]
    steps: Vec<Asked>,
    #[serde(default)]
    id: String,
    #[serde(default)]
    milliseconds: u64,
    #[serde(default)]
    offset: u64,
    /// The endpoint, target and subject.
    report: Option<[String; 3]>,
    /// For a copy.
    commit: Option<String>,
    #[serde(default)]
    needed: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Op {
    Locate,
    Run,
    /// Runs it, and fails if it does, without a word of why.
    Insist,
    Start,
    Poll,
    All,
    Output,
    Stderr,
    Stop,
    Remove,
    RunInCopy,
    StartInCopy,
    Outcome,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Asked {
    slot: Option<String>,
    shape: String,
    arguments: Vec<String>,
    variables: BTreeMap<String, String>,
    stdin: String,
    timeout: Option<u64>,
    exclusive: Option<String>,
    piped: bool,
    tolerated: Vec<String>,
}

fn use_program(Use { op, steps, id, milliseconds, offset, report, commit, needed }: Use) -> Result<Value, Error> {
    let steps: Vec<_> = steps.into_iter().map(step).collect();
    let commands: Vec<_> = steps.iter().map(|step| step.command.clone()).collect();
    let source = Source { commit, needed, only_needed: false, replaced: Vec::new() };
    Ok(match op {
        Op::Locate => json!({"path": Program("child").locate()?}),
        Op::Run => output(steps[0].command.run_with_progress()?),
        Op::Insist => match steps[0].command.run()? {
            output if output.is_success() => json!({}),
            _ => return Err(Error::failed("the program failed")),
        },
        Op::Start => job(match report {
            Some([endpoint, target, subject]) => {
                jobs::start_with_report(&steps, "a note", &Report { endpoint, target, subject })
            }
            None => jobs::start_steps(&steps, "a note"),
        }?),
        Op::Poll => job(jobs::wait_with_progress(&id, Duration::from_millis(milliseconds))?),
        Op::All => json!({"jobs": jobs::all()?.into_iter().map(job).collect::<Vec<_>>()}),
        Op::Output => output(jobs::output(&id)?),
        Op::Stderr => json!({"stderr": String::from_utf8_lossy(&jobs::stderr(&id, offset)?)}),
        Op::Stop => json!(jobs::stop(&id)?),
        Op::RunInCopy => {
            let (ended, written) = copies::run(&commands, &source)?;
            json!({"output": output(ended), "written": Vec::from_iter(written.into_iter().map(|file| file.path))})
        }
        Op::StartInCopy => job(copies::start(&commands, "a note", &source, &Destination::Branch(Some("main".into())))?),
        Op::Outcome => {
            let outcome = copies::outcome(&id)?;
            json!({"commit": outcome.commit, "obstacles": outcome.obstacles, "left_out": outcome.left_out})
        }
        Op::Remove => json!(jobs::remove(&id)?),
    })
}

fn step(asked: Asked) -> Step {
    let command = Command {
        slot: asked.slot.unwrap_or("child".into()),
        shape: asked.shape,
        arguments: asked.arguments,
        variables: asked.variables.into_iter().collect(),
        stdin: asked.stdin.into(),
        timeout_milliseconds: asked.timeout,
        exclusive: asked.exclusive,
    };
    Step { command, piped: asked.piped, tolerated: asked.tolerated }
}

fn output(output: Output) -> Value {
    let shown = |bytes: &[u8]| String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN_BYTES)]).into_owned();
    json!({
        "exit": output.exit.to_string(),
        "stdout": shown(&output.stdout),
        "stderr": shown(&output.stderr),
        "stdout_bytes": output.stdout.len(),
        "stderr_bytes": output.stderr.len(),
        "restored": output.restored,
        "set_aside": output.set_aside,
        "restore_error": output.restore_error,
    })
}

fn job(job: Job) -> Value {
    json!({
        "id": job.id,
        "step": job.step,
        "shape": job.shape,
        "exclusive": job.exclusive,
        "note": job.note,
        "started": job.started_milliseconds,
        "finished": job.finished_milliseconds,
        "exit": job.exit.as_ref().map(Exit::to_string),
    })
}
