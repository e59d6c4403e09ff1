//! The `bulkhead` binary: its commands, the MCP transports and the page. `docs/architecture.md` is the map.

mod bundled;
mod commands;
mod connections;
mod logger;
mod mcp;
mod page;
mod recorder;

fn main() -> std::process::ExitCode {
    commands::main()
}
