//! A plugin's programs in words, for the admin who grants them and the person who approves a run.

use std::collections::BTreeSet;

use bulkhead_manifest::programs::{ProgramSlot, Shape, Template};

use super::grant::{self, ProgramGrant};
use crate::plugin::Plugin;

/// One thing that the manifest asks for.
pub struct Request {
    /// The config key that answers it.
    pub key: String,
    pub requested: String,
    pub granted: Vec<String>,
}

pub fn requests(plugin: &Plugin) -> Vec<Request> {
    let manifest = &plugin.package.manifest;
    let mut requests = Vec::new();
    for (name, slot) in &manifest.programs {
        let grant = grant::granted(plugin, name).ok();
        requests.push(Request {
            key: format!("programs.{name}"),
            requested: format!("run {}: {}", slot.command, slot.description),
            granted: grant.map(|grant| granted(plugin, name, grant)).unwrap_or_default(),
        });
        requests.extend(slot.shapes.iter().map(|(shape_name, shape)| {
            let is_gated = plugin.config.approval.closes(&format!("{name}.{shape_name}"), shape.approval.as_deref());
            Request {
                key: format!("programs.{name}"),
                requested: format!("{name}.{shape_name}: {}", requested(slot, shape)),
                granted: grant.map(|_| if is_gated { "with approval" } else { "yes" }.into()).into_iter().collect(),
            }
        }));
    }
    requests.extend(manifest.paths.iter().map(|(name, slot)| Request {
        key: format!("paths.{name}"),
        requested: format!("for its programs only: {}", slot.description),
        granted: grant::bound_path(plugin, name).iter().map(|path| path.display().to_string()).collect(),
    }));
    requests.extend(manifest.ports.iter().map(|(name, slot)| Request {
        key: format!("ports.{name}"),
        requested: format!("TCP from its programs, to these ports of any host: {}", slot.description),
        granted:
            plugin.config.ports.get(name).into_iter().flat_map(|ports| ports.iter()).map(ToString::to_string).collect(),
    }));
    requests
}

/// The programs, and the paths that they act on.
pub fn targets(plugin: &Plugin) -> Vec<String> {
    let manifest = &plugin.package.manifest;
    let programs = manifest.programs.keys().filter_map(|slot| grant::locate(plugin, slot).ok());
    let paths = manifest.paths.keys().filter_map(|slot| grant::bound_path(plugin, slot)).filter(|path| path.exists());
    programs.chain(paths).map(|path| path.display().to_string()).collect()
}

fn granted(plugin: &Plugin, slot: &str, grant: &ProgramGrant) -> Vec<String> {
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

fn requested(slot: &ProgramSlot, shape: &Shape) -> String {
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
