//! System calls that would lead around Landlock, or that an older Landlock does not check.

use std::collections::BTreeMap;

use anyhow::Result;
use bulkhead_sys::kernel::{Gap, Kernel};
use libc::{c_int, c_long};
use seccompiler::SeccompCmpOp::{self, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule, sock_filter,
};

use crate::plan::Reach;

/// The first Landlock that checks truncation.
const TRUNCATE_ABI: u32 = 3;
/// The rest of a socket's type are flags.
const SOCKET_TYPE: SeccompCmpOp = MaskedEq(0xf);

// Newer than libc's tables. New calls have the same number on every architecture.
const SYS_FCHMODAT2: c_long = 452;
const SYS_SETXATTRAT: c_long = 463;
const SYS_REMOVEXATTRAT: c_long = 466;
const SYS_FILE_SETATTR: c_long = 469;

/// A call matches if it meets all the conditions of any one rule, or if it has no rules.
#[derive(Default)]
struct Calls(BTreeMap<c_long, Vec<SeccompRule>>);

pub fn filters(kernel: Kernel, reach: &Reach) -> Result<Vec<BpfProgram>> {
    let mut filters = vec![denied(kernel, reach)?.failing_with(libc::EACCES)?, absent(kernel)?];
    if reach.write.is_empty() && !reach.executes_scratch {
        filters.push(metadata_changes().failing_with(0)?);
    }
    Ok(filters)
}

fn denied(kernel: Kernel, reach: &Reach) -> Result<Calls> {
    let mut calls = Calls::default();
    let has_tcp = !reach.tcp_ports.is_empty();
    let has_unix = !reach.sockets.is_empty() || !kernel.has(Gap::Sockets);
    let families = [(libc::AF_UNIX, has_unix), (libc::AF_INET, has_tcp), (libc::AF_INET6, has_tcp)];
    let other_family: Vec<_> =
        families.iter().filter(|(_, allowed)| *allowed).map(|(family, _)| (0, Ne, *family)).collect();
    calls.add(libc::SYS_socket, &other_family)?;
    calls.add(libc::SYS_socketpair, &[(0, Ne, libc::AF_UNIX)])?;
    if !has_unix {
        // One of a datagram pair can send to any path. The kernel takes a raw one for the same.
        calls.add(libc::SYS_socketpair, &[(1, SOCKET_TYPE, libc::SOCK_DGRAM)])?;
        calls.add(libc::SYS_socketpair, &[(1, SOCKET_TYPE, libc::SOCK_RAW)])?;
    }
    if has_tcp {
        // Landlock knows TCP and UDP only, so no other protocol may pass for them.
        let datagrams = reach.looks_up_names().then_some((libc::SOCK_DGRAM, libc::IPPROTO_UDP));
        let allowed: BTreeMap<_, _> = datagrams.into_iter().chain([(libc::SOCK_STREAM, libc::IPPROTO_TCP)]).collect();
        for kind in 0..=0xf {
            let mut rule = vec![(0, Ne, libc::AF_UNIX), (1, SOCKET_TYPE, kind)];
            rule.extend(allowed.get(&kind).into_iter().flat_map(|protocol| [(2, Ne, 0), (2, Ne, *protocol)]));
            calls.add(libc::SYS_socket, &rule)?;
        }
        // These bind or connect without the call that Landlock checks.
        calls.add(libc::SYS_listen, &[])?;
        for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
            calls.add(call, &[(flags, MaskedEq(libc::MSG_FASTOPEN as u64), libc::MSG_FASTOPEN)])?;
        }
    }
    // Lowering the supervisor's limits would end it.
    calls.add(libc::SYS_prlimit64, &[(0, Ne, 0)])?;
    if (1..TRUNCATE_ABI).contains(&kernel.landlock) {
        calls.add(libc::SYS_truncate, &[])?;
        let mode = MaskedEq((libc::O_ACCMODE | libc::O_TRUNC) as u64);
        for unwritable in [libc::O_RDONLY, libc::O_ACCMODE] {
            calls.add(libc::SYS_openat, &[(2, mode.clone(), unwritable | libc::O_TRUNC)])?;
            #[cfg(target_arch = "x86_64")]
            calls.add(libc::SYS_open, &[(1, mode.clone(), unwritable | libc::O_TRUNC)])?;
        }
    }
    Ok(calls)
}

/// Calls that reach the user's other processes and keys, or whose arguments a filter cannot see.
/// Programs expect that a kernel may lack them.
fn absent(kernel: Kernel) -> Result<BpfProgram> {
    let io_uring = [libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register];
    let keys = [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    let memory = [libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl];
    let queues = [libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl];
    let semaphores = [libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_semctl];
    let tracing = [libc::SYS_bpf, libc::SYS_perf_event_open];
    let mut calls = [&io_uring[..], &keys, &memory, &queues, &semaphores, &tracing].concat();
    calls.extend((1..TRUNCATE_ABI).contains(&kernel.landlock).then_some(libc::SYS_openat2));

    // On x86-64 every call has a second number, for the x32 ABI, which no rule above would match.
    const X32_BIT: u32 = 0x4000_0000;
    let instruction = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut program = vec![
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, X32_BIT, 1),
        instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
    ];
    program.extend(Calls::all(&calls).failing_with(libc::ENOSYS)?);
    Ok(program)
}

/// Landlock does not check these. For a child that writes nothing they do nothing and succeed, as
/// programs make them on their temporary files too.
fn metadata_changes() -> Calls {
    let modes = [libc::SYS_fchmod, libc::SYS_fchmodat, SYS_FCHMODAT2, libc::SYS_fchown, libc::SYS_fchownat];
    let setting = [libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr, SYS_SETXATTRAT];
    let removing = [libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr, SYS_REMOVEXATTRAT];
    #[cfg(target_arch = "x86_64")]
    let old =
        [libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown, libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat];
    #[cfg(not(target_arch = "x86_64"))]
    let old = [];
    Calls::all(&[&modes[..], &setting, &removing, &old, &[libc::SYS_utimensat, SYS_FILE_SETATTR]].concat())
}

impl Calls {
    fn all(calls: &[c_long]) -> Self {
        Self(calls.iter().map(|call| (*call, Vec::new())).collect())
    }

    /// Each condition is an argument's index, a comparison and a value. Without any, the call always matches.
    fn add(&mut self, call: c_long, conditions: &[(u8, SeccompCmpOp, c_int)]) -> Result<()> {
        let rules = self.0.entry(call).or_default();
        if !conditions.is_empty() {
            let conditions = conditions.iter().map(|(index, comparison, value)| {
                SeccompCondition::new(*index, SeccompCmpArgLen::Dword, comparison.clone(), *value as u64)
            });
            rules.push(SeccompRule::new(conditions.collect::<Result<_, _>>()?)?);
        }
        Ok(())
    }

    fn failing_with(self, errno: c_int) -> Result<BpfProgram> {
        let architecture = std::env::consts::ARCH.try_into()?;
        Ok(SeccompFilter::new(self.0, SeccompAction::Allow, SeccompAction::Errno(errno as u32), architecture)?
            .try_into()?)
    }
}
