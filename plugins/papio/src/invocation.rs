//! Turns a call of a command in the table into a command line, and runs it.

use std::path::Path;

use bulkhead_sdk::files::Dir;
use bulkhead_sdk::text::quoted;
use bulkhead_sdk::{Error, ErrorKind, Reply, call};
use serde_json::{Map, Value};

use crate::fault::Fault;
use crate::nearest::nearest;
use crate::settings::Settings;
use crate::slots::{DATA, PAPIO};
use crate::table::{Command, Count, Flag, Form, Kind};
use crate::words::positionals;
use crate::{cli, doctor, review};

const FILES: Dir = Dir("files");
const EDIT: &str = "watch edit";

/// papio reads no more of a batch file.
const MAX_BATCH_FILE_BYTES: u64 = 8 << 20;

pub struct Invocation {
    command: &'static Command,
    /// A repeated flag is here once for each value.
    flags: Vec<(&'static Flag, String)>,
    positionals: Vec<String>,
}

impl Invocation {
    pub fn new(command: &'static Command, flags: &Map<String, Value>, args: &str) -> Result<Self, Error> {
        let mut invocation = Self { command, flags: Vec::new(), positionals: Vec::new() };
        for (name, value) in flags {
            let flag = command.flag(name).ok_or_else(|| unknown_flag(command, name))?;
            for text in render(flag, value)? {
                match flag.is_refused {
                    false => invocation.flags.push((flag, text)),
                    true if text == flag.default => {}
                    true => return Err(Error::new(ErrorKind::Forbidden, format!("`{name}`: {}", flag.description))),
                }
            }
        }
        invocation.positionals = positionals(args)?;
        invocation.check_count()?;
        Ok(invocation)
    }

    /// `previews` says whether the tool that is being called declares a preview.
    pub fn run(mut self, previews: bool) -> Result<Reply, Fault> {
        self.check_paths()?;
        self.apply_import_setting()?;
        let raises_limits = self.value("batch").map(sets_own_limits).transpose()? == Some(true);
        let mut forms = self.command.forms.iter().filter(|form| self.fits(form));
        let form = forms.find(|form| !raises_limits || form.approval.is_some());
        let form = form.expect("one form of each command fits any flags");
        if form.approval.is_some() {
            cli::require_installed(self.command.name)?;
            review::give(self.command, &self.flags, &self.positionals)?;
        } else if previews {
            review::plain(self.command.name).give(&())?;
        }

        let flags = self.flags.iter().filter(|(flag, _)| form.leaves_free(flag));
        let line = PAPIO
            .command(form.shape(self.command))
            .args(form.fixed_words(self.command))
            .args(flags.map(|(flag, value)| format!("--{}={value}", flag.name)))
            .args((!self.command.args.is_empty()).then_some("--"))
            .args(self.positionals);
        let printed = cli::run(self.command.name, line);
        if self.command.name == "doctor" {
            return doctor::corrected(printed);
        }
        let printed = printed?;
        if form.prints_text {
            return Ok(Reply::json(&serde_json::json!({"text": printed})));
        }
        Ok(Reply::json_text(cli::result(self.command.name, &printed)?.into()))
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.flags.iter().find(|(flag, _)| flag.name == name).map(|(_, value)| value.as_str())
    }

    /// A switch that is off counts as not set, except where it changes what was set before.
    fn is_set(&self, name: &str) -> bool {
        self.flags.iter().any(|(flag, value)| {
            flag.name == name && (flag.kind != Kind::Bool || value == "true" || self.command.name == EDIT)
        })
    }

    fn fits(&self, form: &Form) -> bool {
        form.needs.is_none_or(|(name, value)| self.value(name) == Some(value))
            && !form.without.iter().any(|name| self.is_set(name))
    }

    fn check_count(&self) -> Result<(), Error> {
        let (args, given) = (self.command.args, self.positionals.len());
        let fewest = args.iter().filter(|arg| arg.count != Count::Optional).count();
        let is_unbounded = args.iter().any(|arg| arg.count == Count::OneOrMore);
        let (name, usage) = (self.command.name, self.command.usage());
        Err(Error::invalid_argument(match given {
            _ if given >= fewest && (is_unbounded || given <= args.len()) => return Ok(()),
            _ if args.is_empty() => format!("`{name}` takes no `args`"),
            _ if given < fewest => format!("`{name}` needs `args`: {usage}"),
            _ => format!("`{name}` takes {usage}, and `args` has {given} words; put quotes around one with spaces"),
        }))
    }

