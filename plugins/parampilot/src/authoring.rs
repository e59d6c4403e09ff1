//! Help with writing a campaign's configuration: our guides, and the server's OpenAPI document.

pub mod describe;
pub mod document;
pub mod guides;
mod structure;
pub mod validation;
