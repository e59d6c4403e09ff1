//! Watches stdin without taking anything from it.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::{closed, opens_with_json};
#[cfg(windows)]
pub use windows::{closed, opens_with_json};
