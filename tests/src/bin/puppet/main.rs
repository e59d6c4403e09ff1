//! A child for the tests of programs. Each argument is one action, as words apart by `|`, and
//! each prints one line: `ok`, with what it found, or `error` and the error's kind.

#[cfg(target_os = "linux")]
mod actions;

fn main() {
    #[cfg(target_os = "linux")]
    actions::run();
    #[cfg(not(target_os = "linux"))]
    panic!("its actions are Linux's system calls");
}
