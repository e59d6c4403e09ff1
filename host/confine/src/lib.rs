//! Starts, confines and ends one program.
//!
//! A server makes a [`plan`] and [`launch`]es a [`supervisor`] process, which carries it out under the kernel's
//! confinement and leaves a [`record`]. This crate knows nothing of plugins or the config.

pub mod guard;
pub mod install;
pub mod launch;
pub mod network;
pub mod plan;
pub mod record;
pub mod supervisor;

#[cfg(not(target_os = "linux"))]
mod elsewhere;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
use elsewhere as system;
#[cfg(target_os = "linux")]
use linux as system;
