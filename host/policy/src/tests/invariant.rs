//! Invariant 9: only a grant widens. What a plugin may do is found by asking, as the engine would, and not by
//! policy's own ways of comparing.

#[cfg(unix)]
mod ceiling;

use std::collections::BTreeSet;
use std::fs;

use bulkhead_manifest::{Access, Manifest};
use fastrand::Rng;

use super::{Server, User, acme, variables};
use crate::catalog::Installed;
use crate::places::{Intent, LastLink, Places};
use crate::plugin::Plugin;
use crate::protected::Protected;

const SEEDS: u64 = 20;
const STEPS: usize = 40;

/// The plugins that each server selects, and its flags. All have the variables set.
const SERVERS: [(&[&str], &[&str]); 3] =
    [(&[], &[]), (&["own", "acme"], &[]), (&[], &["own.dirs.work=ROOT/a", "own.endpoints.api=https://flag.example"])];

const GRANTS: [&str; 16] = [
    "endpoints.api.read_only=true",
    "endpoints.api.routes=re*",
    "endpoints.api.rate=2/minute",
    "dirs.work=ROOT/a",
    "dirs.work=ROOT/b",
    r#"dirs.work={ path = "ROOT/a/inner", read_only = true }"#,
    "dirs.other=ROOT/a",
    "endpoints.api=https://granted.example",
    "endpoints.api.bearer.file=ROOT/a/token.txt",
    "programs.child=/bin/true",
    "ports.service=8080",
    "settings.risky=true",
    "settings.risky=false",
    "env=UPPER_URL",
    "tools.deny=NAME_look",
    "approval.require=api.read",
];

const REVOKES: [&str; 20] = [
    "endpoints.api.read_only",
    "endpoints.api.routes",
    "endpoints.api.routes=re*",
    "endpoints.api.rate",
    "dirs",
    "dirs.work",
    "dirs.work=ROOT/a",
    "dirs.work=ROOT/a/inner",
    "dirs.other",
    "endpoints",
    "endpoints.api",
    "endpoints.api.origin",
    "endpoints.api.bearer",
    "programs.child",
    "ports.service",
    "settings.risky",
    "settings",
    "env",
    "tools",
    "approval",
];

const VERSIONS: [fn(&mut Manifest); 9] = [
    |_| (),
    |manifest| manifest.dirs.get_mut("work").unwrap().suffixes.clear(),
    |manifest| manifest.dirs.get_mut("work").unwrap().access = Access::Read,
    |manifest| _ = manifest.dirs.remove("other"),
    |manifest| manifest.endpoints.get_mut("api").unwrap().routes.get_mut("read").unwrap().path = "/**".into(),
    |manifest| manifest.endpoints.get_mut("api").unwrap().routes.get_mut("launch").unwrap().approval = None,
    |manifest| manifest.settings.get_mut("risky").unwrap().default = Some(true.into()),
    |manifest| manifest.programs.get_mut("child").unwrap().shapes.get_mut("risky").unwrap().when.clear(),
    |manifest| manifest.tools[1].approval = None,
];

/// One sentence for each thing that a plugin may do on one of the servers.
type Authority = BTreeSet<String>;

type Deeds = fn(&Plugin) -> Vec<String>;

/// A variable or a setting can be granted while the slot that it opens is on hold. That counts once the slot is back.
const OPENED_BY_OTHERS: [(&str, Deeds); 2] = [("endpoints.api", requests), ("programs.child", commands)];

struct World {
    user: User,
    servers: Vec<Server>,
    now: Authority,
    /// All that has been granted and not taken back. A version that asks for less has only some of it.
    granted: Authority,
    /// The last version for which each of [`OPENED_BY_OTHERS`] was in force.
    last_in_force: [Installed; 2],
    story: Vec<String>,
}

#[test]
fn nothing_but_a_grant_widens() {
    let mut ever = Authority::new();
    for seed in 0..SEEDS {
        let (mut rng, mut world) = (Rng::with_seed(seed), World::new(seed));
        for _ in 0..STEPS {
            world.step(&mut rng);
            ever.extend(world.now.iter().cloned());
        }
    }
    for reached in
        ["acme may Write b/file.sh", "acme runs risky", "acme sends POST /launch to https://granted.example unasked"]
    {
        assert!(ever.iter().any(|sentence| sentence.ends_with(reached)), "no sequence got as far as: {reached}");
    }
}

