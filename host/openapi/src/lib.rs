//! Turns an OpenAPI document and an author's choices into a manifest for the general component.
//!
//! [`Document`] reads the operations, [`draft`] writes the author's file from them, and [`manifest`] joins the two.

mod arguments;
mod document;
mod draft;
mod names;
mod offer;
mod project;
mod schema;
pub mod seen;
mod standard;
mod tools;

pub use document::Document;
pub use draft::{Draft, draft};
pub use project::{FILE_NAME, Project, Selection};
pub use tools::{MAX_TOOLS, manifest};
