//! What a program's shapes allow, and whether one version's allow more than another's.

use std::collections::BTreeSet;
use std::fmt;

use bulkhead_manifest::programs::{ProgramSlot, Shape, Template};

use crate::kinds::{gate_covers, gated, tools_cover};

pub struct Command<'a> {
    /// It counts, as the config's `approval` goes by it.
    name: &'a str,
    slot: &'a ProgramSlot,
    shape: &'a Shape,
}

pub fn of(slot: &ProgramSlot) -> Vec<Command<'_>> {
    slot.shapes.iter().map(|(name, shape)| Command { name, slot, shape }).collect()
}

impl Command<'_> {
    pub fn covers(&self, other: &Self) -> bool {
        self.name == other.name
            && self.slot.values == other.slot.values
            && self.slot.copy == other.slot.copy
            && self.ungated() == other.ungated()
            && gate_covers(&self.shape.approval, &other.shape.approval)
            && tools_cover(&self.shape.tools, &other.shape.tools)
    }

    /// With its profiles merged in.
    fn ungated(&self) -> Shape {
        let own = self.slot.confinement(self.shape);
        Shape { own, profiles: Vec::new(), approval: None, tools: Vec::new(), ..self.shape.clone() }
    }
}

impl fmt::Display for Command<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{} ({})", in_words(self.slot, self.shape), gated(&self.shape.approval), self.name)
    }
}

fn in_words(slot: &ProgramSlot, shape: &Shape) -> String {
    let confinement = slot.confinement(shape);
    let place = |place: &Template| place.as_str().replace("${", "").replace('}', "");
    let slots = |table: &str, names: &[String]| names.iter().map(|name| format!("{table}.{name}")).collect();
    let named = |writes: bool| {
        let kinds = shape.arguments.type_names().filter_map(|name| slot.values.get(name));
        kinds
            .filter(move |kind| kind.write == writes)
            .filter_map(|kind| Some(format!("a path in dirs.{}", kind.dir.as_ref()?)))
    };
    let copied = || slot.copy.iter().map(|copy| format!("dirs.{}", copy.dir));
    let rights: [(&str, BTreeSet<String>); 9] = [
        ("works in a copy of", copied().collect()),
        ("commits to", copied().filter(|_| shape.background && !shape.read_only).collect()),
        ("reads", confinement.read.iter().chain(confinement.home.values()).map(place).chain(named(false)).collect()),
        ("writes", confinement.write.iter().map(place).chain(named(true)).collect()),
        ("executes", confinement.execute.iter().map(place).chain(confinement.helpers.iter().cloned()).collect()),
        ("connects to", confinement.sockets.iter().map(place).collect()),
        ("connects to", slots("ports", &confinement.ports)),
        ("uses", slots("endpoints", &confinement.endpoints)),
        ("may run as", shape.background.then(|| "a job".into()).into_iter().collect()),
    ];
    let rights = rights.into_iter().filter(|(_, objects)| !objects.is_empty());
    let command = format!("{} {}", shape.program.as_ref().unwrap_or(&slot.command), shape.arguments);
    rights.fold(format!("`{}`", command.trim_end()), |text, (verb, objects)| {
        format!("{text}; {verb} {}", Vec::from_iter(objects).join(", "))
    })
}
