//! The table as the host's allow-list. A command line that is not here cannot run, whatever this plugin does.

use bulkhead_sdk::programs::Shape;

use crate::table::{self, Command, Form, Kind};

pub fn all() -> Vec<Shape> {
    table::commands().flat_map(|command| command.forms.iter().map(|form| shape(command, form))).collect()
}

fn shape(command: &Command, form: &Form) -> Shape {
    Shape {
        name: form.shape(command),
        arguments: usage(command, form),
        profiles: ["base"].iter().chain(command.writes).map(|profile| (*profile).into()).collect(),
        read_only: command.writes_nothing(),
        approval: form.approval.map(Into::into),
        when: if form.imports { vec![("auto_import".into(), true.into())] } else { Vec::new() },
        ..Shape::default()
    }
}

/// Each flag is one word with its value, and positionals follow `--`. So no value can become a flag or a subcommand.
fn usage(command: &Command, form: &Form) -> String {
    let mut words = form.fixed_words(command);
    for flag in command.flags.iter().filter(|flag| !flag.is_refused && form.leaves_free(flag)) {
        let repeat = if flag.kind.is_list() { "..." } else { "" };
        words.push(format!("[--{}=<{}>]{repeat}", flag.name, value_type(flag.kind)));
    }
    if !command.args.is_empty() {
        words.push("--".into());
        words.extend(command.args.iter().map(|arg| arg.count.spell(value_type(arg.kind))));
    }
    words.join(" ")
}

fn value_type(kind: Kind) -> &'static str {
    match kind {
        Kind::Bool => "boolean",
        Kind::Int | Kind::Int64 => "integer",
        Kind::Float => "number",
        Kind::Text | Kind::Csv | Kind::Repeated => "text",
        Kind::Input => "input",
        Kind::Output => "output",
    }
}
