//! What this kernel can enforce on a program.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy)]
pub struct Kernel {
    /// The version of Landlock's interface, or 0 without it.
    pub landlock: u32,
}

/// Something that a kernel may be unable to enforce.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Gap {
    Files,
    Tcp,
    Sockets,
    Udp,
}

impl Kernel {
    pub fn current() -> Self {
        let landlock = landlock_abi();
        // The tests act as on an older kernel.
        #[cfg(debug_assertions)]
        if let Some(cap) = std::env::var("BULKHEAD_LANDLOCK_ABI").ok().and_then(|cap| cap.parse().ok()) {
            return Self { landlock: landlock.min(cap) };
        }
        Self { landlock }
    }

    /// All that it cannot enforce.
    pub fn gaps(self) -> Vec<Gap> {
        [Gap::Files, Gap::Tcp, Gap::Sockets, Gap::Udp].into_iter().filter(|gap| self.has(*gap)).collect()
    }

    pub fn has(self, gap: Gap) -> bool {
        self.landlock < gap.first_abi()
    }
}

impl Gap {
    /// As the config's `accept` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Files => "files",
            Self::Tcp => "tcp",
            Self::Sockets => "sockets",
            Self::Udp => "udp",
        }
    }

    fn first_abi(self) -> u32 {
        match self {
            Self::Files => 1,
            Self::Tcp => 4,
            Self::Sockets => 9,
            Self::Udp => 10,
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let risk = match self {
            Self::Files => "use any of your files, Bulkhead's own too",
            Self::Tcp => "connect to any TCP port",
            Self::Sockets => "connect to any Unix socket, such as your desktop's or Docker's",
            Self::Udp => "send UDP to any port",
        };
        write!(formatter, "this system lacks Landlock ABI {}, so the program could {risk}", self.first_abi())
    }
}

#[cfg(target_os = "linux")]
fn landlock_abi() -> u32 {
    const ASK_FOR_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call reads no memory.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_FOR_VERSION) };
    version.try_into().unwrap_or(0)
}

#[cfg(not(target_os = "linux"))]
fn landlock_abi() -> u32 {
    0
}
