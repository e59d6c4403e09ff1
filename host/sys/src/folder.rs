//! Rights and renames inside a folder that is open already, so that no path is looked up again.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use serde::{Deserialize, Serialize};
pub use system::{
    copy_attributes, create_folder, entries, exchange, identity, is_executable, is_read_only, link, look_up, mode,
    read_link, remove_file, remove_folder, rename, rename_unless_taken, set_mode, settled_stamp, stage, sync,
};
#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

/// Who may do what with a file.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rights {
    mode: u32,
    owner: u32,
    group: u32,
}

impl Rights {
    /// These rights, without what `other` withholds from other users.
    pub fn as_private_as(self, other: Self) -> Self {
        Self { mode: self.mode & (other.mode | 0o700), group: other.group, ..self }
    }

    pub fn for_owner_only(self) -> Self {
        Self { mode: self.mode & 0o700, ..self }
    }

    pub fn with_executable(self, executable: bool) -> Self {
        let plain = self.mode & 0o666;
        let for_readers = (plain & 0o444) >> 2;
        Self { mode: if executable { plain | for_readers } else { plain }, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_source_closes_a_file_to_others_and_never_to_its_owner() {
        let rights = |mode| Rights { mode, owner: 1, group: 1 };
        assert_eq!(rights(0o644).as_private_as(rights(0o400)), rights(0o600));
        assert_eq!(rights(0o640).as_private_as(rights(0o777)), rights(0o640));
    }
}
