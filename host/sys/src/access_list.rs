//! Who may use a file on Windows.

use std::ffi::c_void;
use std::os::windows::io::{AsHandle, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use std::{io, slice};

use windows_sys::Win32::Foundation::{GENERIC_ALL, GENERIC_WRITE, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetSecurityInfo, SDDL_REVISION_1,
    SE_FILE_OBJECT, SetSecurityInfo,
};
use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, ACL, DACL_SECURITY_INFORMATION, GetAce, GetSecurityDescriptorControl,
    GetSecurityDescriptorDacl, GetSecurityDescriptorOwner, GetTokenInformation, INHERITED_ACE,
    OWNER_SECURITY_INFORMATION, PROTECTED_DACL_SECURITY_INFORMATION, PSID, SE_DACL_PROTECTED, SECURITY_ATTRIBUTES,
    TOKEN_QUERY, TOKEN_USER, TokenUser, UNPROTECTED_DACL_SECURITY_INFORMATION,
};
use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_APPEND_DATA, FILE_DELETE_CHILD, FILE_WRITE_DATA, READ_CONTROL, WRITE_DAC, WRITE_OWNER,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use crate::win32::{checked, raw, reopen, wide};

pub const ANY_RIGHT: u32 = u32::MAX;
pub const RIGHTS_TO_CHANGE: u32 = GENERIC_ALL
    | GENERIC_WRITE
    | FILE_WRITE_DATA
    | FILE_APPEND_DATA
    | FILE_DELETE_CHILD
    | DELETE
    | WRITE_DAC
    | WRITE_OWNER;

/// The system and the administrators, who are to Windows what root is to Unix, and two names for a file's owner.
const ABOVE_USERS: [&str; 4] = ["S-1-5-18", "S-1-5-32-544", "S-1-3-0", "S-1-3-4"];
const EVERYONE: &str = "S-1-1-0";
/// The kinds of entry that allow something, without and with a condition. Both start alike.
const ALLOWING: [u8; 2] = [0, 9];

/// This user's security identifier.
pub static USER: LazyLock<String> = LazyLock::new(|| own_identifier().expect("a process can read its own token"));

/// A security descriptor that Windows has allocated.
pub struct AccessList(*mut c_void);

struct Entry {
    holder: String,
    allowed: u32,
    is_inherited: bool,
}

impl AccessList {
    pub fn of(file: &impl AsHandle) -> io::Result<Self> {
        let (mut list, wanted) = (Self(null_mut()), OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION);
        let (owner, group, allowed, audited) = (null_mut(), null_mut(), null_mut(), null_mut());
        // SAFETY: the handle is open, and the call sets only the last pointer.
        let status =
            unsafe { GetSecurityInfo(raw(file), SE_FILE_OBJECT, wanted, owner, group, allowed, audited, &mut list.0) };
        succeeded(status).map(|()| list)
    }

    /// Takes nothing from the folder around it. What is made inside gets the same.
    pub fn private() -> io::Result<Self> {
        Self::parse(&format!("D:P(A;OICI;FA;;;{})(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)", *USER))
    }

    /// Whatever the folder around it gives.
    pub fn inherited() -> io::Result<Self> {
        Self::parse("D:")
    }

