//! Which commands and flags the installed papio has, by its own help. That only ever narrows the table.

use std::collections::BTreeMap;

use bulkhead_sdk::call;

use crate::settings::{Settings, Surface};
use crate::slots::PAPIO;
use crate::table::{self, Command};

/// Asks for the help of each group at most once.
#[derive(Default)]
pub struct Installed {
    /// `None` where there was no help, which proves nothing.
    children: BTreeMap<String, Option<Vec<String>>>,
}

impl Installed {
    pub fn has(&mut self, name: &str) -> bool {
        let (parent, own) = name.rsplit_once(' ').unwrap_or(("", name));
        if !parent.is_empty() && !self.has(parent) {
            return false;
        }
        let children = self.children.entry(parent.into()).or_insert_with(|| help(parent).map(|help| commands(&help)));
        children.as_ref().is_none_or(|children| children.iter().any(|child| child == own))
    }
}

pub fn absent() -> Vec<&'static Command> {
    let mut installed = Installed::default();
    table::commands().filter(|command| !installed.has(command.name)).collect()
}

/// The mirror's tools are listed from the manifest, without a look at papio.
pub fn useless_tools(absent: impl FnOnce() -> Vec<&'static Command>) -> Option<String> {
    call::settings::<Settings>().ok().filter(|settings| settings.surface == Surface::Mirror)?;
    let tools = Vec::from_iter(absent().into_iter().map(Command::tool_name)).join(", ");
    (!tools.is_empty()).then(|| format!("the installed papio lacks these tools; upgrade it to use them: {tools}"))
}

/// With those that it inherits.
pub fn flags_of(name: &str) -> Option<Vec<String>> {
    help(name).map(|help| flags(&help))
}

fn help(name: &str) -> Option<String> {
    let output = PAPIO.command("help").args(["help", "--"]).args(name.split_whitespace()).run();
    Some(output.ok().filter(|output| output.is_success())?.stdout_text().into_owned())
        .filter(|help| help.contains("Usage:"))
}

fn commands(help: &str) -> Vec<String> {
    rows(help, "Commands:").filter_map(|row| row.split_whitespace().next()).map(Into::into).collect()
}

fn flags(help: &str) -> Vec<String> {
    let name = |row: &str| row.split_whitespace().take(2).find_map(|word| Some(word.strip_prefix("--")?.into()));
    rows(help, "Flags:").filter(|row| row.trim_start().starts_with('-')).filter_map(name).collect()
}

/// Of the sections whose heading ends so. The description before the usage is free text.
fn rows<'a>(help: &'a str, heading: &'a str) -> impl Iterator<Item = &'a str> {
    let sections = help.rsplit("Usage:\n").next().unwrap_or_default().split("\n\n");
    let wanted = sections.filter(move |section| section.lines().next().is_some_and(|first| first.ends_with(heading)));
    wanted.flat_map(|section| section.lines().skip(1))
}

#[test]
fn only_the_rows_of_a_section_count() {
    let help = "Lists.\n\nFlags:\n  --prose\n\nUsage:\n  papio a [command]\n\nAvailable Commands:\n  b-c   Like d\n  e  E\n\n\
        Flags:\n  -h, --help   help\n      --all      not with --one\n\nGlobal Flags:\n      --json   JSON\n\nUse --more.\n";
    assert_eq!(commands(help), ["b-c", "e"]);
    assert_eq!(flags(help), ["help", "all", "json"]);
}
