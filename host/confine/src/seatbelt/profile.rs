//! A plan's reach, in Seatbelt's language. Paths are parameters, so no name of a file can become a rule.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use bulkhead_sys::destination::Host;
use bulkhead_sys::kernel::seatbelt_launcher;

use crate::plan::Reach;

/// What any program needs to start. Other sysctls would show the arguments and variables of other processes.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork)
(allow signal process-info* (target same-sandbox))
(allow file-read-metadata)
(allow file-read-data (literal "/"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null"))
(allow file-read* file-write-data (subpath "/dev/fd"))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os"))
(allow sysctl-read (sysctl-name "kern.argmax" "kern.hostname" "kern.maxfilesperproc" "kern.ngroups" "kern.usrstack64"))
(allow sysctl-read (sysctl-name "kern.ipc.somaxconn" "kern.secure_kernel" "kern.version" "sysctl.proc_translated"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow system-socket (socket-domain AF_UNIX))
"#;
/// Go and Apple's own libraries have a service check certificates.
const CERTIFICATES: &str = "(allow mach-lookup (global-name \"com.apple.trustd.agent\"))\n";
const LOOKUPS: &str =
    "(allow network-outbound (remote unix-socket (path-literal \"/private/var/run/mDNSResponder\")))\n";
const READ: &str = "file-read* file-map-executable";

pub struct Profile {
    text: String,
    places: Vec<PathBuf>,
}

impl Profile {
    /// Seatbelt knows two hosts: this one, and any. All others are reached through the proxy on `proxy_port`.
    pub fn of(reach: &Reach, scratch: &Path, proxy_port: Option<u16>) -> Self {
        let (mut profile, scratch) = (Self { text: BASE.into(), places: Vec::new() }, [scratch.to_owned()]);
        let written = [&reach.write[..], &scratch].concat();
        let executed = [&reach.execute[..], if reach.executes_scratch { &scratch } else { &[] }].concat();
        profile.each(&reach.read, |place| format!("allow {READ} (subpath {place})"));
        profile.each(&executed, |place| format!("allow {READ} process-exec (subpath {place})"));
        profile.each(&written, |place| format!("allow {READ} file-write* (subpath {place})"));
        // The last rule that fits decides. No granted place can then make way for a link.
        profile.each(&written, |place| format!("deny file-write-unlink (literal {place})"));
        profile.each(&scratch, |place| {
            format!("allow network-bind network-inbound (local unix-socket (subpath {place}))")
        });
        let sockets = [&reach.sockets[..], &scratch].concat();
        profile.each(&sockets, |place| format!("allow network-outbound (remote unix-socket (subpath {place}))"));

        let direct = reach.destinations.iter().filter_map(|destination| match &destination.host {
            Host::Any => Some(("*", destination.port)),
            host => host.is_loopback().then_some(("localhost", destination.port)),
        });
        for (host, port) in direct.chain(proxy_port.map(|port| ("localhost", port))) {
            _ = writeln!(profile.text, "(allow network-outbound (remote tcp \"{host}:{port}\"))");
        }
        if !reach.destinations.is_empty() {
            profile.text += CERTIFICATES;
        }
        if reach.destinations.iter().any(|destination| destination.host == Host::Any) {
            profile.text += LOOKUPS;
        }
        profile
    }

    /// It has no variable yet. Further arguments go to `program`.
    pub fn command(&self, program: &Path) -> Result<Command> {
        let mut command = Command::new(seatbelt_launcher().context("this system has no Seatbelt")?);
        command.env_clear().arg("-p").arg(&self.text);
        for (number, place) in self.places.iter().enumerate() {
            command.arg(OsString::from_iter([format!("-DP{number}=").as_ref(), place.as_os_str()]));
        }
        command.arg("--").arg(program);
        Ok(command)
    }

    fn each(&mut self, places: &[PathBuf], rule: impl Fn(&str) -> String) {
        for place in places {
            let number = self.places.iter().position(|known| known == place).unwrap_or(self.places.len());
            self.places.extend((number == self.places.len()).then(|| place.clone()));
            _ = writeln!(self.text, "({})", rule(&format!("(param \"P{number}\")")));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(profile: &Profile) -> Vec<&str> {
        profile.text.strip_prefix(BASE).unwrap().lines().collect()
    }

    fn network_rules(granted: &[&str], proxy_port: Option<u16>) -> String {
        let reach =
            Reach { destinations: granted.iter().map(|one| one.parse().unwrap()).collect(), ..Reach::default() };
        let bare = Profile::of(&Reach::default(), "/s".as_ref(), None).text;
        Profile::of(&reach, "/s".as_ref(), proxy_port).text.strip_prefix(&bare).unwrap().into()
    }

    #[test]
    fn each_place_gets_its_own_rights_and_no_name_is_in_the_text() {
        let odd = "/w\") (allow default) (\"\n";
        let [read, write, execute, sockets] = ["/r", odd, "/x", "/u"].map(|place| vec![PathBuf::from(place)]);
        let profile = Profile::of(&Reach { read, write, execute, sockets, ..Reach::default() }, "/s".as_ref(), None);
        assert_eq!(profile.places, ["/r", "/x", odd, "/s", "/u"].map(PathBuf::from));
        assert_eq!(
            rules(&profile),
            [
                r#"(allow file-read* file-map-executable (subpath (param "P0")))"#,
                r#"(allow file-read* file-map-executable process-exec (subpath (param "P1")))"#,
                r#"(allow file-read* file-map-executable file-write* (subpath (param "P2")))"#,
                r#"(allow file-read* file-map-executable file-write* (subpath (param "P3")))"#,
                r#"(deny file-write-unlink (literal (param "P2")))"#,
                r#"(deny file-write-unlink (literal (param "P3")))"#,
                r#"(allow network-bind network-inbound (local unix-socket (subpath (param "P3"))))"#,
                r#"(allow network-outbound (remote unix-socket (subpath (param "P4"))))"#,
                r#"(allow network-outbound (remote unix-socket (subpath (param "P3"))))"#,
            ]
        );
    }

    #[test]
    fn the_scratch_folder_is_executed_only_where_the_plan_says_so() {
        for executes_scratch in [false, true] {
            let profile = Profile::of(&Reach { executes_scratch, ..Reach::default() }, "/s".as_ref(), None);
            assert!(profile.text.starts_with("(version 1)\n(deny default)\n"));
            assert_eq!(profile.text.contains("process-exec"), executes_scratch);
        }
    }

    #[test]
    fn a_remote_host_opens_the_proxy_and_neither_its_port_nor_lookups() {
        let tcp = |place: &str| format!("(allow network-outbound (remote tcp \"{place}\"))\n");
        assert_eq!(network_rules(&["api.example:443", "10.0.0.7:6443"], Some(9)), tcp("localhost:9") + CERTIFICATES);
        assert_eq!(network_rules(&["80", "[::1]:81"], None), tcp("localhost:80") + &tcp("localhost:81") + CERTIFICATES);
        assert_eq!(network_rules(&["*:443"], Some(9)), tcp("*:443") + &tcp("localhost:9") + CERTIFICATES + LOOKUPS);
    }
}
