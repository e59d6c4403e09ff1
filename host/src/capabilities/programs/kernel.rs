//! What this kernel can enforce. All that is particular to Linux is in [`linux`].

#[cfg(not(target_os = "linux"))]
mod elsewhere;
#[cfg(target_os = "linux")]
mod linux;

use std::fmt;

use serde::Deserialize;

use super::plan::Reach;
#[cfg(not(target_os = "linux"))]
use elsewhere as platform;
#[cfg(target_os = "linux")]
use linux as platform;
pub(super) use platform::{adopt_orphans, close_inherited_files, confine, descendants, enlarge_pipe, own_executable};

/// Makes Bulkhead act as on an older kernel. It can only lead to more refusals.
const ABI_CAP_VARIABLE: &str = "BULKHEAD_LANDLOCK_ABI";

#[derive(Debug, Clone, Copy)]
pub struct Kernel {
    /// The version of Landlock's interface, or 0 without it.
    pub landlock: u32,
}

/// Something that a kernel may be unable to enforce.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Gap {
    Files,
    Tcp,
    Sockets,
    Udp,
}

impl Kernel {
    pub fn current() -> Self {
        let cap = std::env::var(ABI_CAP_VARIABLE).ok().and_then(|cap| cap.parse().ok());
        Self { landlock: platform::landlock_abi().min(cap.unwrap_or(u32::MAX)) }
    }

    /// All that it cannot enforce.
    pub fn gaps(self) -> Vec<Gap> {
        [Gap::Files, Gap::Tcp, Gap::Sockets, Gap::Udp].into_iter().filter(|gap| self.has(*gap)).collect()
    }

    fn has(self, gap: Gap) -> bool {
        self.landlock < gap.first_abi()
    }

    /// A child that needs no network or socket gets none through seccomp, which every Linux has.
    pub(super) fn gaps_for(self, reach: &Reach, has_proxy: bool) -> Vec<Gap> {
        let matters = |gap: &Gap| match gap {
            Gap::Files => true,
            Gap::Tcp => has_proxy || !reach.tcp_ports.is_empty(),
            Gap::Sockets => !reach.sockets.is_empty(),
            Gap::Udp => reach.looks_up_names(),
        };
        self.gaps().into_iter().filter(matters).collect()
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
