//! Turns rules on system calls into one seccomp program.

use std::collections::BTreeMap;
use std::mem::offset_of;

use libc::{c_int, c_long, seccomp_data, sock_filter};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
#[cfg(target_arch = "riscv64")]
const ARCHITECTURE: u32 = 0xc000_00f3;
/// On x86-64 every call has a second number, which no rule would match.
const X32_BIT: u32 = 0x4000_0000;

const LOAD: u32 = libc::BPF_LD | libc::BPF_W | libc::BPF_ABS;
const AND: u32 = libc::BPF_ALU | libc::BPF_AND | libc::BPF_K;
const IF_EQUAL: u32 = libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K;
const IF_AT_LEAST: u32 = libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K;
const RETURN: u32 = libc::BPF_RET | libc::BPF_K;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Allow,
    /// The supervisor decides.
    Ask,
    Fail(c_int),
    /// It does nothing, and succeeds.
    Skip,
}

/// A test of the lower half of the argument with this index.
#[derive(Clone, Copy)]
pub enum Test {
    Is(usize, c_int),
    IsNot(usize, c_int),
    /// A mask, and what is left under it.
    Has(usize, c_int, c_int),
}

/// The first rule whose tests all hold decides. A call without one is allowed.
#[derive(Default)]
pub struct Rules(BTreeMap<c_long, Vec<(Vec<Test>, Verdict)>>);

impl Rules {
    pub fn add(&mut self, call: c_long, tests: &[Test], verdict: Verdict) {
        self.0.entry(call).or_default().push((tests.into(), verdict));
    }

    pub fn always(&mut self, calls: &[c_long], verdict: Verdict) {
        calls.iter().for_each(|call| self.add(*call, &[], verdict));
    }

    pub fn program(&self) -> Vec<sock_filter> {
        let mut program = vec![
            instruction(LOAD, offset_of!(seccomp_data, arch) as u32, 0, 0),
            instruction(IF_EQUAL, ARCHITECTURE, 1, 0),
            instruction(RETURN, libc::SECCOMP_RET_KILL_PROCESS, 0, 0),
            instruction(LOAD, offset_of!(seccomp_data, nr) as u32, 0, 0),
            instruction(IF_AT_LEAST, X32_BIT, 0, 1),
            Verdict::Fail(libc::ENOSYS).instruction(),
        ];
        for (call, rules) in &self.0 {
            let mut block: Vec<_> = rules.iter().flat_map(|(tests, verdict)| rule(tests, *verdict)).collect();
            block.extend(rules.iter().all(|(tests, _)| !tests.is_empty()).then(|| Verdict::Allow.instruction()));
            program.push(instruction(IF_EQUAL, *call as u32, 0, block.len()));
            program.extend(block);
        }
        program.push(Verdict::Allow.instruction());
        program
    }
}

/// It is built from its end, as a test that fails jumps over the rest.
fn rule(tests: &[Test], verdict: Verdict) -> Vec<sock_filter> {
    tests.iter().rev().fold(vec![verdict.instruction()], |rest, test| {
        let load = |index| instruction(LOAD, (offset_of!(seccomp_data, args) + index * size_of::<u64>()) as u32, 0, 0);
        let equal = |value| instruction(IF_EQUAL, value as u32, 0, rest.len());
        let start = match *test {
            Test::Is(index, value) => vec![load(index), equal(value)],
            Test::IsNot(index, value) => vec![load(index), instruction(IF_EQUAL, value as u32, rest.len(), 0)],
            Test::Has(index, mask, value) => vec![load(index), instruction(AND, mask as u32, 0, 0), equal(value)],
        };
        [start, rest].concat()
    })
}

impl Verdict {
    fn instruction(self) -> sock_filter {
        let action = match self {
            Self::Allow => libc::SECCOMP_RET_ALLOW,
            Self::Ask => libc::SECCOMP_RET_USER_NOTIF,
            Self::Fail(errno) => libc::SECCOMP_RET_ERRNO | errno as u32,
            Self::Skip => libc::SECCOMP_RET_ERRNO,
        };
        instruction(RETURN, action, 0, 0)
    }
}

fn instruction(code: u32, k: u32, skip_if_true: usize, skip_if_false: usize) -> sock_filter {
    let jump = |length: usize| length.try_into().expect("the rules of one call are few");
    sock_filter { code: code as u16, jt: jump(skip_if_true), jf: jump(skip_if_false), k }
}
