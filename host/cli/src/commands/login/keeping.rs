//! Decides whether a login can go in the system's keychain.

use std::env;
use std::process::{Command, Stdio};

use bulkhead_engine::login::keychain;

/// The hidden command that succeeds if it can read a login's key.
pub const PROBE: &str = "probe-keychain";
/// About all that a client passes on to a server that it starts.
const PASSED_ON: [&str; 8] = ["APPDATA", "HOME", "LOGNAME", "PATH", "SYSTEMROOT", "USER", "USERNAME", "USERPROFILE"];

/// Makes the login's key, or says why not.
pub fn obstacle(login: &str) -> Option<String> {
    if let Err(fault) = keychain::make_key(login) {
        log::debug!("{fault:#}");
        return Some("no keychain is open here".into());
    }
    let probe = env::current_exe().and_then(|binary| {
        let passed_on = PASSED_ON.iter().filter_map(|name| Some((name, env::var_os(name)?)));
        Command::new(binary).args([PROBE, login]).env_clear().envs(passed_on).stdin(Stdio::null()).output()
    });
    if probe.is_ok_and(|probe| probe.status.success()) {
        return None;
    }
    _ = keychain::erase_key(login);
    Some("a server that a client starts could not reach the keychain".into())
}
