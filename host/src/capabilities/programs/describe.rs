//! A plugin's programs in words, for the admin who grants them and the person who approves a run.

use std::collections::BTreeSet;

use bulkhead_manifest::programs::{ProgramSlot, Shape, Template};

use super::grant;
use crate::plugin::Plugin;

/// The programs, and the paths that they act on.
pub fn targets(plugin: &Plugin) -> Vec<String> {
    let manifest = &plugin.package.manifest;
    let programs = manifest.programs.keys().filter_map(|slot| grant::locate(plugin, slot).ok());
    let paths = manifest.paths.keys().filter_map(|slot| grant::bound_path(plugin, slot)).filter(|path| path.exists());
    programs.chain(paths).map(|path| path.display().to_string()).collect()
}

/// The program, and all that the admin has added to its confinement.
pub fn granted(plugin: &Plugin, slot: &str) -> Vec<String> {
    let Ok(grant) = grant::granted(plugin, slot) else { return Vec::new() };
    let program = match grant::locate(plugin, slot) {
        Ok(path) => path.display().to_string(),
        Err(_) => format!("{} (not found)", grant.path.as_deref().unwrap_or_default()),
    };
    let paths = [("read", &grant.read), ("write", &grant.write), ("execute", &grant.execute)];
    let paths =
        paths.into_iter().flat_map(|(verb, paths)| paths.iter().map(move |path| format!("{verb} {}", path.display())));
    let helpers = grant.helpers.iter().map(|helper| format!("start {helper}"));
    let variables = grant.variables(&plugin.home).into_keys().map(|name| format!("set {name}"));
    let gaps = grant.accept.iter().map(|gap| format!("{} may go unenforced", gap.name()));
    [program].into_iter().chain(paths).chain(helpers).chain(variables).chain(gaps).collect()
}

pub fn requested(slot: &ProgramSlot, shape: &Shape) -> String {
    let confinement = slot.confinement(shape);
    let place = |place: &Template| place.as_str().replace("${", "").replace('}', "");
    let slots = |table: &str, names: &[String]| names.iter().map(|name| format!("{table}.{name}")).collect();
    let named = |writes: bool| {
        let kinds = shape.arguments.type_names().filter_map(|name| slot.values.get(name));
        kinds
            .filter(move |kind| kind.write == writes)
            .filter_map(|kind| Some(format!("a path in dirs.{}", kind.dir.as_ref()?)))
    };
    let rights: [(&str, BTreeSet<String>); 7] = [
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
