use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use uzers::os::unix::UserExt;

use super::STAND_IN;
use crate::terminal::shell_word;

const IS_MAC: bool = cfg!(target_os = "macos");
const MAC_ADMINS: u32 = 80;
const STICKY: u32 = 0o1000;
const SENDING_PATIENCE: Duration = Duration::from_secs(1);

pub struct SystemLog(UnixDatagram);

impl SystemLog {
    pub fn open() -> io::Result<Self> {
        let usual = || if IS_MAC { "/var/run/syslog" } else { "/dev/log" }.into();
        let (place, socket) =
            (STAND_IN.as_ref().map_or_else(usual, |folder| folder.join("log")), UnixDatagram::unbound()?);
        socket.connect(&place).map_err(|error| io::Error::other(format!("{}: {error}", place.display())))?;
        socket.set_write_timeout(Some(SENDING_PATIENCE))?;
        Ok(Self(socket))
    }

    pub fn send(&self, line: &str) -> io::Result<()> {
        let priority = libc::LOG_USER | libc::LOG_NOTICE;
        self.0.send(format!("<{priority}>bulkhead[{}]: {line}", std::process::id()).as_bytes()).map(drop)
    }
}

pub fn config_folder() -> PathBuf {
    if IS_MAC { "/Library/Application Support/Bulkhead" } else { "/etc/bulkhead" }.into()
}

pub fn check_administrators_own(path: &Path) -> Result<()> {
    let (entry, name) = (path.metadata()?, shell_word(&path.to_string_lossy()));
    ensure!(entry.uid() == 0, "{name} does not belong to root; an administrator must run: chown root {name}");
    let others = if IS_MAC && entry.gid() == MAC_ADMINS { 0o002 } else { 0o022 };
    ensure!(
        entry.mode() & others == 0 || (entry.is_dir() && entry.mode() & STICKY != 0),
        "{name} can be changed by other users; an administrator must run: chmod go-w {name}"
    );
    Ok(())
}

pub fn account_folder() -> Option<PathBuf> {
    uzers::get_user_by_uid(uzers::get_effective_uid()).map(|user| user.home_dir().into())
}
