//! Submitting many works at once, and waiting for them.

mod acquire;
mod wait;

pub use acquire::acquire;
pub use wait::wait;
