//! Changes a file's mode, owner, times and extended attributes for a child, if it may write that file.
//!
//! Landlock checks none of these. The supervisor opens the file, looks where it really lies, and changes that very file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use libc::{c_int, c_long};
use rustix::fs::{AtFlags, CWD, Gid, Mode, Timespec, Timestamps, UTIME_NOW, Uid, XattrFlags};
use rustix::io::Errno;

use super::listener::{Answer, Call, Named, Outcome};

/// Newer than libc's tables.
const SYS_FCHMODAT2: c_long = 452;
const MAX_VALUE_BYTES: u64 = 64 << 10;

pub const CALLS: &[c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];

enum Change {
    Mode(Mode),
    Owner(Option<Uid>, Option<Gid>),
    Times(Timestamps),
    Set(OsString, Vec<u8>, XattrFlags),
    Remove(OsString),
}

pub fn change(call: &Call, writable: &[PathBuf]) -> Outcome {
    let (file, change) = understand(&Arguments(call))?;
    let path = file.handle();
    match change {
        // Programs make sure of the mode of files that they only read.
        Change::Mode(mode) if mode == Mode::from_raw_mode(rustix::fs::stat(&path)?.st_mode) => Ok(()),
        _ if !file.lies_in(writable) => Err(Errno::ACCESS),
        Change::Mode(mode) => rustix::fs::chmod(&path, mode),
        Change::Owner(user, group) => rustix::fs::chown(&path, user, group),
        Change::Times(times) => rustix::fs::utimensat(CWD, &path, &times, AtFlags::empty()),
        Change::Set(name, value, flags) => rustix::fs::setxattr(&path, name, &value, flags),
        Change::Remove(name) => rustix::fs::removexattr(&path, name),
    }?;
    Ok(Answer::Done(0))
}

fn understand(call: &Arguments) -> Result<(Named, Change), Errno> {
    const OF_LINK: c_int = libc::AT_SYMLINK_NOFOLLOW;
    let flags = |index| call.0.integer(index);
    Ok(match call.0.number() {
        libc::SYS_fchmod => (call.descriptor()?, call.mode(1)),
        libc::SYS_fchmodat => (call.below(0)?, call.mode(2)),
        SYS_FCHMODAT2 => (call.below(flags(3))?, call.mode(2)),
        libc::SYS_fchown => (call.descriptor()?, call.owner(1)),
        libc::SYS_fchownat => (call.below(flags(4))?, call.owner(2)),
        libc::SYS_utimensat if call.0.word(1) == 0 => (call.descriptor()?, call.times(2, 1)?),
        libc::SYS_utimensat => (call.below(flags(3))?, call.times(2, 1)?),
        libc::SYS_setxattr => (call.path(0)?, call.set()?),
        libc::SYS_lsetxattr => (call.path(OF_LINK)?, call.set()?),
        libc::SYS_fsetxattr => (call.descriptor()?, call.set()?),
        libc::SYS_removexattr => (call.path(0)?, call.remove()?),
        libc::SYS_lremovexattr => (call.path(OF_LINK)?, call.remove()?),
        libc::SYS_fremovexattr => (call.descriptor()?, call.remove()?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => (call.path(0)?, call.mode(1)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => (call.path(0)?, call.owner(1)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => (call.path(OF_LINK)?, call.owner(1)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utime => (call.path(0)?, call.times(1, 0)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utimes => (call.path(0)?, call.times(1, 1000)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_futimesat if call.0.word(1) == 0 => (call.descriptor()?, call.times(2, 1000)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_futimesat => (call.below(0)?, call.times(2, 1000)?),
        _ => return Err(Errno::NOSYS),
    })
}

struct Arguments<'a>(&'a Call);

impl Arguments<'_> {
    fn descriptor(&self) -> Result<Named, Errno> {
        let descriptor = Some(self.0.integer(0)).filter(|descriptor| *descriptor >= 0).ok_or(Errno::BADF)?;
        self.0.find(descriptor, Path::new(""), true)
    }

    fn path(&self, flags: c_int) -> Result<Named, Errno> {
        self.find(libc::AT_FDCWD, 0, flags)
    }

    /// A folder's descriptor, and a path from there.
    fn below(&self, flags: c_int) -> Result<Named, Errno> {
        self.find(self.0.integer(0), 1, flags)
    }

    fn find(&self, start: c_int, index: usize, flags: c_int) -> Result<Named, Errno> {
        match self.0.read_text(self.0.word(index))? {
            path if path.is_empty() && flags & libc::AT_EMPTY_PATH == 0 => Err(Errno::NOENT),
            path => self.0.find(start, path.as_ref(), flags & libc::AT_SYMLINK_NOFOLLOW == 0),
        }
    }

    fn mode(&self, index: usize) -> Change {
        Change::Mode(Mode::from_raw_mode(self.0.integer(index) as u32 & 0o7777))
    }

    fn owner(&self, index: usize) -> Change {
        let id = |index| Some(self.0.integer(index)).filter(|id| *id != -1).map(|id| id as u32);
        Change::Owner(id(index).map(Uid::from_raw), id(index + 1).map(Gid::from_raw))
    }

    /// `nanoseconds` is the unit of the fractions, or 0 for the call that has none.
    fn times(&self, index: usize, nanoseconds: i64) -> Result<Change, Errno> {
        let time = |seconds: u64, fraction: u64| Timespec {
            tv_sec: seconds as i64,
            tv_nsec: (fraction as i64).saturating_mul(nanoseconds),
        };
        let [last_access, last_modification] = match (self.0.word(index), nanoseconds) {
            (0, _) => [Timespec { tv_sec: 0, tv_nsec: UTIME_NOW }; 2],
            (address, 0) => self.0.read_words(address)?.map(|seconds| time(seconds, 0)),
            (address, _) => self.0.read_words(address).map(|[a, b, c, d]| [time(a, b), time(c, d)])?,
        };
        Ok(Change::Times(Timestamps { last_access, last_modification }))
    }

    fn set(&self) -> Result<Change, Errno> {
        let length = Some(self.0.word(3)).filter(|length| *length <= MAX_VALUE_BYTES).ok_or(Errno::TOOBIG)?;
        let (name, value) = (self.0.read_text(self.0.word(1))?, self.0.read(self.0.word(2), length as usize)?);
        Ok(Change::Set(name, value, XattrFlags::from_bits_retain(self.0.integer(4) as u32)))
    }

    fn remove(&self) -> Result<Change, Errno> {
        self.0.read_text(self.0.word(1)).map(Change::Remove)
    }
}
