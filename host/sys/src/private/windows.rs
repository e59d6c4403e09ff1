//! Windows checks no folder on the way to a file, so each file needs a private access list. It takes one from a private
//! folder, or is made with one.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{HandleOrInvalid, OwnedHandle};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use windows_sys::Win32::Foundation::{GENERIC_READ, GENERIC_WRITE};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateDirectoryW, CreateFileW, FILE_FLAG_OPEN_REPARSE_POINT, READ_CONTROL,
};

use crate::access_list::{ANY_RIGHT, AccessList, RIGHTS_TO_CHANGE, USER};
use crate::paths::real_path;
use crate::terminal::shell_word;
use crate::win32::{SHARE_ALL, checked, open_entry, wide_path};

pub fn make_folder(path: &Path) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|folder| *folder != "" && !folder.is_dir()).collect();
    missing.into_iter().rev().try_for_each(|folder| {
        let (name, list) = (wide_path(folder)?, AccessList::private()?);
        // SAFETY: the name ends in NUL, and the list outlives the call.
        let made = checked(unsafe { CreateDirectoryW(name.as_ptr(), &list.attributes()) });
        if folder.is_dir() { Ok(()) } else { made }
    })
}

pub fn temporary_file(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().make_in(folder, |path| {
        let (name, list, access) = (wide_path(path)?, AccessList::private()?, GENERIC_READ | GENERIC_WRITE);
        // SAFETY: the name ends in NUL, the list outlives the call, and the call gives a new handle or an invalid one.
        let made = unsafe {
            let made =
                CreateFileW(name.as_ptr(), access, SHARE_ALL, &list.attributes(), CREATE_NEW, 0, std::ptr::null_mut());
            HandleOrInvalid::from_raw_handle(made)
        };
        OwnedHandle::try_from(made).map(File::from).map_err(|_| io::Error::last_os_error())
    })
}

/// For a file in a private folder.
pub fn open_or_create(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.read(true).create(true).custom_flags(FILE_FLAG_OPEN_REPARSE_POINT).open(path)
}

pub fn check_own(path: &Path, entry: &Metadata) -> Result<()> {
    check_owner(path)?;
    check_not_open_to_changes(path, entry)
}

pub fn check_not_open_to_changes(path: &Path, entry: &Metadata) -> Result<()> {
    check_closed(path, entry, RIGHTS_TO_CHANGE, "can be changed by other users")
}

pub(super) fn check_private(path: &Path, entry: &Metadata) -> Result<()> {
    check_owner(path)?;
    check_closed(path, entry, ANY_RIGHT, "is open to other users")
}

fn check_owner(path: &Path) -> Result<()> {
    ensure!(list_of(path)?.is_owned_by_user(), "{} belongs to another user", shell_word(&path.to_string_lossy()));
    Ok(())
}

fn check_closed(path: &Path, entry: &Metadata, rights: u32, fault: &str) -> Result<()> {
    let (name, others) = (shell_word(&path.to_string_lossy()), list_of(path)?.others_with(rights));
    let passed_on = if entry.is_dir() { "(OI)(CI)" } else { "" };
    ensure!(
        others.is_empty(),
        "{name} {fault}; run: icacls {name} /inheritance:r /grant:r \"*{}:{passed_on}F\" /remove:g *{}",
        *USER,
        others.join(" *")
    );
    Ok(())
}

fn list_of(path: &Path) -> Result<AccessList> {
    let list = open_entry(&real_path(path), READ_CONTROL).and_then(|entry| AccessList::of(&entry));
    list.with_context(|| format!("cannot read the access list of {}", path.display()))
}

#[cfg(test)]
mod tests {
    use windows_sys::Win32::Storage::FileSystem::WRITE_DAC;

    use super::*;
    use crate::{files, private};

    fn open_to_all(path: &Path, rights: &str) {
        let list = AccessList::parse(&format!("D:P(A;;FA;;;{})(A;;{rights};;;WD)", *USER)).unwrap();
        list.give_to(&open_entry(path, READ_CONTROL | WRITE_DAC).unwrap()).unwrap();
    }

    #[test]
    fn what_is_made_in_an_open_folder_is_private() {
        let open = tempfile::tempdir().unwrap();
        open_to_all(open.path(), "FA");
        let (home, key) = (open.path().join(r"a\home"), open.path().join("key"));
        private::ensure_folder(&home).unwrap();
        files::write_atomically(&key, b"secret").unwrap();
        assert_eq!(private::read(&key).unwrap(), b"secret");
        assert!([&home, &key].iter().all(|path| list_of(path).unwrap().others_with(ANY_RIGHT).is_empty()));
    }

    #[test]
    fn a_list_that_lets_others_in_is_refused_with_the_command_that_mends_it() {
        let folder = tempfile::tempdir().unwrap();
        let key = folder.path().join("key");
        files::write_atomically(&key, b"secret").unwrap();
        open_to_all(&key, "FR");
        let refusal = private::read(&key).unwrap_err().to_string();
        assert!(
            refusal.contains("is open to other users; run: icacls") && refusal.ends_with("/remove:g *S-1-1-0"),
            "{refusal}"
        );
        check_own(&key, &key.metadata().unwrap()).unwrap();
        open_to_all(&key, "FA");
        assert!(check_own(&key, &key.metadata().unwrap()).unwrap_err().to_string().contains("can be changed"));
    }
}
