//! Which system calls the supervisor decides, and which no child gets.

use std::os::fd::RawFd;

use bulkhead_sys::kernel::{Gap, Kernel};
use libc::{c_int, c_long, sock_filter};

use super::attributes;
use super::filter::Test::{Has, Is, IsNot};
use super::filter::{Rules, Verdict};
use super::processes::{IOPRIO_WHO_PROCESS, SCHEDULING, SIGNALLING};
use crate::plan::Reach;

const DENY: Verdict = Verdict::Fail(libc::EACCES);
/// Programs expect that a kernel may lack a call, and do without.
const ABSENT: Verdict = Verdict::Fail(libc::ENOSYS);
/// The first Landlock that checks truncation.
const TRUNCATE_ABI: u32 = 3;
/// The rest of a socket's type are flags.
pub const SOCKET_TYPE: c_int = 0xf;

// Newer than libc's tables. New calls have the same number on every architecture.
const SYS_SETXATTRAT: c_long = 463;
const SYS_REMOVEXATTRAT: c_long = 466;
const SYS_OPEN_TREE_ATTR: c_long = 467;
const SYS_FILE_SETATTR: c_long = 469;

/// The requests that set a file's flags, project, generation, verity and encryption, which need only a descriptor
/// that reads.
const FILE_REQUESTS: [u32; 9] = [
    0x4008_6602,
    0x4004_6602,
    0x401c_5820,
    0x4008_7602,
    0x4004_7602,
    0x4008_6604,
    0x4004_6604,
    0x4080_6685,
    0x800c_6613,
];
/// FIOSETOWN and SIOCSPGRP.
const OWNER_REQUESTS: [c_int; 2] = [0x8901, 0x8902];
const F_SETOWN_EX: c_int = 15;
/// Stands for the child's process id until it has one.
const OWN_ID: c_int = -0x5e1f;

/// `handover` is the child's line to the supervisor, if that takes its calls.
pub fn program(kernel: Kernel, reach: &Reach, handover: Option<RawFd>) -> Vec<sock_filter> {
    let mut rules = Rules::default();
    close_ways_around(&mut rules, kernel);
    match handover {
        Some(handover) => supervised(&mut rules, kernel, handover),
        None => unsupervised(&mut rules, kernel, reach),
    }
    // Any call that is left names another process.
    let others = if handover.is_some() { Verdict::Ask } else { Verdict::Fail(libc::EPERM) };
    SCHEDULING.iter().for_each(|call| rules.add(*call, &[IsNot(0, 0)], others));
    for (call, process) in [(libc::SYS_setpriority, 0), (libc::SYS_ioprio_set, IOPRIO_WHO_PROCESS)] {
        rules.add(call, &[Is(0, process), Is(1, 0)], Verdict::Allow);
        rules.add(call, &[], others);
    }
    rules.program()
}

/// For the child, between fork and exec.
pub fn fill_in_own_id(program: &mut [sock_filter]) {
    for test in program.iter_mut().filter(|instruction| instruction.k == OWN_ID as u32) {
        test.k = std::process::id();
    }
}

fn close_ways_around(rules: &mut Rules, kernel: Kernel) {
    // These reach the user's other processes and keys, or have arguments that a filter cannot see.
    rules.always(&[libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register], ABSENT);
    rules.always(&[libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key], ABSENT);
    rules.always(&[libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl], ABSENT);
    rules.always(&[libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl], ABSENT);
    rules.always(&[libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_semctl], ABSENT);
    rules.always(&[libc::SYS_bpf, libc::SYS_perf_event_open], ABSENT);
    rules.always(&[SYS_SETXATTRAT, SYS_REMOVEXATTRAT, SYS_FILE_SETATTR], ABSENT);
    // A detached mount would give a file a path that it does not have.
    rules.always(&[libc::SYS_open_tree, SYS_OPEN_TREE_ATTR, libc::SYS_fsopen, libc::SYS_fspick], ABSENT);
    // It would fill the disk without a write that counts.
    rules.add(libc::SYS_fallocate, &[], Verdict::Fail(libc::EOPNOTSUPP));
    for request in FILE_REQUESTS {
        rules.add(libc::SYS_ioctl, &[Is(1, request as c_int)], Verdict::Fail(libc::EOPNOTSUPP));
    }

    // These connect without `connect`, or send a connection's packets to another host first.
    for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
        rules.add(call, &[Has(flags, libc::MSG_FASTOPEN, libc::MSG_FASTOPEN)], DENY);
    }
    for option in [libc::IPV6_RTHDR, libc::IPV6_2292PKTOPTIONS] {
        rules.add(libc::SYS_setsockopt, &[Is(1, libc::SOL_IPV6), Is(2, option)], DENY);
    }
    rules.add(libc::SYS_socketpair, &[IsNot(0, libc::AF_UNIX)], DENY);
    if !kernel.checks_unix_sockets() {
        // One of a datagram pair can send to any path. The kernel takes a raw one for the same.
        rules.add(libc::SYS_socketpair, &[Has(1, SOCKET_TYPE, libc::SOCK_DGRAM)], DENY);
        rules.add(libc::SYS_socketpair, &[Has(1, SOCKET_TYPE, libc::SOCK_RAW)], DENY);
    }

    if !kernel.scopes_signals {
        // The owner of a descriptor gets signals from it.
        rules.add(libc::SYS_fcntl, &[Is(1, libc::F_SETOWN)], DENY);
        rules.add(libc::SYS_fcntl, &[Is(1, F_SETOWN_EX)], DENY);
        OWNER_REQUESTS.iter().for_each(|request| rules.add(libc::SYS_ioctl, &[Is(1, *request)], DENY));
        rules.add(libc::SYS_pidfd_send_signal, &[], ABSENT);
    }
    if (1..TRUNCATE_ABI).contains(&kernel.landlock) {
        rules.add(libc::SYS_truncate, &[], DENY);
        rules.add(libc::SYS_openat2, &[], ABSENT);
        for unwritable in [libc::O_RDONLY, libc::O_ACCMODE] {
            let truncates = |flags| [Has(flags, libc::O_ACCMODE | libc::O_TRUNC, unwritable | libc::O_TRUNC)];
            rules.add(libc::SYS_openat, &truncates(2), DENY);
            #[cfg(target_arch = "x86_64")]
            rules.add(libc::SYS_open, &truncates(1), DENY);
        }
    }
}

