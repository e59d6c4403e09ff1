//! Prints the manifest, with the schemas derived from the plugin's types. `bulkhead plugin pack` runs this.

fn main() -> std::process::ExitCode {
    bulkhead_sdk::print_manifest(plugin::manifest())
}
