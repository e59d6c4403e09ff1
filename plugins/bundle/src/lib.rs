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

pub const DEFAULT_CONFIG: &str = include_str!("../default-config.toml");
