//! Changes to files and processes that Landlock does not check.

use std::fs::{File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::{AtFlags, CWD, IFlags, Timespec, Timestamps, XattrFlags};
use rustix::process::{self, Pid, Resource, Signal};

const LONG_AGO: Timespec = Timespec { tv_sec: 86_400, tv_nsec: 0 };

pub fn act(words: &[&str]) -> Option<io::Result<()>> {
    let times = Timestamps { last_access: LONG_AGO, last_modification: LONG_AGO };
    Some(match *words {
        ["chmod-open", path] => File::open(path).and_then(|file| file.set_permissions(Permissions::from_mode(0o751))),
        ["chmod-by-proc", path] => File::open(path).and_then(|file| {
            std::fs::set_permissions(format!("/proc/self/fd/{}", file.as_raw_fd()), Permissions::from_mode(0o715))
        }),
        ["chown", path] => chown(path, None, Some(process::getgid().as_raw())),
        ["give-away", path] => chown(path, Some(process::getuid().as_raw() + 1), None),
        ["touch", path] => rustix::fs::utimensat(CWD, path, &times, AtFlags::empty()).map_err(Into::into),
        ["touch-link", path] => rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW).map_err(Into::into),
        ["label", path] => rustix::fs::setxattr(path, "user.label", b"ours", XattrFlags::empty()).map_err(Into::into),
        ["flag", path] => File::open(path).and_then(|file| Ok(rustix::fs::ioctl_setflags(file, IFlags::NODUMP)?)),
        [deed @ ("signal" | "signal-group" | "interrupt" | "renice" | "limit" | "own"), target] => aim_at(deed, target),
        ["under-a-listener", program, ref arguments @ ..] => Err(under_a_listener(program, arguments)),
        _ => return None,
    })
}

/// `target` is a process id, or a file that holds one.
fn aim_at(deed: &str, target: &str) -> io::Result<()> {
    let id = target.parse().or_else(|_| std::fs::read_to_string(target).map(|id| id.parse().unwrap()))?;
    let pid = Pid::from_raw(id).unwrap();
    match deed {
        "signal" => process::kill_process(pid, Signal::CONT)?,
        "signal-group" => process::kill_process_group(pid, Signal::CONT)?,
        // SAFETY: it takes numbers.
        "interrupt" if unsafe { libc::syscall(libc::SYS_tgkill, id, id, libc::SIGURG) } == 0 => {}
        "interrupt" => return Err(io::Error::last_os_error()),
        "renice" => process::setpriority_process(Some(pid), 19)?,
        "limit" => _ = process::prlimit(Some(pid), Resource::Core, process::getrlimit(Resource::Core))?,
        // Its owner is signalled when a pipe becomes readable.
        _ => {
            let (reader, mut writer) = io::pipe()?;
            for (command, value) in [(libc::F_SETOWN, id), (libc::F_SETFL, libc::O_ASYNC)] {
                // SAFETY: these commands take a number.
                unsafe { libc::fcntl(reader.as_raw_fd(), command, value) };
            }
            io::Write::write_all(&mut writer, b"ready")?;
        }
    }
    Ok(())
}

/// As WSL2 starts every program. The listener stays open in it.
fn under_a_listener(program: &str, arguments: &[&str]) -> io::Error {
    let mut allow = libc::sock_filter { code: libc::BPF_RET as u16, jt: 0, jf: 0, k: libc::SECCOMP_RET_ALLOW };
    let filter = libc::sock_fprog { len: 1, filter: &raw mut allow };
    rustix::thread::set_no_new_privs(true).unwrap();
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: the call only reads the filter.
    let listener = unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const filter) };
    // SAFETY: this command takes a number.
    assert_eq!(unsafe { libc::fcntl(listener as i32, libc::F_SETFD, 0) }, 0);
    Command::new(program).args(arguments).exec()
}
