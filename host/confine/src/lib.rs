//! Starts, confines and ends one program.
//!
//! A server makes a [`plan`] and [`launch`]es a [`supervisor`] process, which carries it out under the kernel's
//! confinement and leaves a [`record`]. This crate knows nothing of plugins or the config.

pub mod escort;
pub mod guard;
#[cfg(unix)]
mod hold;
pub mod install;
pub mod launch;
#[cfg(target_os = "linux")]
mod linux;
pub mod network;
pub mod plan;
pub mod record;
#[cfg(unix)]
pub mod seatbelt;
#[cfg(unix)]
pub mod supervisor;

use bulkhead_sys::kernel::Kernel;

/// What will confine programs here. It fails, with what the user is told, if none may run.
#[cfg(unix)]
pub fn kernel() -> Result<Kernel, String> {
    let kernel = Kernel::current();
    if kernel.has_seatbelt { seatbelt::trial::pass().map(|()| kernel) } else { Ok(kernel) }
}

#[cfg(windows)]
pub fn kernel() -> Result<Kernel, String> {
    Err("Bulkhead cannot confine a program on Windows, so it runs none. To use this plugin, install Bulkhead in WSL \
         (https://learn.microsoft.com/windows/wsl/install), and have your client start it there"
        .into())
}
