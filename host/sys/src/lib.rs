//! What differs between operating systems: modes, locks, atomic replacing, folders, processes and terminals.

pub mod destination;
#[cfg(feature = "async")]
pub mod events;
pub mod files;
pub mod folder;
pub mod kernel;
pub mod links;
pub mod paths;
pub mod peer;
pub mod private;
pub mod process;
pub mod search;
pub mod stderr;
#[cfg(feature = "async")]
pub mod stdin;
pub mod terminal;
