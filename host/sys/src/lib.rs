//! What differs between operating systems: modes, locks, atomic replacing, folders, processes and terminals.

#[cfg(windows)]
mod access_list;
pub mod destination;
#[cfg(feature = "async")]
pub mod events;
pub mod files;
pub mod folder;
pub mod identity;
pub mod kernel;
pub mod links;
pub mod locks;
pub mod managed;
pub mod paths;
pub mod peer;
pub mod private;
pub mod process;
pub mod search;
pub mod stderr;
#[cfg(feature = "async")]
pub mod stdin;
pub mod terminal;
pub mod whereabouts;
#[cfg(windows)]
mod win32;

#[cfg(unix)]
pub use std::os::fd::AsFd as Handle;
#[cfg(windows)]
pub use std::os::windows::io::AsHandle as Handle;
