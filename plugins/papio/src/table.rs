//! papio's commands. The search, the mirror's tools and the host's allow-list all come from this one table.

mod acquiring;
mod attention;
mod jobs;
mod library;
mod watches;

const TERMINAL_ONLY: &str = "papio keeps it for the terminal";

/// These, and all commands below them, are never offered. plugin.toml's `extra_command` repeats them for the host.
const WITHHELD: [(&str, &str); 15] = [
    ("init", TERMINAL_ONLY),
    ("config", TERMINAL_ONLY),
    ("daemon", TERMINAL_ONLY),
    ("native-host", TERMINAL_ONLY),
    ("mcp", TERMINAL_ONLY),
    ("help", TERMINAL_ONLY),
    ("completion", TERMINAL_ONLY),
    ("browser reload", TERMINAL_ONLY),
    ("drive resume", TERMINAL_ONLY),
    ("zotio tags reconcile", TERMINAL_ONLY),
    ("zotio tags retractions", TERMINAL_ONLY),
    ("jobs supply-pdf", TERMINAL_ONLY),
    ("jobs add-component", TERMINAL_ONLY),
    ("bench", "it serves its fixtures on ports that the sandbox refuses, so it belongs in the terminal"),
    ("adapter repair", "it edits a source checkout and runs other programs, so it belongs in the terminal"),
];

pub fn commands() -> impl Iterator<Item = &'static Command> {
    [acquiring::COMMANDS, attention::COMMANDS, jobs::COMMANDS, library::COMMANDS, watches::COMMANDS]
        .into_iter()
        .flatten()
}

pub fn find(name: &str) -> Option<&'static Command> {
    commands().find(|command| command.name == name)
}

/// Why a command is never offered, if it is not.
pub fn withheld(name: &str) -> Option<&'static str> {
    WITHHELD.iter().find(|(root, _)| name == *root || is_below(name, root)).map(|(_, reason)| *reason)
}

pub fn is_below(name: &str, parent: &str) -> bool {
    name.strip_prefix(parent).is_some_and(|rest| rest.starts_with(' '))
}

pub struct Command {
    pub name: &'static str,
    pub summary: &'static str,
    /// As papio marks it.
    pub read_only: bool,
    pub args: &'static [Arg],
    pub flags: &'static [Flag],
    /// The profiles in plugin.toml that let it write in the data folder.
    pub writes: &'static [&'static str],
    /// A call takes the first that fits its flags. One always does.
    pub forms: &'static [Form],
}

pub struct Arg {
    pub name: &'static str,
    pub count: Count,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Count {
    One,
    Optional,
    OneOrMore,
}

pub struct Flag {
    pub name: &'static str,
    pub kind: Kind,
    /// As papio prints it.
    pub default: &'static str,
    pub description: &'static str,
    /// It is listed, and its description says why it cannot be set.
    pub is_refused: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Bool,
    Int,
    Int64,
    Float,
    Text,
    /// Repeatable, and papio also splits each value at its commas.
    Csv,
    Repeated,
    /// A path in `dirs.files` that papio reads.
    Input,
    /// A path in `dirs.files` that papio or its daemon writes.
    Output,
}

/// One shape of a command. A command has several where its flags decide how much harm it can do.
pub struct Form {
    /// Ends the shape's name.
    pub suffix: &'static str,
    /// A flag that must have this value.
    pub needs: Option<(&'static str, &'static str)>,
    /// Flags that must not be set.
    pub without: &'static [&'static str],
    /// It can write to Zotero without a preview, so it needs `settings.auto_import`.
    pub imports: bool,
    /// It needs a person's approval, and this tells them its consequence.
    pub approval: Option<&'static str>,
    /// It prints a document, and runs without `--json`.
    pub prints_text: bool,
}

const fn reads(name: &'static str, summary: &'static str) -> Command {
    Command { name, summary, read_only: true, args: &[], flags: &[], writes: &[], forms: &[OPEN] }
}

const fn changes(name: &'static str, summary: &'static str) -> Command {
    Command { read_only: false, ..reads(name, summary) }
}

impl Command {
    const fn args(self, args: &'static [Arg]) -> Self {
        Self { args, ..self }
    }

    const fn flags(self, flags: &'static [Flag]) -> Self {
        Self { flags, ..self }
    }

