//! Every end-to-end test, in one binary so that it links once. Those that run programs, or look into /proc, are Linux's.

#![cfg_attr(not(target_os = "linux"), allow(unused_imports, dead_code, reason = "Linux's own tests use them"))]

mod admin;
#[cfg(target_os = "linux")]
mod authors;
mod built_ins;
mod changex;
mod containment;
#[cfg(target_os = "linux")]
mod copperhead;
#[cfg(target_os = "linux")]
mod faults;
mod host;
#[cfg(target_os = "linux")]
mod kernel;
mod layers;
#[cfg(target_os = "linux")]
mod muppy;
mod openapi;
#[cfg(target_os = "linux")]
mod packages;
#[cfg(target_os = "linux")]
mod papio;
mod parampilot;
