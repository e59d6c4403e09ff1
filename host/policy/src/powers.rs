//! A plugin's grants, sorted by what an admin wants to know first.

use bulkhead_manifest::Access;
use bulkhead_manifest::programs::{Placeholder, ProgramSlot, Template};

use crate::grants;
use crate::key::{Key, Kind};
use crate::kinds::Request;
use crate::plugin::Plugin;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Power {
    Read,
    Change,
    Reach,
    Run,
}

#[derive(Default)]
pub struct Extent {
    /// In words.
    pub granted: Vec<String>,
    /// The keys that ask for this power, and have not been given it.
    pub lacking: Vec<Key>,
}

impl Power {
    pub const ALL: [Self; 4] = [Self::Read, Self::Change, Self::Reach, Self::Run];

    pub fn label(self) -> &'static str {
        match self {
            Self::Read => "Reads",
            Self::Change => "Changes",
            Self::Reach => "Reaches",
            Self::Run => "Runs",
        }
    }

    pub fn extent(self, plugin: &Plugin) -> Extent {
        let mut extent = Extent::default();
        for request in grants::requests(plugin.manifest()) {
            match self.under(&request, plugin) {
                Some(granted) if granted.is_empty() => extent.lacking.push(request.key),
                granted => extent.granted.extend(granted.into_iter().flatten()),
            }
        }
        extent
    }

    /// Nothing, unless the request is for this power.
    fn under(self, request: &Request, plugin: &Plugin) -> Option<Vec<String>> {
        let (manifest, slot) = (plugin.manifest(), request.key.slot.as_str());
        let each = |words: &dyn Fn(String) -> String| Some(plugin.granted(request).into_iter().map(words).collect());
        let through_programs = |place| format!("{place}, through its programs");
        let is_written =
            |place: &Template| place.as_place().is_some_and(|(it, _)| *it == Placeholder::Path(slot.into()));
        let mut confinements = manifest.programs.values().flat_map(ProgramSlot::confinements);
        match (request.key.kind, self) {
            (Kind::Dirs, Self::Read) => Some(folders(plugin, slot, Access::Read)),
            (Kind::Dirs, Self::Change) if manifest.dirs[slot].access == Access::Write => {
                Some(folders(plugin, slot, Access::Write))
            }
            (Kind::Endpoints, Self::Change)
                if manifest.endpoints[slot].routes.iter().any(|(name, route)| {
                    !matches!(route.method.as_str(), "GET" | "HEAD") && !plugin.has_closed_route(slot, name)
                }) =>
            {
                each(&|origin| format!("data at {origin}"))
            }
            (Kind::Endpoints, Self::Reach) => each(&|origin| origin),
            (Kind::Ports, Self::Reach) => {
                each(&|place| through_programs(if place.contains(':') { place } else { format!("localhost:{place}") }))
            }
            (Kind::Paths, Self::Read) => each(&through_programs),
            (Kind::Paths, Self::Change) if confinements.any(|it| it.write.iter().any(is_written)) => {
                each(&through_programs)
            }
            (Kind::Env, Self::Read) => {
                let names = plugin.granted(request);
                Some(Vec::from_iter((!names.is_empty()).then(|| format!("the variables {}", names.join(", ")))))
            }
            (Kind::Logins, Self::Run) => each(&|login| format!("the login {login}, unconfined")),
            (Kind::Programs, _) => self.of_program(slot, plugin),
            _ => None,
        }
    }

    fn of_program(self, slot: &str, plugin: &Plugin) -> Option<Vec<String>> {
        let (declared, grant) = (&plugin.manifest().programs[slot], plugin.grants.programs.all().get(slot));
        let changing = declared.shapes.values().filter(|shape| !shape.read_only).count();
        let Some(grant) = grant else {
            return (self == Self::Run || self == Self::Change && changing > 0).then(Vec::new);
        };
        let (command, shapes) = (&declared.command, declared.shapes.len());
        let added = |paths: &[std::path::PathBuf]| {
            Vec::from_iter(paths.iter().map(|path| format!("{}, through {command}", path.display())))
        };
        let words = match self {
            Self::Read => [added(&grant.read), added(&grant.write), added(&grant.execute)].concat(),
            Self::Change if changing == 0 => Vec::new(),
            Self::Change => {
                [vec![format!("what {command} changes with {changing} of its command lines")], added(&grant.write)]
                    .concat()
            }
            Self::Reach => {
                let has_sockets = declared.confinements().any(|confinement| !confinement.sockets.is_empty());
                Vec::from_iter(has_sockets.then(|| format!("local sockets, through {command}")))
            }
            Self::Run => {
                let (path, plural) = (grant.path.as_deref().unwrap_or(command), if shapes == 1 { "" } else { "s" });
                let own = format!("{path}, with {shapes} declared command line{plural}");
                [
                    vec![own],
                    grant.helpers.iter().map(|helper| format!("{helper}, through {command}")).collect(),
                    added(&grant.execute),
                ]
                .concat()
            }
        };
        (!words.is_empty()).then_some(words)
    }
}

fn folders(plugin: &Plugin, slot: &str, access: Access) -> Vec<String> {
    // Suffixes do not bind a program.
    let suffixes = &plugin.manifest().dirs[slot].suffixes;
    let files = match (suffixes.is_empty(), plugin.grants.programs.all().is_empty()) {
        (true, _) => "any file".into(),
        (false, true) => format!("{} files", suffixes.join(", ")),
        (false, false) => format!("{} files, and others through its programs,", suffixes.join(", ")),
    };
    let roots = plugin.grants.dirs.of(slot).iter().filter(|root| root.access >= access);
    roots.map(|root| format!("{files} in {}", root.path.display())).collect()
}
