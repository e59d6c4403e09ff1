//! The two tools that find and run any command.

use bulkhead_sdk::text::quoted;
use bulkhead_sdk::{Error, ErrorKind, Reply};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::fault::Fault;
use crate::installed::{self, Installed};
use crate::invocation::Invocation;
use crate::table::{self, Command, Flag};
use crate::{cli, extra};

/// Finds papio's commands: searching for papers, acquiring and reading them, jobs, watches and Zotero. Without
/// arguments it lists all that the installed papio has. With `name` it gives one command's arguments and flags,
/// for papio_command_run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Text to look for in the names and summaries, in any case.
    query: Option<String>,
    /// A command's exact name, such as `zotio apply`.
    name: Option<String>,
}

/// Runs one papio command and returns its JSON. Look up its flags with papio_command_search first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Run {
    /// The command's exact name, such as `status` or `artifacts text`.
    name: String,
    /// The command's flags by name, without dashes in front: `{"limit": 5, "oa-only": true}`.
    flags: Option<Map<String, Value>>,
    /// Positional arguments only, with spaces between them. Put quotes around one that has spaces.
    args: Option<String>,
}

#[derive(Serialize)]
struct Summary<'a> {
    name: &'a str,
    summary: &'a str,
    read_only: bool,
}

#[derive(Serialize)]
struct Details<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    takes_args: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    args: String,
    flags: Vec<FlagDetails>,
    /// The consequence, if some or all of its calls need a person's approval by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<&'static str>,
}

#[derive(Serialize)]
struct FlagDetails {
    name: &'static str,
    r#type: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    default: &'static str,
    description: &'static str,
}

enum Offered {
    Known(&'static Command),
    Extra,
}

pub fn search(Search { query, name }: Search) -> Result<Reply, Fault> {
    if let Some(name) = name.as_deref().map(str::trim).filter(|name| !name.is_empty()) {
        let offered = offered(name)?;
        cli::require_installed(name)?;
        return Ok(Reply::json(&match offered {
            Offered::Known(command) => Details::of(command),
            Offered::Extra => Details::of_extra(name),
        }));
    }
    let (query, extras) = (query.unwrap_or_default().trim().to_lowercase(), extra::names()?);
    let all = table::commands().map(Summary::of).chain(extras.iter().map(|name| Summary::of_extra(name)));
    let mut found: Vec<Summary> =
        all.filter(|one| format!("{} {}", one.name, one.summary).to_lowercase().contains(&query)).collect();
    let mut installed = Installed::default();
    found.retain(|one| installed.has(one.name));
    found.sort_unstable_by_key(|one| one.name);
    Ok(Reply::json(&found))
}

pub fn run(Run { name, flags, args }: Run) -> Result<Reply, Fault> {
    let (name, flags, args) = (name.trim(), flags.unwrap_or_default(), args.unwrap_or_default());
    if name.is_empty() {
        return Err(Error::invalid_argument("`name` is blank; papio_command_search lists the commands").into());
    }
    match offered(name)? {
        Offered::Known(command) => Invocation::new(command, &flags, &args)?.run(true),
        Offered::Extra => extra::run(name, &flags, &args),
    }
}

fn offered(name: &str) -> Result<Offered, Error> {
    if let Some(command) = table::find(name) {
        return Ok(Offered::Known(command));
    }
    if extra::names()?.iter().any(|extra| extra == name) {
        return Ok(Offered::Extra);
    }
    let names = || table::commands().map(|command| command.name);
    let children: Vec<&str> = names().filter(|known| table::is_below(known, name)).collect();
    let advice = match table::withheld(name) {
        Some(reason) => reason.into(),
        None if !children.is_empty() => format!("it is a group of these: {}", children.join(", ")),
        None if extra::is_command_name(name) => format!(
            "papio_command_search lists those that are, and arguments go in `args`. If a newer papio has it, the admin \
             can run: bulkhead grant papio 'settings.extra_commands={name}'"
        ),
        None => "papio_command_search lists those that are, and arguments go in `args`".into(),
    };
    Err(Error::new(ErrorKind::NotFound, format!("the command {} is not offered: {advice}", quoted(name))))
}

impl<'a> Summary<'a> {
    fn of(command: &Command) -> Self {
        Self { name: command.name, summary: command.summary, read_only: command.read_only }
    }

    fn of_extra(name: &'a str) -> Self {
        Self { name, summary: "Allowed by the admin; its flags and effects are unknown here", read_only: false }
    }
}

impl<'a> Details<'a> {
    fn of(command: &Command) -> Self {
        let installed = installed::flags_of(command.name);
        let is_installed =
            |flag: &&Flag| installed.as_ref().is_none_or(|names| names.iter().any(|name| name == flag.name));
        let flags = command.flags.iter().filter(is_installed).map(|flag| FlagDetails {
            name: flag.name,
            r#type: flag.kind.name(),
            default: flag.default,
            description: flag.description,
        });
        Self {
            summary: Summary::of(command),
            takes_args: !command.args.is_empty(),
            args: command.usage(),
            flags: flags.collect(),
            approval: command.approval(),
        }
    }

    fn of_extra(name: &'a str) -> Self {
        let approval = Some("Its effects are unknown.");
        Self { summary: Summary::of_extra(name), takes_args: true, args: String::new(), flags: Vec::new(), approval }
    }
}
