//! Real children, mostly `tests/src/bin/puppet.rs`. All that they aim at, the test has set up.

mod admins;
mod confinement;
mod copies;
mod installs;
mod jobs;
mod kernels;
mod lifetime;
mod logins;
mod network;
mod outsiders;
mod proxy;
mod records;
mod reports;
mod shapes;

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use bulkhead_manifest::Manifest;
use bulkhead_tests::{Client, Outcome, Sandbox, TestPlugin};
use serde_json::{Value, json};

use super::assert_says;

const PUPPET: &str = env!("CARGO_BIN_EXE_puppet");
const DENIED: &str = "error PermissionDenied";

/// The newest Landlock that this kernel has, Debian 12's, and the first.
const ABIS: [&str; 3] = ["99", "2", "1"];
const PROXIED: &str = "endpoints = ['api']\nenv = { URL = '${endpoints.api.url}', KEY = '${endpoints.api.key}' }\n";

const MANIFEST: &str = r#"
format = 1
name = "probe"
version = "1.0.0"
description = ""
paths.key = { description = "A key" }
paths.extra = { description = "Something more", optional = true, default = "~/extra" }
logins.cluster = { description = "Logins", kubeconfig = "key" }
ports.service = { description = "A service" }
settings.extra = { description = "More commands", schema = { type = "array", items = { type = "string" } } }
settings.risky = { description = "Allows a shape", schema = { type = "boolean" }, default = false }

[programs.child]
description = "A test's program"
command = "puppet"
install = "Build the tests."
values.word = { pattern = "[a-z|]+" }
values.extra = { setting = "extra" }
values.input = { dir = "work" }
values.output = { dir = "work", write = true, relative = true }

[programs.child.shapes.only]
"#;

/// The keys of a shape that takes any actions, and works in the granted folder.
const WORKING: &str = r#"
arguments = "-- [<text>]..."
write = ["${dirs.work}"]
directory = "${dirs.work}"
background = true
"#;

/// The probe with one shape, `only`. It is granted the puppet, and `~/work`.
struct Stage {
    client: Client,
    sandbox: Sandbox,
}

impl Stage {
    fn new(shape: &str, config: &str) -> Self {
        Self::serving(sandbox(shape, &format!("programs.child.path = {PUPPET:?}\n{config}")), &[])
    }

    fn serving(sandbox: Sandbox, variables: &[(&str, &str)]) -> Self {
        let mut command = sandbox.command(["serve"]);
        command.envs(variables.iter().copied());
        Self { client: Client::start(command, bulkhead_tests::Lifecycle::Discover), sandbox }
    }

    fn with_variables(self, variables: &[(&str, &str)]) -> Self {
        Self::serving(self.sandbox, variables)
    }

    fn with_landlock(self, abi: &str) -> Self {
        self.with_variables(&[("BULKHEAD_LANDLOCK_ABI", abi)])
    }

    fn run(&self, step: Value) -> Outcome {
        self.client.call("program", request("run", step))
    }

    /// What the puppet printed for each action.
    #[track_caller]
    fn act(&self, actions: &[&str]) -> Vec<String> {
        let output = self.run(acting(actions)).ok();
        assert_eq!(output["exit"], "exited with code 0", "{output}");
        output["stdout"].as_str().unwrap().lines().map(Into::into).collect()
    }

    /// An action on a path under the user's home.
    fn on(&self, action: &str, relative: &str) -> String {
        format!("{action}|{}", self.sandbox.path(relative).display())
    }

    /// Waits for a puppet to announce itself in the granted folder.
    fn announced(&self, name: &str) -> u32 {
        let file = self.sandbox.path("work").join(name);
        self.client.wait_until(|_| file.exists());
        fs::read_to_string(file).unwrap().parse().unwrap()
    }

    /// Runs the `bulkhead grant` that a refusal ends in.
    #[track_caller]
    fn follow(&self, refusal: &str, placeholder: &str, value: &str) {
        let (_, command) = refusal.rsplit_once("run: bulkhead ").unwrap_or_else(|| panic!("no command in: {refusal}"));
        self.sandbox
            .run(command.split_whitespace().map(|word| word.trim_matches('\'').replace(placeholder, value)))
            .ok();
    }
}

fn probe(shape: &str) -> TestPlugin {
    let mut declared: Manifest = toml::from_str(&format!("{MANIFEST}{shape}")).unwrap();
    // A program in a copy can be given no path in the folder itself.
    declared.programs.values_mut().filter(|slot| slot.copy.is_some()).for_each(|slot| slot.values.clear());
    TestPlugin::probe().with(|manifest| {
        (manifest.programs, manifest.paths, manifest.ports) = (declared.programs, declared.paths, declared.ports);
        manifest.logins = declared.logins;
        manifest.settings.extend(declared.settings);
        manifest.dirs.get_mut("work").unwrap().single = true;
    })
}

fn sandbox(shape: &str, config: &str) -> Sandbox {
    let sandbox = probe(shape).sandbox(&format!("dirs.work = \"~/work\"\n{config}"));
    sandbox.folder("work");
    sandbox
}

fn acting(actions: &[&str]) -> Value {
    json!({"arguments": ([&["--"], actions].concat())})
}

fn with(mut step: Value, key: &str, value: impl Into<Value>) -> Value {
    step[key] = value.into();
    step
}

fn request(op: &str, mut step: Value) -> Value {
    step.as_object_mut().unwrap().entry("shape").or_insert("only".into());
    json!({"op": op, "steps": [step]})
}

#[track_caller]
fn start(client: &Client, step: Value) -> String {
    client.call("program", request("start", step)).ok()["id"].as_str().unwrap().into()
}

fn ask(client: &Client, op: &str, id: &str) -> Outcome {
    client.call("program", json!({"op": op, "id": id}))
}

/// The job once it has ended.
#[track_caller]
fn ended(client: &Client, id: &str) -> Value {
    client.call("program_read_only", json!({"op": "poll", "id": id, "milliseconds": 100_000})).ok()
}

/// For when no server runs. It gives up before a puppet would end by itself.
#[track_caller]
fn wait_until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(100), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A zombie has ended too. Where init does not reap, an orphan stays one.
pub fn is_alive(pid: u32) -> bool {
    let stat = fs::read_to_string(Path::new("/proc").join(pid.to_string()).join("stat"));
    stat.is_ok_and(|stat| !stat.rsplit_once(") ").unwrap().1.starts_with(['Z', 'X']))
}
