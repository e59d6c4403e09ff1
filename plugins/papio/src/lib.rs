//! papio's MCP surface, built on its command line and its database.

mod batch;
mod changes;
mod check;
mod cli;
mod doctor;
mod extra;
mod facade;
mod fault;
mod installed;
mod invocation;
mod ledger;
mod manifests;
mod mirror;
mod nearest;
mod resources;
mod review;
mod settings;
mod shapes;
mod slots;
mod table;
mod words;

use bulkhead_sdk::{Plugin, Tool};

bulkhead_sdk::plugin! {
    Plugin::new(include_str!("../plugin.toml"))
        .settings::<settings::Settings>()
        .shapes(slots::PAPIO.0, shapes::all)
        .tool(Tool::new("papio_command_search", facade::search).read_only().when("surface", "facade"))
        .tool(Tool::new("papio_command_run", facade::run).exact_numbers().previews().destructive().open_world().when("surface", "facade"))
        .tool(Tool::new("papio_acquire_batch", batch::acquire).open_world())
        .tool(Tool::new("papio_batch_wait", batch::wait).read_only())
        .tool(Tool::new("papio_changes", changes::page).read_only())
        .tools(mirror::tools())
        .resources(resources::all())
        .check(check::findings)
}
