//! What a manifest asks for, in plain words, and whether one version asks for more than another.

mod changes;
mod standing;

use std::fmt;

use bulkhead_manifest::programs::{ProgramSlot, Shape};
use bulkhead_manifest::{Access, DirSlot, Manifest, Route};

use crate::capabilities::programs;
pub use changes::Changes;
pub use standing::Standing;

/// What one key of the config grants.
pub struct Request {
    pub key: String,
    pub summary: String,
    /// What stands for the value in a `bulkhead grant` command.
    pub example: String,
    pub rights: Vec<Right>,
}

#[derive(PartialEq)]
pub enum Right {
    Files {
        access: Access,
        suffix: Option<String>,
    },
    /// Only the plugin's programs write, where their shapes say.
    ProgramsWrite,
    Query {
        file: String,
        statement: String,
    },
    Route(Route),
    /// The shape has its profiles merged in, and the slot only the value types.
    Command {
        slot: Box<ProgramSlot>,
        shape: Box<Shape>,
    },
    /// A variable's use matters: as a setting, the plugin sees its value.
    Variable {
        name: String,
        purpose: String,
    },
}

pub fn of(manifest: &Manifest) -> Vec<Request> {
    let mut requests = Vec::new();
    let mut add = |key: String, summary: String, example: &str, rights: Vec<Right>| {
        requests.push(Request { key, summary, example: example.into(), rights });
    };
    for (name, slot) in &manifest.dirs {
        let verb = if slot.access == Access::Write { "read and write" } else { "read" };
        let rights = files(slot).into_iter().chain(queries(manifest, name)).collect();
        add(format!("dirs.{name}"), format!("{verb} a folder: {}", slot.description), "FOLDER", rights);
    }
    for (name, slot) in &manifest.endpoints {
        let routes = slot.routes.values().cloned().map(Right::Route).collect();
        add(format!("endpoints.{name}"), format!("reach one origin: {}", slot.description), "https://HOST", routes);
    }
    for (name, slot) in &manifest.programs {
        let commands = slot.shapes.values().map(|shape| command(slot, shape)).collect();
        add(format!("programs.{name}"), format!("run a program: {}", slot.description), &slot.command, commands);
    }
    for (name, slot) in &manifest.paths {
        let example = slot.default.as_deref().unwrap_or("PATH");
        add(format!("paths.{name}"), format!("give its programs a path: {}", slot.description), example, Vec::new());
    }
    for (name, slot) in &manifest.ports {
        add(
            format!("ports.{name}"),
            format!("let its programs connect to TCP ports of any host: {}", slot.description),
            "PORT",
            Vec::new(),
        );
    }
    let variables = variables(manifest);
    if !variables.is_empty() {
        add("env".into(), "use variables of the server's environment".into(), "VARIABLE", variables);
    }
    requests
}

fn files(slot: &DirSlot) -> Vec<Right> {
    let access = if slot.programs_write { Access::Read } else { slot.access };
    let suffixes = slot.suffixes.iter().map(|suffix| Some(suffix.to_lowercase()));
    suffixes
        .chain(slot.suffixes.is_empty().then_some(None))
        .map(|suffix| Right::Files { access, suffix })
        .chain((access < slot.access).then_some(Right::ProgramsWrite))
        .collect()
}

fn queries(manifest: &Manifest, dir: &str) -> impl Iterator<Item = Right> {
    manifest.databases.values().filter(move |database| database.dir == dir).flat_map(|database| {
        database.statements.values().map(|sql| Right::Query { file: database.file.clone(), statement: sql.clone() })
    })
}

fn command(slot: &ProgramSlot, shape: &Shape) -> Right {
    let shape = Shape { own: slot.confinement(shape), profiles: Vec::new(), ..shape.clone() };
    let slot = ProgramSlot { command: slot.command.clone(), values: slot.values.clone(), ..ProgramSlot::default() };
    Right::Command { slot: slot.into(), shape: shape.into() }
}

fn variables(manifest: &Manifest) -> Vec<Right> {
    let settings = manifest
        .settings
        .iter()
        .map(|(name, setting)| (&setting.env, format!("settings.{name}, which the plugin sees")));
    let origins =
        manifest.endpoints.iter().map(|(name, slot)| (&slot.origin_env, format!("the origin of endpoints.{name}")));
    let keys =
        manifest.endpoints.iter().map(|(name, slot)| (&slot.bearer_env, format!("the credential of endpoints.{name}")));
    let paths = manifest.paths.iter().map(|(name, slot)| (&slot.env, format!("paths.{name}")));
    let named =
        settings.chain(origins).chain(keys).chain(paths).filter_map(|(name, purpose)| Some((name.clone()?, purpose)));
    let passed = manifest.programs.iter().flat_map(|(program, slot)| {
        let names = slot.confinements().flat_map(|confinement| &confinement.pass_env);
        names.map(move |name| (name.clone(), format!("a variable of programs.{program}")))
    });
    let distinct: std::collections::BTreeSet<_> = named.chain(passed).collect();
    distinct.into_iter().map(|(name, purpose)| Right::Variable { name, purpose }).collect()
}

impl fmt::Display for Right {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let gated = |approval: &Option<String>| if approval.is_some() { ", with approval" } else { "" };
        match self {
            Self::Files { access, suffix } => {
                let verb = if *access == Access::Write { "write" } else { "read" };
                write!(
                    formatter,
                    "{verb} {}",
                    suffix.as_ref().map_or("any file".into(), |suffix| format!("{suffix} files"))
                )
            }
            Self::ProgramsWrite => formatter.write_str("let its programs write where their command lines say"),
            Self::Query { file, statement } => write!(formatter, "query {file}: {statement}"),
            Self::Route(route) => {
                write!(formatter, "{} {}{}", route.method.as_str(), route.path, gated(&route.approval))
            }
            Self::Command { slot, shape } => {
                write!(formatter, "{}{}", programs::requested(slot, shape), gated(&shape.approval))
            }
            Self::Variable { name, purpose } => write!(formatter, "{name} as {purpose}"),
        }
    }
}
