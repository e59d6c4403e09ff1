//! Asks Linux by trying. A version number proves little, as distributions backport some features and not others.

use std::fs;

use super::Kernel;

const SCOPE_SOCKETS: u64 = 1;
const SCOPE_SIGNALS: u64 = 2;
const FIRST_ABI_WITH_SCOPES: u32 = 6;

pub fn probe() -> Kernel {
    let landlock = landlock_abi();
    // The tests act as on an older kernel.
    #[cfg(debug_assertions)]
    let landlock =
        std::env::var("BULKHEAD_LANDLOCK_ABI").ok().and_then(|cap| cap.parse().ok()).unwrap_or(landlock).min(landlock);
    let has = |scope| landlock >= FIRST_ABI_WITH_SCOPES && has_scope(scope);
    Kernel {
        landlock,
        scopes_signals: has(SCOPE_SIGNALS),
        scopes_sockets: has(SCOPE_SOCKETS),
        supervises: may_read_descendants() && can_listen(),
        has_seatbelt: false,
    }
}

fn landlock_abi() -> u32 {
    const ASK_FOR_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call reads no memory.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_FOR_VERSION) };
    version.try_into().unwrap_or(0)
}

fn has_scope(scope: u64) -> bool {
    let files_network_scopes = [0, 0, scope];
    let (attributes, size) = (files_network_scopes.as_ptr(), size_of_val(&files_network_scopes));
    // SAFETY: the call reads `size` bytes, and returns a new descriptor.
    unsafe { close_if_opened(libc::syscall(libc::SYS_landlock_create_ruleset, attributes, size, 0)) }
}

/// From 2 on, Yama asks for a privilege that a supervisor does not keep.
fn may_read_descendants() -> bool {
    fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").map_or(true, |scope| matches!(scope.trim(), "0" | "1"))
}

/// A process can have one listener only. The trial's filter ends with its thread.
fn can_listen() -> bool {
    let trial = || {
        let code = (libc::BPF_RET | libc::BPF_K) as u16;
        let mut allow = libc::sock_filter { code, jt: 0, jf: 0, k: libc::SECCOMP_RET_ALLOW };
        let program = libc::sock_fprog { len: 1, filter: &raw mut allow };
        let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
        rustix::thread::set_no_new_privs(true).is_ok()
            // SAFETY: the call reads the program, and returns a new descriptor.
            && unsafe { close_if_opened(libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program)) }
    };
    std::thread::spawn(trial).join().unwrap_or(false)
}

/// # Safety
/// `result` must be -1, or a descriptor that nothing else owns.
unsafe fn close_if_opened(result: libc::c_long) -> bool {
    // SAFETY: the caller vouches for it.
    result >= 0 && unsafe { libc::close(result as libc::c_int) } == 0
}