    const fn writes(self, writes: &'static [&'static str]) -> Self {
        Self { writes, ..self }
    }

    const fn forms(self, forms: &'static [Form]) -> Self {
        Self { forms, ..self }
    }

    pub fn flag(&self, name: &str) -> Option<&'static Flag> {
        self.flags.iter().find(|flag| flag.name == name)
    }

    /// The name as part of a tool's or a shape's.
    pub fn identifier(&self) -> String {
        self.name.replace([' ', '-'], "_")
    }

    /// In the mirror.
    pub fn tool_name(&self) -> String {
        format!("papio_{}", self.identifier())
    }

    /// A few of papio's read-only commands take a lock file, which the host counts as a write.
    pub fn writes_nothing(&self) -> bool {
        self.read_only && self.writes.is_empty()
    }

    /// The consequence, if some or all of its calls need a person's approval by default.
    pub fn approval(&self) -> Option<&'static str> {
        self.forms.iter().find_map(|form| form.approval)
    }

    /// The positional arguments, as a usage line shows them.
    pub fn usage(&self) -> String {
        self.args.iter().map(|arg| arg.count.spell(arg.name)).collect::<Vec<_>>().join(" ")
    }
}

const JOB: &[Arg] = &[one("job-id")];

const fn one(name: &'static str) -> Arg {
    Arg { name, count: Count::One, kind: Kind::Text }
}

const fn optional(name: &'static str) -> Arg {
    Arg { count: Count::Optional, ..one(name) }
}

const fn several(name: &'static str) -> Arg {
    Arg { count: Count::OneOrMore, ..one(name) }
}

const fn path(name: &'static str, kind: Kind) -> Arg {
    Arg { kind, ..one(name) }
}

impl Count {
    pub fn spell(self, name: &str) -> String {
        match self {
            Self::One => format!("<{name}>"),
            Self::Optional => format!("[<{name}>]"),
            Self::OneOrMore => format!("<{name}>..."),
        }
    }
}

const fn flag(name: &'static str, kind: Kind, description: &'static str) -> Flag {
    let default = match kind {
        Kind::Bool => "false",
        Kind::Int | Kind::Int64 | Kind::Float => "0",
        Kind::Csv | Kind::Repeated => "[]",
        Kind::Text | Kind::Input | Kind::Output => "",
    };
    Flag { name, kind, default, description, is_refused: false }
}

const fn switch(name: &'static str, description: &'static str) -> Flag {
    flag(name, Kind::Bool, description)
}

const fn text(name: &'static str, description: &'static str) -> Flag {
    flag(name, Kind::Text, description)
}

const fn int(name: &'static str, description: &'static str) -> Flag {
    flag(name, Kind::Int, description)
}

const fn limit(default: &'static str, description: &'static str) -> Flag {
    int("limit", description).or(default)
}

impl Flag {
    const fn or(self, default: &'static str) -> Self {
        Self { default, ..self }
    }

    const fn refused(self) -> Self {
        Self { is_refused: true, ..self }
    }
}

impl Kind {
    /// papio's own name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Int64 => "int64",
            Self::Float => "float64",
            Self::Text | Self::Input | Self::Output => "string",
            Self::Csv => "stringSlice",
            Self::Repeated => "stringArray",
        }
    }

    pub fn is_list(self) -> bool {
        matches!(self, Self::Csv | Self::Repeated)
    }

    pub fn is_path(self) -> bool {
        matches!(self, Self::Input | Self::Output)
    }
}

const OPEN: Form = Form { suffix: "", needs: None, without: &[], imports: false, approval: None, prints_text: false };
const IMPORT: Form = Form { imports: true, ..OPEN };
const TEXT: Form = Form { prints_text: true, ..OPEN };
const DRY_RUN: Form = OPEN.named("_dry_run").needs("dry-run", "true");

const fn ask(consequence: &'static str) -> Form {
    Form { approval: Some(consequence), ..OPEN }
}

impl Form {
    const fn named(self, suffix: &'static str) -> Self {
        Self { suffix, ..self }
    }

    const fn needs(self, flag: &'static str, value: &'static str) -> Self {
        Self { needs: Some((flag, value)), ..self }
    }

    const fn without(self, without: &'static [&'static str]) -> Self {
        Self { without, ..self }
    }

    pub fn shape(&self, command: &Command) -> String {
        command.identifier() + self.suffix
    }

    /// How its command line starts.
    pub fn fixed_words(&self, command: &Command) -> Vec<String> {
        let json = (!self.prints_text).then_some("--json");
        let needed = self.needs.map(|(flag, value)| format!("--{flag}={value}"));
        command.name.split(' ').chain(json).map(Into::into).chain(needed).collect()
    }

    /// Whether the caller chooses this flag's value.
    pub fn leaves_free(&self, flag: &Flag) -> bool {
        !self.without.contains(&flag.name) && self.needs.is_none_or(|(needed, _)| needed != flag.name)
    }
}
