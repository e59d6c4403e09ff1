//! Which user is at the other end of a loopback connection.

#[cfg(not(target_os = "linux"))]
mod elsewhere;
#[cfg(target_os = "linux")]
mod linux;

#[cfg(not(target_os = "linux"))]
pub use elsewhere::{check_support, is_this_user};
#[cfg(target_os = "linux")]
pub use linux::{check_support, is_this_user};
