//! Write a Bulkhead plugin as a few typed functions and one macro.
//!
//! ```ignore
//! use bulkhead_sdk::{Error, Plugin, Tool, files};
//!
//! /// Counts the words in a note.
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct CountWords {
//!     path: String,
//! }
//!
//! fn count_words(arguments: CountWords) -> Result<usize, Error> {
//!     let note = files::Dir("notes").read_to_string(&arguments.path)?;
//!     Ok(note.split_whitespace().count())
//! }
//!
//! bulkhead_sdk::plugin! {
//!     Plugin::new(include_str!("../plugin.toml")).tool(Tool::new("count_words", count_words).read_only())
//! }
//! ```

pub mod call;
pub mod copies;
#[cfg(not(target_arch = "wasm32"))]
mod describe;
mod error;
pub mod files;
mod finding;
#[cfg(not(target_arch = "wasm32"))]
mod host;
pub mod http;
pub mod jobs;
pub mod numbers;
mod plugin;
mod preview;
pub mod programs;
mod redactor;
mod reply;
pub mod sql;
pub mod store;
pub mod system;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
pub mod text;
mod tool;

#[cfg(target_arch = "wasm32")]
use bindings::bulkhead::plugin as host;
pub use bindings::bulkhead::plugin::types::{Error, ErrorKind};
pub use bindings::exports::bulkhead::plugin::handler::{
    Content, Document, DocumentBody, Finding, Health, Media, Message, Reply, Role,
};
#[cfg(not(target_arch = "wasm32"))]
pub use bulkhead_manifest::Manifest;
#[cfg(not(target_arch = "wasm32"))]
pub use describe::print_manifest;
pub use error::Failure;
pub use plugin::{Plugin, Prompt, Resource};
pub use preview::Preview;
pub use redactor::Redactor;
pub use reply::IntoReply;
pub use tool::Tool;

#[doc(hidden)]
pub use plugin::Definition;

#[doc(hidden)]
pub mod bindings {
    #[cfg(target_arch = "wasm32")]
    wit_bindgen::generate!({
        path: "../../wit",
        pub_export_macro: true,
        default_bindings_module: "bulkhead_sdk::bindings",
    });

    // A `Reply` that could be serialised would be taken for a tool's JSON.
    #[cfg(not(target_arch = "wasm32"))]
    wit_bindgen::generate!({
        path: "../../wit",
        additional_derives: [serde::Serialize, serde::Deserialize],
        additional_derives_ignore: ["reply"],
    });
}

/// Makes a [`Plugin`] the crate's component. In a native build it defines `manifest()` and `fake_host()` instead.
#[macro_export]
macro_rules! plugin {
    ($plugin:expr) => {
        struct BulkheadPlugin;

        impl $crate::Definition for BulkheadPlugin {
            fn define() -> $crate::Plugin {
                $plugin
            }
        }

        #[cfg(target_arch = "wasm32")]
        $crate::bindings::export!(BulkheadPlugin with_types_in $crate::bindings);

        /// The plugin's manifest, with the schemas derived from its types.
        #[cfg(not(target_arch = "wasm32"))]
        pub fn manifest() -> ::std::result::Result<$crate::Manifest, ::std::string::String> {
            <BulkheadPlugin as $crate::Definition>::define().manifest()
        }

        /// A host on which a test can run the plugin.
        #[cfg(not(target_arch = "wasm32"))]
        pub fn fake_host() -> $crate::testing::Setup {
            $crate::testing::Setup::of::<BulkheadPlugin>()
        }
    };
}