    /// From Windows's own notation.
    pub fn parse(text: &str) -> io::Result<Self> {
        let (text, mut list) = (wide(text), Self(null_mut()));
        // SAFETY: the text ends in NUL, and the call sets only the one pointer.
        let parsed = unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                text.as_ptr(),
                SDDL_REVISION_1,
                &mut list.0,
                null_mut(),
            )
        };
        checked(parsed).map(|()| list)
    }

    /// For a file that is being made. They are valid for as long as this is.
    pub fn attributes(&self) -> SECURITY_ATTRIBUTES {
        SECURITY_ATTRIBUTES {
            nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
            lpSecurityDescriptor: self.0,
            bInheritHandle: 0,
        }
    }

    pub fn give_to(&self, file: &impl AsHandle) -> io::Result<()> {
        let file = reopen(file, READ_CONTROL | WRITE_DAC)?;
        let inheritance = if self.is_protected() {
            PROTECTED_DACL_SECURITY_INFORMATION
        } else {
            UNPROTECTED_DACL_SECURITY_INFORMATION
        };
        let (parts, list) = (DACL_SECURITY_INFORMATION | inheritance, self.list());
        // SAFETY: the handle is open, and the list lies in this descriptor.
        succeeded(unsafe { SetSecurityInfo(raw(&file), SE_FILE_OBJECT, parts, null_mut(), null_mut(), list, null()) })
    }

    pub fn is_owned_by_user(&self) -> bool {
        self.has_owner(is_trusted)
    }

    /// Whether nobody else owns it, or has any of these rights.
    pub fn is_for_administrators(&self, rights: u32) -> bool {
        let is_above_users = |holder: &str| ABOVE_USERS.contains(&holder);
        self.has_owner(is_above_users)
            && !self.list().is_null()
            && self.entries().all(|entry| entry.allowed & rights == 0 || is_above_users(&entry.holder))
    }

    fn has_owner(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let (mut owner, mut is_default) = (null_mut(), 0);
        // SAFETY: the descriptor is valid, and the owner lies in it.
        unsafe {
            GetSecurityDescriptorOwner(self.0, &mut owner, &mut is_default) != 0
                && !owner.is_null()
                && identifier(owner).is_ok_and(|owner| is_wanted(&owner))
        }
    }

    /// The other users and groups that have any of these rights.
    pub fn others_with(&self, rights: u32) -> Vec<String> {
        if self.list().is_null() {
            return vec![EVERYONE.into()];
        }
        let entries = self.entries().filter(|entry| entry.allowed & rights != 0 && !is_trusted(&entry.holder));
        entries.map(|entry| entry.holder).collect()
    }

    /// Whether somebody has set it for this very file.
    pub fn is_its_own(&self) -> bool {
        self.is_protected() || self.entries().any(|entry| !entry.is_inherited)
    }

    fn is_protected(&self) -> bool {
        let (mut control, mut revision) = (0, 0);
        // SAFETY: the descriptor is valid.
        unsafe { GetSecurityDescriptorControl(self.0, &mut control, &mut revision) };
        control & SE_DACL_PROTECTED != 0
    }

    /// Null where there is none, as on FAT. Everyone may then do anything.
    fn list(&self) -> *const ACL {
        let (mut list, mut is_present, mut is_default) = (null_mut(), 0, 0);
        // SAFETY: the descriptor is valid.
        unsafe { GetSecurityDescriptorDacl(self.0, &mut is_present, &mut list, &mut is_default) };
        list
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        let list = self.list();
        (0..).map_while(move |index| {
            let mut entry = null_mut();
            // SAFETY: the call checks the index. Each kind of entry has this header, and the allowing ones the rest.
            unsafe {
                (!list.is_null() && GetAce(list, index, &mut entry) != 0).then_some(())?;
                let entry = entry.cast::<ACCESS_ALLOWED_ACE>();
                let is_inherited = u32::from((*entry).Header.AceFlags) & INHERITED_ACE != 0;
                if !ALLOWING.contains(&(*entry).Header.AceType) {
                    return Some(Entry { holder: String::new(), allowed: 0, is_inherited });
                }
                let holder = identifier((&raw mut (*entry).SidStart).cast()).unwrap_or_default();
                Some(Entry { holder, allowed: (*entry).Mask, is_inherited })
            }
        })
    }
}

impl Drop for AccessList {
    fn drop(&mut self) {
        // SAFETY: it is null, or came from a call whose result is freed so.
        unsafe { LocalFree(self.0) };
    }
}

fn is_trusted(holder: &str) -> bool {
    holder == *USER || ABOVE_USERS.contains(&holder)
}

fn succeeded(status: u32) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(status.cast_signed())) }
}

fn own_identifier() -> io::Result<String> {
    // An identifier has at most 68 bytes, and follows the structure.
    let (mut token, mut buffer, mut length) = (null_mut(), [0u64; 32], 0);
    // SAFETY: the first call gives a new handle, and the second fills the aligned buffer with a `TOKEN_USER`.
    unsafe {
        checked(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let (token, size) = (OwnedHandle::from_raw_handle(token), size_of_val(&buffer) as u32);
        checked(GetTokenInformation(raw(&token), TokenUser, buffer.as_mut_ptr().cast(), size, &mut length))?;
        identifier((*buffer.as_ptr().cast::<TOKEN_USER>()).User.Sid)
    }
}

/// # Safety
/// `holder` must point to a security identifier.
unsafe fn identifier(holder: PSID) -> io::Result<String> {
    let mut text = null_mut();
    // SAFETY: the call allocates a text that ends in NUL, which is freed after it has been copied.
    unsafe {
        checked(ConvertSidToStringSidW(holder, &mut text))?;
        let length = (0..).take_while(|index| *text.add(*index) != 0).count();
        let copy = String::from_utf16_lossy(slice::from_raw_parts(text, length));
        LocalFree(text.cast());
        Ok(copy)
    }
}