    /// The host pins each path to `dirs.files`. A child that may write there must not reach the data folder that
    /// way, or it could start the daemon.
    fn check_paths(&self) -> Result<(), Error> {
        if self.value("batch") == Some("-") {
            return Err(Error::invalid_argument("there is no standard input here; use papio_acquire_batch"));
        }
        let flags = self.flags.iter().map(|(flag, value)| (flag.kind, value));
        let args = self.command.args.iter().map(|arg| arg.kind).zip(&self.positionals);
        for (_, path) in flags.chain(args).filter(|(kind, _)| kind.is_path()) {
            let (path, data) = (FILES.resolve(path)?, DATA.roots()?.remove(0));
            let is_in = |inner: &str, outer: &str| Path::new(inner).starts_with(outer);
            let overlaps = |root: &&String| is_in(&path, root) && (is_in(&data, root) || is_in(root, &data));
            if let Some(root) = FILES.roots()?.iter().find(overlaps) {
                let message =
                    format!("{root} in dirs.files overlaps papio's data folder; grant a folder apart from it");
                return Err(Error::new(ErrorKind::Forbidden, message));
            }
        }
        Ok(())
    }

    /// Without the flag papio follows its own config, which the admin's setting must override.
    fn apply_import_setting(&mut self) -> Result<(), Error> {
        if let Some(flag) = self.command.flag("auto-import")
            && self.value(flag.name).is_none()
            && !call::settings::<Settings>()?.auto_import
        {
            self.flags.push((flag, "false".into()));
        }
        Ok(())
    }
}

/// A line of a batch file can carry a spending limit or an access mode, which need approval as their flags do.
fn sets_own_limits(path: &str) -> Result<bool, Error> {
    fn has_override(value: &Value) -> bool {
        // papio matches keys in any case.
        let is_override = |key: &String| matches!(&*key.to_uppercase(), "MAX_COST_USD" | "ACCESS_MODE_OVERRIDE");
        match value {
            Value::Object(fields) => fields.keys().any(is_override) || fields.values().any(has_override),
            Value::Array(items) => items.iter().any(has_override),
            _ => false,
        }
    }

    let bytes = FILES.read_range(path, 0, Some(MAX_BATCH_FILE_BYTES))?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().map(str::trim).any(|line| {
        // papio's decoder takes some lines that ours does not, so what looks like JSON is not assumed harmless.
        let looks_like_json = line.starts_with(['{', '[']) && line.ends_with(['}', ']']);
        serde_json::from_str(line).map_or(looks_like_json, |value| has_override(&value))
    }))
}

fn unknown_flag(command: &Command, name: &str) -> Error {
    let known: Vec<&str> = command.flags.iter().map(|flag| flag.name).collect();
    let advice = match name.trim_start_matches('-') {
        "config" => "the admin chooses papio's config".into(),
        "json" => "results are always JSON".into(),
        name => match nearest(name, known.iter().copied()) {
            Some(nearest) => format!("the nearest valid one is `{nearest}`, and its flags are {}", known.join(", ")),
            None => "it has no flags".into(),
        },
    };
    Error::invalid_argument(format!("`{}` does not take the flag {}; {advice}", command.name, quoted(name)))
}

/// The values of a flag as papio parses them. Null and empty text stand for none.
fn render(flag: &Flag, value: &Value) -> Result<Vec<String>, Error> {
    let (items, is_array) = match value {
        Value::Array(items) if flag.kind.is_list() => (&items[..], true),
        _ => (std::slice::from_ref(value), false),
    };
    let given = items.iter().filter(|item| !item.is_null() && *item != "");
    let rendered = given.map(|item| {
        let text = scalar(item)?;
        match flag.kind {
            Kind::Bool => text.parse::<bool>().ok().map(|_| text),
            Kind::Int | Kind::Int64 => text.parse::<i64>().ok().map(|number| number.to_string()),
            Kind::Float => {
                text.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| number.to_string())
            }
            _ if item.is_boolean() => None,
            // An item of an array stays one value, though it be `Smith, J`.
            Kind::Csv if is_array && text.contains([',', '"', '\n']) => {
                Some(format!("\"{}\"", text.replace('"', "\"\"")))
            }
            _ => Some(text),
        }
    });
    rendered.collect::<Option<_>>().ok_or_else(|| {
        let expected = match flag.kind {
            Kind::Bool => "true or false",
            Kind::Int | Kind::Int64 => "a whole number",
            Kind::Float => "a number",
            Kind::Csv | Kind::Repeated => "a string or an array of strings",
            Kind::Text | Kind::Input | Kind::Output => "a string",
        };
        Error::invalid_argument(format!("the flag `{}` takes {expected}", flag.name))
    })
}

/// Numbers come out in plain decimal, so `5.0` and `1e3` are whole.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) if number.is_f64() => number.as_f64().map(|number| number.to_string()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
