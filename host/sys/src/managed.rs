//! What belongs to the machine's administrator. No variable of a user's moves any of it.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
pub use system::SystemLog;
#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

use crate::paths::real_path;

const POLICY_NAME: &str = "policy.toml";

/// A folder with the policy and the log of a test. It never takes the place of a real policy.
static STAND_IN: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let has_none =
        || own_policy_file().symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound);
    std::env::var_os("BULKHEAD_SYSTEM_FOLDER").filter(|_| cfg!(debug_assertions) && has_none()).map(PathBuf::from)
});

/// It need not exist.
pub fn policy_file() -> PathBuf {
    STAND_IN.as_ref().map_or_else(own_policy_file, |folder| folder.join(POLICY_NAME))
}

/// Fails if this is the system's policy, and someone other than an administrator could change it.
pub fn check_policy_file(file: &Path) -> Result<()> {
    let places = [file.into(), real_path(file)].into_iter().filter(|_| file == own_policy_file());
    places
        .flat_map(|file| [file.with_file_name(""), file])
        .try_for_each(|place| system::check_administrators_own(&place))
}

/// This user's folder as their account names it, whatever `HOME` says.
pub fn account_folder() -> Option<PathBuf> {
    if STAND_IN.is_some() { std::env::home_dir() } else { system::account_folder() }.map(|folder| real_path(&folder))
}

fn own_policy_file() -> PathBuf {
    system::config_folder().join(POLICY_NAME)
}
