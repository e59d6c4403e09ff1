//! A test plugin that does whatever a test asks, well or badly.

mod conduct;
mod files;
mod http;
mod misconduct;
mod previews;
mod programs;
mod sql;
mod store;
mod wasi_http;

use bulkhead_sdk::Plugin;

bulkhead_sdk::plugin! {
    conduct::declare(Plugin::new(include_str!("../plugin.toml")))
        .tools(files::tools())
        .tools(http::tools())
        .tools(previews::tools())
        .tools(programs::tools())
        .tools(sql::tools())
        .tools(store::tools())
        .tools(misconduct::tools())
}