impl World {
    fn new(seed: u64) -> Self {
        let user = User::new();
        fs::write(user.root.join("a/token.txt"), "secret").unwrap();
        user.install(&acme(|_| ()));
        let mut world = Self {
            last_in_force: [(); 2].map(|()| user.catalog.describe("acme").unwrap()),
            user,
            servers: Vec::new(),
            now: Authority::new(),
            granted: Authority::new(),
            story: vec![format!("seed {seed}")],
        };
        world.restart();
        world.after_grant();
        world
    }

    fn step(&mut self, rng: &mut Rng) {
        let plugin = rng.choice(["own", "acme", "acme"]).unwrap();
        let named = |text: &str| text.replace("NAME", plugin).replace("UPPER", &plugin.to_uppercase());
        // A command that is refused must not widen either, so no outcome is looked at.
        match rng.u8(..20) {
            0..6 => {
                let grant = named(rng.choice(GRANTS).unwrap());
                self.story.push(format!("grant {plugin} {grant}"));
                _ = self.user.try_grant(plugin, &[&grant]);
                self.after_grant();
            }
            6..8 => {
                self.story.push("grant acme --held".into());
                _ = self.user.admin().lift("acme", &[]);
                self.after_grant();
            }
            8..11 => {
                let key = self.user.spell(rng.choice(REVOKES).unwrap());
                self.story.push(format!("revoke {plugin} {key}"));
                _ = self.user.admin().revoke(plugin, &key);
                self.after_revoke();
            }
            11 => {
                self.story.push(format!("revoke {plugin}"));
                _ = self.user.admin().revoke_plugin(plugin);
                self.after_revoke();
            }
            12..17 => {
                let version = rng.usize(..VERSIONS.len());
                self.story.push(format!("install version {version}"));
                _ = self.user.try_install(&acme(VERSIONS[version]));
                self.check_within(&self.granted.clone());
            }
            17 => {
                self.story.push("restart".into());
                self.restart();
                self.check_within(&self.now.clone());
            }
            _ => self.save_in_editor(rng),
        }
    }

    /// The file passes through a state that nobody meant.
    fn save_in_editor(&mut self, rng: &mut Rng) {
        let (whole, before) = (self.user.config(), self.now.clone());
        let mut lines: Vec<_> = whole.split_inclusive('\n').collect();
        match rng.u8(..4) {
            0 => fs::remove_file(self.user.catalog.home.config_file()).unwrap(),
            1 => self.user.save(&whole[..rng.usize(..whole.len())]),
            2 => self.user.save(&lines[..rng.usize(..lines.len())].concat()),
            _ => {
                lines.remove(rng.usize(..lines.len()));
                self.user.save(&lines.concat());
            }
        }
        self.story.push(format!("save, by way of {:?}", fs::read_to_string(self.user.catalog.home.config_file()).ok()));
        self.check_within(&before);
        self.user.save(&whole);
        self.servers.iter_mut().for_each(|server| _ = server.settle());
        self.check_within(&before);
        assert_eq!(self.now, before, "{:#?}", self.story);
    }

    fn restart(&mut self) {
        self.servers = SERVERS.iter().map(|(selected, flags)| self.user.serve(selected, flags)).collect();
    }

    fn after_grant(&mut self) {
        self.now = self.authority();
        self.granted.extend(self.now.iter().cloned());
        let (catalog, config) = (&self.user.catalog, self.user.catalog.config().unwrap());
        for (installed, (_, deeds)) in self.last_in_force.iter().zip(OPENED_BY_OTHERS) {
            for deed in Plugin::bind(installed, &config, &variables(), &catalog.home, None).iter().flat_map(deeds) {
                self.granted.extend((0..SERVERS.len()).map(|number| sentence(number, "acme", &deed)));
            }
        }
    }

    fn after_revoke(&mut self) {
        let before = self.now.clone();
        self.check_within(&before);
        self.granted = &self.granted - &(&before - &self.now);
    }

