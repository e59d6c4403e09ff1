//! Undoes what clients and models are known to do to arguments, and says what is still wrong with them.

mod faults;
mod repair;

pub use faults::validate;
pub use repair::repair;
