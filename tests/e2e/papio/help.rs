//! The stand-in's help, laid out as cobra does it. It has all that the plugin has a shape for, unless it lacks that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// Each command's flags.
static COMMANDS: LazyLock<BTreeMap<String, BTreeSet<String>>> = LazyLock::new(|| {
    let mut commands =
        BTreeMap::<_, BTreeSet<_>>::from(["jobs audit", "jobs later"].map(|extra| (extra.to_owned(), BTreeSet::new())));
    for shape in ::papio::manifest().unwrap().programs["papio"].shapes.values() {
        let usage = shape.arguments.to_string();
        let name: Vec<_> = usage.split(' ').take_while(|word| word.starts_with(char::is_alphabetic)).collect();
        let flags =
            usage.split(' ').filter_map(|word| word.trim_start_matches('[').strip_prefix("--")?.split('=').next());
        commands.entry(name.join(" ")).or_default().extend(flags.map(Into::into));
    }
    // These two are listed, and have no shape.
    commands.get_mut("status").unwrap().insert("follow".into());
    commands.get_mut("jobs filing retry").unwrap().insert("destination".into());
    commands
});

/// A lacking flag is written as `activity --limit`.
pub fn of(name: &str, lacks: &[&str]) -> String {
    let prefix = format!("{name} ").trim_start().to_owned();
    let below = COMMANDS.keys().filter_map(|command| command.strip_prefix(&prefix)?.split(' ').next());
    let children: BTreeSet<_> = below.filter(|child| !lacks.contains(&&*format!("{prefix}{child}"))).collect();
    let flags = COMMANDS.get(name).into_iter().flatten().filter(|flag| !lacks.contains(&&*format!("{name} --{flag}")));
    format!(
        "Something\n\nUsage:\n  papio {name} [flags]\n\nAvailable Commands:\n{}\nFlags:\n{}",
        children.iter().map(|child| format!("  {child}   Something\n")).collect::<String>(),
        flags.map(|flag| format!("      --{flag}   something\n")).collect::<String>()
    )
}
