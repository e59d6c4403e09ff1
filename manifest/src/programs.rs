//! Program slots: the exact command lines that a plugin may run, and what each child may touch.

mod check;
mod template;
#[cfg(test)]
mod tests;
mod usage;
mod value;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::{JsonObject, is_default};
pub use template::{Piece, Placeholder, Template, is_plain_path};
pub use usage::{Argument, Mismatch, Usage};
pub use value::ValueType;

/// A program that the admin binds to an executable.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProgramSlot {
    pub description: String,
    /// The program's usual name. It is only suggested to the admin, who chooses the executable.
    pub command: String,
    /// A sentence on how to get the program, for when it is not found.
    #[serde(default, skip_serializing_if = "is_default")]
    pub install: Option<String>,
    /// If set, every shape runs in a private copy of a folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub copy: Option<PrivateCopy>,
    /// The types that shapes name as `<type>`, beside the built-in ones.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: BTreeMap<String, ValueType>,
    /// Confinements that several shapes share.
    #[serde(default, skip_serializing_if = "is_default")]
    pub profiles: BTreeMap<String, Confinement>,
    #[serde(default)]
    pub shapes: BTreeMap<String, Shape>,
}

/// The copy that a program works in, and what may come back from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PrivateCopy {
    /// The slot in `dirs` that is copied.
    pub dir: String,
    /// The profile with which the host runs git in the folder itself, to give it the user's config.
    #[serde(default, skip_serializing_if = "is_default")]
    pub git_profile: Option<String>,
    /// A line of shell that must succeed before each commit in the copy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pre_commit: Option<String>,
    /// The files that run no code, as lines of a .gitignore. A commit that touches any other waits for a review.
    #[serde(default, skip_serializing_if = "is_default")]
    pub data: Vec<String>,
    /// Folders that are never committed, and whose new `data` files come back all the same.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kept: Vec<String>,
    /// While a file has a sibling with one of these before its name, an editor holds unsaved changes to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub draft_prefixes: Vec<String>,
}

/// One way to run a program.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shape {
    /// One of its helpers, to be started in place of the slot's program.
    #[serde(skip_serializing_if = "is_default")]
    pub program: Option<String>,
    pub arguments: Usage,
    /// It changes nothing, so read-only tools may use it. It cannot have `write`.
    #[serde(skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// If set, a run needs a person's approval, and this tells them its consequence.
    #[serde(skip_serializing_if = "is_default")]
    pub approval: Option<String>,
    /// If any are given, only these tools may use it.
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Vec<String>,
    /// It can run only while these settings have these values.
    #[serde(skip_serializing_if = "is_default")]
    pub when: JsonObject,
    /// It may also run as a job.
    #[serde(skip_serializing_if = "is_default")]
    pub background: bool,
    /// The plugin may feed it input.
    #[serde(skip_serializing_if = "is_default")]
    pub stdin: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub timeout_seconds: Option<NonZeroU32>,
    /// The time between TERM and KILL.
    #[serde(skip_serializing_if = "is_default")]
    pub grace_seconds: Option<NonZeroU32>,
    /// Profiles whose confinement it has, beside its own.
    #[serde(skip_serializing_if = "is_default")]
    pub profiles: Vec<String>,
    #[serde(flatten)]
    pub own: Confinement,
}

/// What a child and its descendants get, beyond the program's own files and a scratch folder.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Confinement {
    /// Other programs that it may start, by name. One that is not installed is left out.
    #[serde(skip_serializing_if = "is_default")]
    pub helpers: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub read: Vec<Template>,
    /// Includes reading. A missing folder below a slot's is made first.
    #[serde(skip_serializing_if = "is_default")]
    pub write: Vec<Template>,
    /// Includes reading.
    #[serde(skip_serializing_if = "is_default")]
    pub execute: Vec<Template>,
    /// Unix sockets that it may connect to.
    #[serde(skip_serializing_if = "is_default")]
    pub sockets: Vec<Template>,
    /// Files and folders that are put back as they were, once the run has ended.
    #[serde(skip_serializing_if = "is_default")]
    pub restore: Vec<Template>,
    /// Places that it may read, each linked at this path in its private home.
    #[serde(skip_serializing_if = "is_default")]
    pub home: BTreeMap<String, Template>,
    /// Slots in `ports` that it may connect to.
    #[serde(skip_serializing_if = "is_default")]
    pub ports: Vec<String>,
    /// Slots in `endpoints` that it reaches through a proxy, which adds the credentials.
    #[serde(skip_serializing_if = "is_default")]
    pub endpoints: Vec<String>,
    /// The working directory. Without it, the scratch folder.
    #[serde(skip_serializing_if = "is_default")]
    pub directory: Option<Template>,
    /// Variables that the host sets. One whose placeholder has no value is set empty.
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, Template>,
    /// Variables that the plugin may set, each with the type of its value.
    #[serde(skip_serializing_if = "is_default")]
    pub variables: BTreeMap<String, String>,
    /// Variables that are copied from the server's environment, if the plugin's `env` grant has them.
    #[serde(skip_serializing_if = "is_default")]
    pub pass_env: Vec<String>,
}

/// A file or folder that the plugin's programs reach, and the plugin itself does not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PathSlot {
    pub description: String,
    /// The variable that supplies the path when the config does not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: Option<String>,
    /// The usual place. Only the build's own packages get it unasked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default: Option<String>,
    /// Shapes run without it, if it is not granted or does not exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
}

/// Hosts and TCP ports that the plugin's programs connect to. The admin names them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PortSlot {
    pub description: String,
}

/// The login programs that a kubeconfig names. Those that the admin pins run outside the confinement.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoginSlot {
    pub description: String,
    /// The slot in `paths` that holds it.
    pub kubeconfig: String,
}

impl ProgramSlot {
    /// A shape's profiles in order, and then its own keys. Lists add up, and a later value wins.
    pub fn confinement(&self, shape: &Shape) -> Confinement {
        let mut whole = Confinement::default();
        for part in shape.profiles.iter().filter_map(|name| self.profiles.get(name)).chain([&shape.own]).cloned() {
            whole.helpers.extend(part.helpers);
            whole.read.extend(part.read);
            whole.write.extend(part.write);
            whole.execute.extend(part.execute);
            whole.sockets.extend(part.sockets);
            whole.restore.extend(part.restore);
            whole.home.extend(part.home);
            whole.ports.extend(part.ports);
            whole.endpoints.extend(part.endpoints);
            whole.directory = part.directory.or(whole.directory);
            whole.env.extend(part.env);
            whole.variables.extend(part.variables);
            whole.pass_env.extend(part.pass_env);
        }
        whole
    }

    /// Every profile, and every shape's own keys.
    pub fn confinements(&self) -> impl Iterator<Item = &Confinement> {
        self.profiles.values().chain(self.shapes.values().map(|shape| &shape.own))
    }
}

impl crate::Manifest {
    /// The server's variables that its programs and their paths draw on.
    pub(crate) fn program_variables(&self) -> impl Iterator<Item = &str> {
        let passed = self.programs.values().flat_map(ProgramSlot::confinements).flat_map(|part| &part.pass_env);
        let all = passed.chain(self.paths.values().filter_map(|path| path.env.as_ref()));
        all.map(String::as_str).collect::<std::collections::BTreeSet<_>>().into_iter()
    }
}
