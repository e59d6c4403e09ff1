//! A small disk that can really fill: a tmpfs in a mount namespace of its own.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use bulkhead_tests::{Client, Lifecycle, Run, Sandbox, binary, program};

/// The folder's earlier contents are still the working directory after the mount has hidden them.
const MOUNT: &str =
    r#"cd "$0" && mount -t tmpfs -o size=16m tmpfs "$0" && cp -a . "$0" && chmod 700 "$0" && echo ready && exec cat"#;

pub struct Disk<'a> {
    sandbox: &'a Sandbox,
    /// Keeps the namespace until its stdin is closed.
    keeper: Child,
    /// The mounted folder, as seen from outside the namespace.
    pub folder: PathBuf,
}

impl<'a> Disk<'a> {
    /// Moves a folder under the user's home to the disk.
    pub fn at(sandbox: &'a Sandbox, relative: &str) -> Self {
        let (folder, mut command) = (sandbox.folder(relative), sandbox.program(program("unshare")));
        command.args(["--map-root-user", "--mount", "sh", "-c", MOUNT]).arg(&folder);
        let mut keeper = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        if BufReader::new(keeper.stdout.take().unwrap()).lines().next().is_none() {
            let refusal = keeper.wait_with_output().unwrap().stderr;
            panic!("no tmpfs can be mounted here: {}", String::from_utf8_lossy(&refusal).trim());
        }
        Self { sandbox, folder: format!("/proc/{}/root{}", keeper.id(), folder.display()).into(), keeper }
    }

    /// Takes all the room there is, but for `spared` bytes.
    pub fn fill(&self, spared: u64) {
        let mut filler = File::create(self.folder.join("filler")).unwrap();
        assert_eq!(io::copy(&mut io::repeat(1), &mut filler).unwrap_err().kind(), ErrorKind::StorageFull);
        filler.set_len(filler.metadata().unwrap().len() - spared).unwrap();
    }

    pub fn make_room(&self) {
        fs::remove_file(self.folder.join("filler")).unwrap();
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    pub fn serve(&self) -> Client {
        Client::start(self.command(&["serve"]), Lifecycle::Discover)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.sandbox.program("nsenter");
        command.args(["--user", "--mount", "--preserve-credentials", "--target", &self.keeper.id().to_string()]);
        command.arg(binary()).args(arguments);
        command
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        _ = self.keeper.wait();
    }
}
