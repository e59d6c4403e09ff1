//! `settings.NAME`: from the config, else a granted variable, else the default. A setting is a grant too, as it
//! can open a tool, a command line or a value in one.

mod values;

use anyhow::Result;
use bulkhead_manifest::programs::{Placeholder, Template};
use bulkhead_manifest::{JsonObject, Manifest};
use serde::Serialize;
use serde_json::Value;

use super::cutter::refusal;
use super::{Change, Context, Cutter, Grant, Reading, Supplied, Typed, Unfit};
use crate::advisor::{Advisor, as_typed};
use crate::denial::Denial;
use crate::key::Kind;
use crate::rules::{Allowed, Slots};
use crate::source::KeyFault;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Settings {
    /// What the plugin sees.
    pub values: JsonObject,
    /// Those that count for the host. A default does not while it is on hold, or stands in for a revoked value.
    pub in_force: JsonObject,
    /// The booleans that only ever open something by being true.
    switches: Vec<String>,
    /// One that is being edited. Only the plugin knows which value allows less, so it cannot run meanwhile.
    pub undecided: Option<String>,
}

impl Settings {
    /// Fails unless each setting has the value that `when` wants for it.
    pub fn check(&self, when: &JsonObject, subject: &str, advisor: &Advisor) -> Result<(), Denial> {
        let Some((name, wanted)) = self.unmet(when) else { return Ok(()) };
        let key = Self::KIND.key(name);
        Err(advisor.not_granted(format!("{subject} needs {key} = {wanted}"), &key, &as_typed(wanted)))
    }

    pub fn unmet<'a>(&self, when: &'a JsonObject) -> Option<(&'a String, &'a Value)> {
        when.iter().find(|(name, wanted)| self.in_force.get(*name) != Some(wanted))
    }
}

impl Grant for Settings {
    const KIND: Kind = Kind::Settings;
    const IS_CAPABILITY: bool = false;
    type Config = JsonObject;
    type Ceiling = Slots<Allowed<Value>>;

    fn bind(config: &JsonObject, context: &Context) -> Result<Self, KeyFault> {
        let manifest = context.manifest;
        KeyFault::check_keys("settings", config.keys(), manifest.settings.keys())?;
        let (mut values, mut in_force) = (JsonObject::new(), JsonObject::new());
        for (name, setting) in &manifest.settings {
            let supplied = context.supplied(&(&Self::KIND.key(name)).into(), setting.env.as_deref());
            let (value, counts) = match (config.get(name), supplied) {
                (Some(value), _) => (Some(values::check(name, setting, value).map(|()| value.clone())?), true),
                (None, Supplied::Value { variable, value }) => {
                    let wrong = |wanted| KeyFault::elsewhere(format!("{variable} must be {wanted}"));
                    (Some(values::from_variable(name, setting, value).map_err(wrong)?), true)
                }
                (None, Supplied::Nothing) => (setting.default.clone(), !context.is_held(Self::KIND, name)),
                (None, Supplied::Withdrawn) => (setting.default.clone(), false),
            };
            in_force.extend(value.clone().filter(|_| counts).map(|value| (name.clone(), value)));
            values.extend(value.map(|value| (name.clone(), value)));
        }
        check_requirements(manifest, &values)?;
        let is_switch = |name: &&String| {
            let mut wanted = wanted_values(manifest, name).peekable();
            wanted.peek().is_some() && wanted.all(|(_, wanted)| *wanted == true)
        };
        Ok(Self {
            values,
            in_force,
            switches: manifest.settings.keys().filter(is_switch).cloned().collect(),
            undecided: None,
        })
    }

    /// Only the plugin knows which value of a setting allows less. So a switch is turned off, and any other value that
    /// is not allowed stops the plugin.
    fn cut(&mut self, ceiling: &Self::Ceiling, context: &Context, cutter: &mut Cutter) -> Result<(), Unfit> {
        cutter.check_names(Self::KIND, ceiling.keys(), context.manifest.settings.keys())?;
        for (name, setting) in &context.manifest.settings {
            let (key, rule, value) = (Self::KIND.key(name), Cutter::rule(ceiling, name), self.values.get(name));
            let Some(allowed) = rule.list(cutter.allows_unlisted) else { continue };
            let is_listed = |value: &Value| {
                allowed.contains(value)
                    || (!entries(value).is_empty() && entries(value).iter().all(|one| allowed.contains(one)))
            };
            let is_switch = self.switches.contains(name);
            if is_switch {
                cutter.describe(&key, &rule);
            }
            if value.is_some_and(is_listed) || (allowed.is_empty() && value == setting.default.as_ref()) {
                continue;
            } else if !is_switch {
                return Err(Unfit::Config(refusal(
                    &key,
                    if value.is_some() { "this value" } else { "a missing value" },
                    allowed,
                )));
            } else if value == Some(&Value::Bool(true)) {
                cutter.note(&key, refusal(&key, true, allowed), true);
                self.values.insert(name.clone(), false.into());
                self.in_force.insert(name.clone(), false.into());
            }
        }
        let unmet = |fault: KeyFault| Unfit::Config(format!("turns a setting off, but {}", fault.message()));
        check_requirements(context.manifest, &self.values).map_err(unmet)
    }

