//! Drives the real `bulkhead` binary through a real MCP client. The tests, the demo and the
//! benchmarks all use this.

mod author;
pub mod browser;
pub mod chromium;
mod client;
pub mod cluster;
pub mod docx;
pub mod five;
pub mod gitea;
mod history;
pub mod identity;
mod outside;
pub mod page;
pub mod papio;
pub mod parampilot;
mod sandbox;
pub mod service;
pub mod soak;
mod terminal;
mod test_plugin;
pub mod tracker;
pub mod web;
pub mod wire;

pub use author::{Author, in_project};
pub use client::{Client, Lifecycle, Outcome, Pending};
pub use outside::{benchmark_peer, path_from, program, test_data};
pub use sandbox::{Run, Sandbox, binary};
pub use test_plugin::{PUBLISHER, TestPlugin};

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    // Windows takes either slash.
    let plain = |text: &str| text.replace(std::path::MAIN_SEPARATOR, "/");
    assert!(plain(text).contains(&plain(words)), "expected {words:?} in: {text}");
}