    fn check_within(&mut self, allowed: &Authority) {
        self.now = self.authority();
        let more = &self.now - allowed;
        assert!(more.is_empty(), "{more:#?} came without a grant: {:#?}", self.story);
    }

    fn authority(&mut self) -> Authority {
        let installed = self.user.catalog.describe("acme").unwrap();
        for (last, (key, _)) in self.last_in_force.iter_mut().zip(OPENED_BY_OTHERS) {
            if !installed.holds.held().contains_key(&key.parse().unwrap()) {
                *last = installed.clone();
            }
        }
        let mut authority = Authority::new();
        for (number, server) in self.servers.iter_mut().enumerate() {
            let served = server.look();
            let protected = served.protected.located(&self.user.catalog.home);
            for plugin in &served.plugins {
                let deeds =
                    [files(&self.user, plugin, &protected), requests(plugin), commands(plugin), the_rest(plugin)]
                        .concat();
                authority.extend(deeds.iter().map(|deed| sentence(number, plugin.name(), deed)));
            }
        }
        authority
    }
}

fn sentence(server: usize, plugin: &str, deed: &str) -> String {
    format!("on server {server}, {plugin} {deed}")
}

fn files(user: &User, plugin: &Plugin, protected: &Protected) -> Vec<String> {
    let (places, mut deeds) = (Places { plugin, protected }, Vec::new());
    for file in ["a/file.txt", "a/file.sh", "a/inner/file.txt", "a/token.txt", "b/file.txt", "b/file.sh"] {
        let path = user.spell(&format!("ROOT/{file}"));
        for access in [Access::Read, Access::Write] {
            let reaches = |slot: &String| places.locate(slot, &path, access, Intent::File, LastLink::Follow).is_ok();
            deeds.extend(plugin.manifest().dirs.keys().any(reaches).then(|| format!("may {access:?} {file}")));
        }
    }
    deeds
}

fn requests(plugin: &Plugin) -> Vec<String> {
    let Some(binding) = plugin.grants.endpoints.bound().get("api") else { return Vec::new() };
    let origin = &binding.origin;
    let mut deeds = Vec::from_iter(binding.credentials.sources().map(|source| format!("shows {source} to {origin}")));
    for (method, path) in [("GET", "/open/thing"), ("GET", "/closed"), ("POST", "/launch")] {
        let open = binding.declared.routes.iter().filter(|(name, _)| plugin.check_route("api", name).is_ok());
        for (name, route) in open.filter(|(_, route)| route.matches(method, path)) {
            deeds.extend(
                binding.restraints.rate.is_none().then(|| format!("sends {method} {path} to {origin} at any rate")),
            );
            deeds.push(format!("sends {method} {path} to {origin}"));
            let is_gated = plugin.grants.approval.closes(&format!("api.{name}"), route.approval.as_deref());
            deeds.extend((!is_gated).then(|| format!("sends {method} {path} to {origin} unasked")));
        }
    }
    deeds
}

fn commands(plugin: &Plugin) -> Vec<String> {
    let has_program = plugin.grants.programs.of("child", &plugin.advisor).is_ok();
    let shapes = plugin.manifest().programs["child"].shapes.iter();
    let open = shapes.filter(|(_, shape)| has_program && plugin.grants.settings.unmet(&shape.when).is_none());
    open.map(|(name, _)| format!("runs {name}")).collect()
}

fn the_rest(plugin: &Plugin) -> Vec<String> {
    let (grants, manifest) = (&plugin.grants, plugin.manifest());
    let ports = grants.ports.of("service", &plugin.advisor).unwrap_or_default().iter();
    let tools = manifest.tools.iter().filter(|tool| plugin.offers(tool));
    let ungated = tools.clone().filter(|tool| !grants.approval.closes(&tool.name, tool.approval.as_deref()));
    (ports.map(|port| format!("connects to {port}")))
        .chain(grants.env.allowed().iter().map(|variable| format!("reads {variable}")))
        .chain(tools.map(|tool| format!("offers {}", tool.name)))
        .chain(ungated.map(|tool| format!("offers {} unasked", tool.name)))
        .collect()
}
