//! Puts a breakpoint on every function of a program, and takes each away when it is reached.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use libc::{PTRACE_O_EXITKILL, PTRACE_O_TRACECLONE, PTRACE_O_TRACEEXEC, PTRACE_O_TRACEFORK, PTRACE_O_TRACEVFORK};
use libc::{c_int, c_uint, pid_t};

const BREAKPOINT: u8 = 0xcc;
const INSTRUCTION_POINTER: usize = libc::RIP as usize * size_of::<u64>();

/// Runs `command`, and writes each function's name to `file` as soon as it is first called.
pub fn trace(command: &mut Command, file: &Path) -> Result<()> {
    let functions = functions(command.get_program().as_ref())?;
    // SAFETY: this is one system call, which is safe between fork and exec.
    let server = unsafe { command.pre_exec(|| ptrace(libc::PTRACE_TRACEME, 0, 0, 0)) }.spawn()?.id() as pid_t;
    next_stop().context("the program did not start")?;
    // A child has the same breakpoints until it becomes another program.
    let children = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;
    ptrace(libc::PTRACE_SETOPTIONS, server, 0, (children | PTRACE_O_EXITKILL) as usize)?;

    let maps = fs::read_to_string(format!("/proc/{server}/maps"))?;
    let base = u64::from_str_radix(maps.split('-').next().unwrap_or_default(), 16)?;
    let (code, mut breakpoints) = (memory(server)?, HashMap::new());
    for (offset, name) in functions {
        let mut original = [0];
        code.read_exact_at(&mut original, base + offset)?;
        code.write_all_at(&[BREAKPOINT], base + offset)?;
        breakpoints.insert(base + offset, (name, original));
    }

    let (mut file, mut reached) = (File::create(file)?, HashSet::new());
    ptrace(libc::PTRACE_CONT, server, 0, 0)?;
    while let Some((thread, status)) = next_stop() {
        let (request, signal) = match (libc::WSTOPSIG(status), status >> 16) {
            (libc::SIGTRAP, 0) => {
                let address = instruction_pointer(thread) - 1;
                let (name, original) = breakpoints.get(&address).context("a trap that is not ours")?;
                memory(thread)?.write_all_at(original, address)?;
                ptrace(libc::PTRACE_POKEUSER, thread, INSTRUCTION_POINTER, address as usize)?;
                if reached.insert(address) {
                    writeln!(file, "{name}")?;
                }
                (libc::PTRACE_CONT, 0)
            }
            (_, libc::PTRACE_EVENT_EXEC) => (libc::PTRACE_DETACH, 0),
            (libc::SIGTRAP | libc::SIGSTOP, _) => (libc::PTRACE_CONT, 0),
            (signal, _) => (libc::PTRACE_CONT, signal),
        };
        ptrace(request, thread, 0, signal as usize)?;
    }
    Ok(())
}

/// The Rust functions by their offsets. Others can be assembly, with data among the instructions.
fn functions(program: &Path) -> Result<HashMap<u64, String>> {
    let listed = Command::new("nm").arg(program).output().context("cannot run nm; install binutils")?;
    let function = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [offset, "t" | "T", name] if name.starts_with("_ZN") || name.starts_with("_R") => {
            Some((u64::from_str_radix(offset, 16).ok()?, name.into()))
        }
        _ => None,
    };
    let functions: HashMap<_, _> = String::from_utf8(listed.stdout)?.lines().filter_map(function).collect();
    ensure!(!functions.is_empty(), "{} has no symbols; build it without `strip`", program.display());
    Ok(functions)
}

fn memory(thread: pid_t) -> io::Result<File> {
    File::options().read(true).write(true).open(format!("/proc/{thread}/mem"))
}

/// The next thread that stops, and its status, while any is left.
fn next_stop() -> Option<(pid_t, c_int)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    while let thread @ 1.. = unsafe { libc::waitpid(-1, &mut status, libc::__WALL) } {
        if libc::WIFSTOPPED(status) {
            return Some((thread, status));
        }
    }
    None
}

fn instruction_pointer(thread: pid_t) -> u64 {
    // SAFETY: this request returns its value, and touches none of our memory.
    unsafe { libc::ptrace(libc::PTRACE_PEEKUSER, thread, INSTRUCTION_POINTER, 0) as u64 }
}

fn ptrace(request: c_uint, thread: pid_t, address: usize, data: usize) -> io::Result<()> {
    // SAFETY: no request made here takes a pointer into our memory.
    match unsafe { libc::ptrace(request as _, thread, address, data) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
