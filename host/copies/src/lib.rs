//! Makes a private copy of a repository for a program, and brings its commits back.
//!
//! Each [`Task`] is a confined process of its own. Those that use the copy's git folder, which the program has
//! controlled, cannot reach the user's repository. They hand a [`parcel`] of plain files to the one that can.

mod commit;
mod export;
mod git;
mod inspect;
mod land;
mod parcel;
mod patterns;
mod review;
mod task;
mod tree;

use std::io;

use anyhow::Result;
use serde::Serialize;

pub use task::{Destination, File, Landing, Layout, Outcome, Repository, Source, Task, USER_HOME};

/// The hidden subcommand that runs [`main`].
pub const COMMAND: &str = "private-copy";

/// Reads a task from stdin, and prints its result.
pub fn main() -> Result<()> {
    match serde_json::from_str(&io::read_to_string(io::stdin())?)? {
        Task::Inspect { original } => print(inspect::repository(&original)?),
        Task::Make { layout, source, rules, is_collected, neighbours } => {
            tree::prepare(&layout, &neighbours)?;
            match &source.commit {
                Some(commit) => commit::copy(&layout, commit, &source, rules.as_ref())?,
                None => tree::copy(&layout, &source)?,
            }
            if is_collected { tree::mark_as_unwritten(&layout) } else { Ok(()) }
        }
        Task::Collect { layout } => print(tree::written(&layout)?),
        Task::Export { layout, rules } => export::export(&layout, &rules),
        Task::Land(landing) => print(land::land(&landing)?),
    }
}

fn print(result: impl Serialize) -> Result<()> {
    Ok(serde_json::to_writer(io::BufWriter::new(io::stdout()), &result)?)
}
