//! The `bulkhead` binary: its commands, and the MCP transports. `docs/architecture.md` is the map.

mod bundled;
mod commands;
mod logger;
mod mcp;

fn main() -> std::process::ExitCode {
    commands::main()
}
