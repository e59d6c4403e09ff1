use std::sync::LazyLock;

use bulkhead_manifest::{Manifest, Tool};
use bulkhead_signing::{SecretKey, package};

use crate::Sandbox;

/// Signs the test plugins. [`Sandbox::configure_trusting`] trusts it.
pub static PUBLISHER: LazyLock<SecretKey> = LazyLock::new(SecretKey::generate);

/// A real component from `tests/plugins`, with a manifest that a test may change before signing.
#[derive(Clone)]
pub struct TestPlugin {
    pub component: &'static [u8],
    pub manifest: Manifest,
}

macro_rules! built {
    ($name:literal) => {
        TestPlugin {
            component: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm")),
            manifest: Manifest::from_json(include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".json"))).unwrap(),
        }
    };
}

impl TestPlugin {
    pub fn conformance() -> Self {
        built!("conformance")
    }

    pub fn echo() -> Self {
        built!("echo")
    }

    pub fn probe() -> Self {
        built!("probe")
    }

    /// A built-in's code and manifest, as anyone could publish them under another name.
    pub fn changex() -> Self {
        built!("changex")
    }

    pub fn with(mut self, change: impl FnOnce(&mut Manifest)) -> Self {
        change(&mut self.manifest);
        self
    }

    pub fn with_tool(self, name: &str, change: impl FnOnce(&mut Tool)) -> Self {
        self.with(|manifest| change(manifest.tools.iter_mut().find(|tool| tool.name == name).unwrap()))
    }

    pub fn named(self, name: &str) -> Self {
        self.with(|manifest| manifest.name = name.into())
    }

    pub fn signed_by(&self, key: &SecretKey) -> Vec<u8> {
        package::sign(self.component, &serde_json::to_vec(&self.manifest).unwrap(), key).unwrap()
    }

    /// A new sandbox with this plugin installed and served. `table` is the body of its config table.
    pub fn sandbox(&self, table: &str) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.install(self);
        sandbox.configure_trusting(&format!("[plugins.{}]\n{table}", self.manifest.name));
        sandbox
    }
}

impl Sandbox {
    pub fn install(&self, plugin: &TestPlugin) {
        self.install_bytes(&plugin.manifest.name, &plugin.signed_by(&PUBLISHER));
    }

    pub fn install_bytes(&self, name: &str, package: &[u8]) {
        let staged = self.write("package.staged", package);
        std::fs::rename(staged, self.folder(".bulkhead/plugins").join(format!("{name}.wasm"))).unwrap();
    }

    /// Like [`Self::configure`], with [`PUBLISHER`] trusted below the given lines.
    pub fn configure_trusting(&self, toml: &str) {
        self.configure(&format!("{toml}\n\n[trust]\ntests = \"{}\"\n", PUBLISHER.public()));
    }
}