    fn meet(&self, other: &Self) -> Self {
        let mut both = Self { undecided: self.undecided.clone().or(other.undecided.clone()), ..self.clone() };
        both.in_force.retain(|name, value| other.in_force.get(name) == Some(value));
        let names = self.values.keys().chain(other.values.keys());
        for name in names.filter(|name| self.values.get(*name) != other.values.get(*name)) {
            match self.switches.contains(name) {
                true => _ = both.values.insert(name.clone(), false.into()),
                false => both.undecided = Some(name.clone()),
            }
        }
        both
    }

    fn exceeds(&self, other: &Self) -> bool {
        let is_within = |value: &Value, had: &Value| match (value, had) {
            (Value::Array(entries), Value::Array(had)) => entries.iter().all(|entry| had.contains(entry)),
            // The host looks into no table.
            (Value::Object(_), Value::Object(_)) => true,
            _ => value == had,
        };
        self.in_force.iter().any(|(name, value)| !other.in_force.get(name).is_some_and(|had| is_within(value, had)))
    }

    fn slots(manifest: &Manifest) -> Vec<String> {
        manifest.settings.keys().cloned().collect()
    }

    fn compare(name: &str, old: &Manifest, new: &Manifest) -> Change {
        let (had, default) = (&old.settings[name].default, &new.settings[name].default);
        let Some(default) = default.as_ref().filter(|_| default != had) else { return Change::default() };
        let opened = wanted_values(new, name).filter(|(_, wanted)| *wanted == default).map(|(gate, _)| gate);
        let adds_entry =
            entries(default).iter().any(|entry| !had.as_ref().is_some_and(|had| entries(had).contains(entry)));
        let listing = new
            .programs
            .iter()
            .filter(|(_, slot)| adds_entry && slot.values.values().any(|kind| kind.setting.as_deref() == Some(name)));
        let filled = new.programs.iter().filter(|(_, slot)| {
            let variables = slot.confinements().flat_map(|confinement| confinement.env.values());
            let wanted = Placeholder::Setting(name.into());
            let mut templates = variables.chain(slot.shapes.values().flat_map(|shape| shape.arguments.templates()));
            templates.any(|template: &Template| template.placeholders().any(|placeholder| *placeholder == wanted))
        });
        let programs = listing.chain(filled).map(|(slot, _)| format!("more command lines of programs.{slot}"));
        Change::more(opened.chain(programs).map(|opened| format!("its default is now {default}, which opens {opened}")))
    }

    fn read(manifest: &Manifest, key: &[&str], typed: &Typed) -> Result<Reading> {
        let value = if values::takes_only_text(manifest, key) { typed.text() } else { typed.literal() };
        // An item of a list replaces the whole default, so it leaves nothing to hold either.
        let reading = if values::takes_list(manifest, key) { Reading::item(value) } else { Reading::whole(value) };
        Ok(match key {
            [name] => reading.renewing(name),
            _ => reading,
        })
    }

    fn has_fallback(manifest: &Manifest, key: &[&str]) -> bool {
        matches!(key, [name] if manifest.settings.get(*name).is_some_and(|setting| setting.env.is_some()))
    }
}

/// Each tool, route and shape that depends on a setting, with the value that it wants.
fn wanted_values<'a>(manifest: &'a Manifest, name: &'a str) -> impl Iterator<Item = (String, &'a Value)> {
    let tools = manifest
        .tools
        .iter()
        .filter_map(move |tool| tool.when.get(name).map(|wanted| (format!("the tool {}", tool.name), wanted)));
    let shapes = manifest.programs.iter().flat_map(move |(slot, program)| {
        program
            .shapes
            .iter()
            .filter_map(move |(own, shape)| shape.when.get(name).map(|wanted| (format!("{slot}.{own}"), wanted)))
    });
    let routes = manifest.endpoints.iter().flat_map(move |(slot, endpoint)| {
        let routes = endpoint.routes.iter();
        routes.filter_map(move |(own, route)| route.when.get(name).map(|wanted| (format!("{slot}.{own}"), wanted)))
    });
    tools.chain(routes).chain(shapes)
}

fn entries(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn check_requirements(manifest: &Manifest, values: &JsonObject) -> Result<(), KeyFault> {
    let is_on = |name: &str| values.get(name) == Some(&Value::Bool(true));
    let spelled = |name: &str| match &manifest.settings[name].env {
        Some(variable) => format!("{variable}=1 (settings.{name})"),
        None => format!("settings.{name}"),
    };
    for (name, setting) in &manifest.settings {
        if let Some(required) = setting.requires.as_deref().filter(|required| is_on(name) && !is_on(required)) {
            return Err(KeyFault::elsewhere(format!("{} requires {}", spelled(name), spelled(required))));
        }
    }
    Ok(())
}
