//! Runs of a program that works in a private copy of a granted folder.

pub use crate::host::copies::{
    Destination, File, Outcome, Repository, Source, inspect, read_outcome as outcome, run, start,
};
