//! Commands that talk to a person, run on a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::{Run, Sandbox};

impl Run {
    /// Types each answer once its prompt has appeared. `stdout` holds all that the terminal showed.
    pub fn on_terminal(mut command: Command, dialogue: &[(&str, &str)]) -> Self {
        let controller = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&controller).and_then(|()| unlockpt(&controller)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let terminal = rustix::fs::open(ptsname(&controller, Vec::new()).unwrap(), flags, Mode::empty()).unwrap();
        command.stdin(Stdio::null()).stdout(terminal.try_clone().unwrap()).stderr(terminal);
        // SAFETY: both are plain system calls, which are safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdout())?)
            });
        }
        let mut child = command.spawn().unwrap();
        drop(command);

        let (mut controller, mut dialogue) = (File::from(controller), dialogue.iter().peekable());
        let (mut shown, mut answered_at, mut buffer) = (Vec::new(), 0, [0; 4096]);
        while let Ok(length @ 1..) = controller.read(&mut buffer) {
            shown.extend_from_slice(&buffer[..length]);
            let unanswered = String::from_utf8_lossy(&shown[answered_at..]);
            if let Some((_, answer)) = dialogue.next_if(|(prompt, _)| unanswered.contains(prompt)) {
                answered_at = shown.len();
                controller.write_all(format!("{answer}\n").as_bytes()).unwrap();
            }
        }
        let stdout = String::from_utf8_lossy(&shown).replace("\r\n", "\n");
        Self { code: child.wait().unwrap().code(), stdout, stderr: String::new() }
    }
}

impl Sandbox {
    pub const APPROVAL_PROMPT: &str = "Type `approve`";

    #[track_caller]
    pub fn init_approver(&self) {
        self.run(["approver", "init", "--no-passphrase"]).ok();
    }

    /// Approves a pending call as a person would, and returns what they saw.
    #[track_caller]
    pub fn approve(&self, reference: &str) -> String {
        self.approve_with(reference, &[])
    }

    #[track_caller]
    pub fn approve_with(&self, reference: &str, flags: &[&str]) -> String {
        let command = self.command(["approve", reference].iter().chain(flags));
        Run::on_terminal(command, &[(Self::APPROVAL_PROMPT, "approve")]).ok()
    }
}
