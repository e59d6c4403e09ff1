//! The built-in plugins, signed by the build, and what is served when there is no config.

pub struct BuiltIn {
    pub name: &'static str,
    pub package: &'static [u8],
    /// For each tool, its input and output schemas as clients see them, as a JSON pair.
    pub published_schemas: &'static [&'static str],
}

pub static BUILT_INS: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/packages.rs"));

/// The public half of the key that signed [`BUILT_INS`].
pub const BUILD_KEY: &str = env!("BULKHEAD_BUILD_KEY");

/// The component of each plugin that is made from an OpenAPI document. Its author signs it.
pub static GENERAL: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/general.wasm"));

pub const DEFAULT_CONFIG: &str = include_str!("../default-config.toml");

/// What `bulkhead setup` gets a newcomer going with.
pub struct Starter {
    pub plugin: &'static str,
    /// The slot of `dirs` that gets their folder.
    pub slot: &'static str,
    pub usual_folder: &'static str,
    /// What that folder is for, and how such a file's name ends.
    pub files: &'static str,
    pub suffix: &'static str,
    /// What to ask a client about one of them.
    pub request: fn(file: &str) -> String,
}

pub const STARTER: Starter = Starter {
    plugin: "changex",
    slot: "documents",
    usual_folder: "~/Bulkhead",
    files: "Word documents",
    suffix: ".docx",
    request: |file| format!("Open {file}, make its hardest sentence clearer as a tracked change, and save a redline."),
};
