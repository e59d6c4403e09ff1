//! What this kernel can enforce on a program.

#[cfg(target_os = "linux")]
mod linux;

use std::path::PathBuf;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Kernel {
    /// The version of Landlock's interface, or 0 without it.
    pub landlock: u32,
    /// Landlock can keep signals inside a run.
    pub scopes_signals: bool,
    /// Likewise for connections to abstract Unix sockets.
    pub scopes_sockets: bool,
    /// A supervisor can take a child's system calls, and read their arguments.
    pub supervises: bool,
    /// Seatbelt does it all, in place of the above.
    pub has_seatbelt: bool,
}

/// Something that a kernel may be unable to enforce.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Gap {
    Files,
    Tcp,
    Sockets,
    Udp,
    Attributes,
    Signals,
}

impl Kernel {
    pub fn current() -> Self {
        #[cfg(target_os = "linux")]
        static CURRENT: LazyLock<Kernel> = LazyLock::new(linux::probe);
        #[cfg(not(target_os = "linux"))]
        static CURRENT: LazyLock<Kernel> = LazyLock::new(Kernel::default);
        Self { has_seatbelt: seatbelt_launcher().is_some(), ..*CURRENT }
    }

    /// What confines programs, to follow "enforced by".
    pub fn enforcer(self) -> String {
        match self.has_seatbelt {
            true => "Seatbelt".into(),
            false => format!("Landlock ABI {} and seccomp", self.landlock),
        }
    }

    /// Whether Landlock itself checks where a Unix socket connects or sends to.
    pub fn checks_unix_sockets(self) -> bool {
        self.landlock >= 9 && self.scopes_sockets
    }

    pub fn has(self, gap: Gap) -> bool {
        match gap {
            _ if self.has_seatbelt => false,
            Gap::Files => self.landlock == 0,
            _ if self.supervises => false,
            Gap::Tcp | Gap::Udp => true,
            Gap::Sockets => !self.checks_unix_sockets(),
            // Without Landlock, `Files` says as much.
            Gap::Attributes => self.landlock > 0,
            Gap::Signals => !self.scopes_signals,
        }
    }

    /// Why it has gaps, to follow "this system".
    pub fn shortcoming(self) -> &'static str {
        match (self.landlock, self.supervises) {
            (0, true) => "lacks Landlock, which came with Linux 5.13",
            (0, false) => "lacks Landlock, and does not let Bulkhead supervise system calls",
            _ => {
                "does not let Bulkhead supervise system calls (another program does, as on WSL2, or \
                 kernel.yama.ptrace_scope is above 1)"
            }
        }
    }
}

/// The program that starts another under a profile. The tests on Linux name a stand-in for it.
pub fn seatbelt_launcher() -> Option<PathBuf> {
    let stand_in = std::env::var_os("BULKHEAD_SANDBOX_EXEC").filter(|_| cfg!(debug_assertions)).map(PathBuf::from);
    stand_in.or(cfg!(target_os = "macos").then(|| "/usr/bin/sandbox-exec".into()))
}

impl std::fmt::Display for Gap {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}

impl Gap {
    pub const ALL: [Self; 6] = [Self::Files, Self::Tcp, Self::Udp, Self::Sockets, Self::Attributes, Self::Signals];

    /// As the config's `accept` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Files => "files",
            Self::Tcp => "tcp",
            Self::Sockets => "sockets",
            Self::Udp => "udp",
            Self::Attributes => "attributes",
            Self::Signals => "signals",
        }
    }

    /// What a program could then do.
    pub fn risk(self) -> &'static str {
        match self {
            Self::Files => "use any of your files, Bulkhead's own too",
            Self::Tcp => "connect to hosts and ports that you have not granted",
            Self::Sockets => "connect to any Unix socket, such as your desktop's or Docker's",
            Self::Udp => "look up any name, and send UDP",
            Self::Attributes => "change the mode and times of any of your files",
            Self::Signals => "signal your other processes",
        }
    }
}
