//! What differs between operating systems.

pub mod peer;
pub mod stdin;
