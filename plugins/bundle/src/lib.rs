//! The built-in plugins, signed by the build, and what is served when there is no config.

/// Each built-in package by its plugin's name.
pub static PACKAGES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/packages.rs"));

/// The public half of the key that signed [`PACKAGES`].
pub const BUILD_KEY: &str = env!("BULKHEAD_BUILD_KEY");

pub const DEFAULT_CONFIG: &str = include_str!("../default-config.toml");
