//! Writes the functions that an ordinary server runs to a file, in the order of their first use, for the linker.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod tracer;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn main() -> anyhow::Result<()> {
    use std::process::Command;

    use anyhow::bail;
    use bulkhead_tests::five::Five;
    use bulkhead_tests::wire::Wire;

    match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [file] => {
            let five = Five::set_up();
            // Fills the code cache, since the compiler is no part of an ordinary run.
            five.use_all(&mut Wire::start(&mut five.serve())?.0)?;
            let serve = five.serve();
            let mut traced = five.sandbox.program(std::env::current_exe()?);
            traced.arg(std::path::absolute(file)?).arg(serve.get_program()).args(serve.get_args());
            traced.envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))));
            five.use_all(&mut Wire::start(&mut traced)?.0).map(drop)
        }
        [file, program, arguments @ ..] => tracer::trace(Command::new(program).args(arguments), file.as_ref()),
        [] => bail!("usage: link-order FILE [PROGRAM [ARGUMENT]...]"),
    }
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn main() -> anyhow::Result<()> {
    anyhow::bail!("functions can be traced only on Linux on x86-64")
}