fn supervised(rules: &mut Rules, kernel: Kernel, handover: RawFd) {
    rules.always(&[libc::SYS_socket, libc::SYS_connect, libc::SYS_bind, libc::SYS_listen], Verdict::Ask);
    rules.always(attributes::CALLS, Verdict::Ask);
    rules.always(&[libc::SYS_setsid, libc::SYS_setpgid], Verdict::Ask);
    if !kernel.scopes_signals {
        // So Go interrupts its own threads, many times a second.
        rules.add(libc::SYS_tgkill, &[Is(0, OWN_ID), Is(2, libc::SIGURG)], Verdict::Allow);
        rules.always(&SIGNALLING, Verdict::Ask);
    }
    // That would close its memory to the supervisor, and it cannot dump core anyway.
    rules.add(libc::SYS_prctl, &[Is(0, libc::PR_SET_DUMPABLE)], Verdict::Skip);

    // These only make the line to the resolver look like UDP. A call that slips past them gains nothing.
    rules.add(libc::SYS_sendmsg, &[IsNot(0, handover)], Verdict::Ask);
    rules.add(libc::SYS_sendto, &[IsNot(4, 0)], Verdict::Ask);
    rules.add(libc::SYS_recvfrom, &[IsNot(4, 0)], Verdict::Ask);
    rules.always(&[libc::SYS_sendmmsg, libc::SYS_recvmsg, libc::SYS_getsockname], Verdict::Ask);
    rules.add(libc::SYS_setsockopt, &[Is(1, libc::SOL_IP), Is(2, libc::IP_RECVERR)], Verdict::Skip);
    for option in [libc::IPV6_RECVERR, libc::IPV6_V6ONLY] {
        rules.add(libc::SYS_setsockopt, &[Is(1, libc::SOL_IPV6), Is(2, option)], Verdict::Skip);
    }
}

/// A child gets only the kinds of call whose risk the admin has accepted.
fn unsupervised(rules: &mut Rules, kernel: Kernel, reach: &Reach) {
    let is_open = |gap| reach.gaps.contains(&gap);
    if is_open(Gap::Sockets) || kernel.checks_unix_sockets() {
        rules.add(libc::SYS_socket, &[Is(0, libc::AF_UNIX)], Verdict::Allow);
    }
    // Landlock knows TCP and UDP only, so no other protocol may pass for them.
    let tcp = is_open(Gap::Tcp).then_some((libc::SOCK_STREAM, libc::IPPROTO_TCP));
    let udp = is_open(Gap::Udp).then_some((libc::SOCK_DGRAM, libc::IPPROTO_UDP));
    for (kind, protocol) in tcp.into_iter().chain(udp) {
        for (family, protocol) in
            [libc::AF_INET, libc::AF_INET6].into_iter().flat_map(|one| [(one, 0), (one, protocol)])
        {
            rules.add(libc::SYS_socket, &[Is(0, family), Has(1, SOCKET_TYPE, kind), Is(2, protocol)], Verdict::Allow);
        }
    }
    rules.add(libc::SYS_socket, &[], DENY);
    if tcp.is_some() {
        // It binds without the call that Landlock checks.
        rules.add(libc::SYS_listen, &[], DENY);
    }
    if kernel.has(Gap::Attributes) && !is_open(Gap::Attributes) {
        // Programs make these on their temporary files too, so they must not fail.
        rules.always(attributes::CALLS, Verdict::Skip);
    }
}
