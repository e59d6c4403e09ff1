//! Starts one step's program, confined.

use std::fs::{self, File, Permissions};
use std::io::{self, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_sys::destination::{Destination, Host};
use rustix::process::Pid;
use tokio::net::unix::pipe::Receiver;

use crate::escort::Provisions;
use crate::hold::Hold;
use crate::network::Network;
use crate::plan::{Input, Part, Plan, Step, Text};
use crate::seatbelt;

pub struct Child {
    /// Also that of its process group.
    pub pid: Pid,
    /// A file without a name, as some programs exit before a pipe has taken all that they wrote.
    pub stdout: File,
    pub stderr: Receiver,
    pub network: Arc<Network>,
    pub hold: Box<dyn Hold>,
}

pub fn make_scratch(step: &Step) -> io::Result<PathBuf> {
    let scratch =
        tempfile::Builder::new().prefix("bulkhead-run-").permissions(Permissions::from_mode(0o700)).tempdir()?;
    for folder in ["home", "tmp"] {
        fs::create_dir(scratch.path().join(folder))?;
    }
    for (link, target) in &step.links {
        let link = scratch.path().join(link);
        fs::create_dir_all(link.with_file_name(""))?;
        symlink(scratch.path().join(target), link)?;
    }
    step.files.iter().try_for_each(|(name, text)| fs::write(scratch.path().join(name), text))?;
    scratch.keep().canonicalize()
}

pub fn start(plan: &Plan, step: &Step, scratch: &Path, provisions: &Provisions, piped: Option<File>) -> Result<Child> {
    let filled = |text: &Text| -> String {
        let parts = text.0.iter().map(|part| match part {
            Part::Known(known) => known.clone(),
            Part::Scratch => scratch.to_string_lossy().into(),
            Part::Provided(name) => provisions.texts.get(name).cloned().unwrap_or_default(),
        });
        parts.collect()
    };
    let mut reach = step.reach.clone();
    let service =
        |address: &std::net::SocketAddr| Destination { host: Host::Address(address.ip()), port: address.port() };
    reach.destinations.extend(provisions.addresses.iter().map(service));
    let network = Arc::new(Network::new(reach.destinations.clone()));
    let confine = seatbelt::confine;
    #[cfg(target_os = "linux")]
    let confine = if plan.kernel.has_seatbelt { confine } else { crate::linux::confine };
    let (mut command, mut hold) =
        confine(&step.program, plan, &reach, scratch, network.clone()).context("cannot confine the program")?;

    command.args(step.arguments.iter().map(filled)).current_dir(step.directory.as_deref().unwrap_or(scratch));
    command.envs(step.environment.iter().map(|(name, value)| (name, filled(value))));
    command.envs(provisions.variables.iter().map(|(name, value)| (name, value)));
    let stdout = tempfile::tempfile_in(scratch)?;
    let (stderr, stderr_end) = io::pipe()?;
    // Node drops what does not fit into a pipe when it exits.
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(&stderr, 1 << 20);
    let stderr = Receiver::from_owned_fd(OwnedFd::from(stderr))?;
    command.stdin(input(step, scratch, piped)?).stdout(stdout.try_clone()?).stderr(stderr_end);

    let pid = Pid::from_child(&command.spawn().with_context(|| format!("cannot start {}", step.program.display()))?);
    hold.take(pid);
    Ok(Child { pid, stdout, stderr, network, hold })
}

/// A file in the scratch folder, so that the child can also open it as /dev/stdin.
fn input(step: &Step, scratch: &Path, piped: Option<File>) -> Result<File> {
    if matches!(&step.input, Input::Base64(encoded) if encoded.is_empty()) {
        return Ok(File::open("/dev/null")?);
    }
    let mut input = tempfile::tempfile_in(scratch)?;
    match (&step.input, piped) {
        (Input::Base64(encoded), _) => input.write_all(&BASE64_STANDARD.decode(encoded)?)?,
        (Input::Piped, Some(mut piped)) => {
            piped.rewind()?;
            io::copy(&mut piped, &mut input)?;
        }
        (Input::Piped, None) => {}
    }
    input.rewind()?;
    Ok(input)
}
