//! Commands that the table lacks, and the admin has listed in `settings.extra_commands`.

use bulkhead_sdk::text::quoted;
use bulkhead_sdk::{Error, Reply, call};
use serde_json::{Map, Value};

use crate::cli;
use crate::fault::Fault;
use crate::invocation::scalar;
use crate::settings::Settings;
use crate::slots::PAPIO;
use crate::words::positionals;
use crate::{review, table};

const RESERVED_FLAGS: [&str; 4] = ["config", "json", "help", "socket"];

/// Listing a command neither reveals a withheld one nor loosens a known one.
pub fn names() -> Result<Vec<String>, Error> {
    let mut names = call::settings::<Settings>()?.extra_commands;
    names.retain(|name| is_command_name(name) && table::find(name).is_none() && table::withheld(name).is_none());
    Ok(names)
}

pub fn is_command_name(name: &str) -> bool {
    name.len() <= 80 && name.split(' ').all(is_word)
}

fn is_word(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_lowercase())
        && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

pub fn run(name: &str, flags: &Map<String, Value>, args: &str) -> Result<Reply, Fault> {
    let mut line = PAPIO.command("extra").args(name.split(' ')).arg("--json");
    for (flag, value) in flags {
        let refusal = |fault: &str| Error::invalid_argument(format!("the flag {} {fault}", quoted(flag)));
        if !is_word(flag) || RESERVED_FLAGS.contains(&flag.as_str()) {
            return Err(refusal("cannot be set").into());
        }
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for item in items.iter().filter(|item| !item.is_null() && *item != "") {
            let text =
                scalar(item).ok_or_else(|| refusal("takes a string, a number, a boolean or an array of them"))?;
            line = line.arg(format!("--{flag}={text}"));
        }
    }
    let line = line.arg("--").args(positionals(args)?);
    cli::require_installed(name)?;
    review::plain(name).give(&())?;
    Ok(Reply::json_text(cli::result(name, &cli::run(name, line)?)?.into()))
}
