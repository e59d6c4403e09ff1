use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident = $default:literal,)*) => {
        /// Limits on one call, as a manifest requests them or a config sets them.
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Limits {
            $(
                $(#[$doc])*
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $name: Option<NonZeroU32>,
            )*
        }

        impl Limits {
            $(
                $(#[$doc])*
                pub fn $name(&self) -> u64 {
                    self.$name.map_or($default, |limit| limit.get().into())
                }
            )*

            /// Every limit by its key, with defaults filled in.
            pub fn entries(&self) -> Vec<(&'static str, u64)> {
                vec![$((stringify!($name), self.$name()),)*]
            }

            /// These limits, with the unset ones taken from `fallback`.
            pub fn or(self, fallback: Self) -> Self {
                Self { $($name: self.$name.or(fallback.$name),)* }
            }

            /// The safer of each pair. That is the lower one, except that a lower `undo_mb` drops copies.
            pub fn safest(self, other: Self) -> Self {
                let undo_mb = if other.undo_mb() > self.undo_mb() { other.undo_mb } else { self.undo_mb };
                let least = Self { $($name: if other.$name() < self.$name() { other.$name } else { self.$name },)* };
                Self { undo_mb, ..least }
            }

            /// These limits, with none above one that `largest` sets.
            pub fn at_most(self, largest: Self) -> Self {
                Self { $($name: largest.$name.filter(|_| self.$name() > largest.$name()).or(self.$name),)* }
            }

            /// Those that are set, by key.
            pub fn chosen(&self) -> Vec<(&'static str, u64)> {
                [$(self.$name.map(|_| (stringify!($name), self.$name())),)*].into_iter().flatten().collect()
            }

            /// Only those limits that are tighter than the default.
            pub fn within_defaults(self) -> Self {
                Self { $($name: self.$name.filter(|limit| limit.get() < $default),)* }
            }
        }
    };
}

limits! {
    /// The instance's memory, in MiB.
    memory_mb = 512,
    /// Processor time, including what the host spends on the plugin's behalf.
    cpu_seconds = 30,
    /// Time from start to result, including waits.
    wall_seconds = 120,
    /// The arguments as JSON, in KiB.
    arguments_kb = 4096,
    /// The result, in KiB.
    result_kb = 8192,
    /// One HTTP reply, in KiB.
    response_kb = 16384,
    /// Bytes written to files, in MiB.
    written_mb = 512,
    /// The stdout of a program, and its stderr, in MiB.
    output_mb = 16,
    /// The memory of all processes of one run of a program, in MiB.
    program_memory_mb = 4096,
    /// Their processor time.
    program_cpu_seconds = 7200,
    /// All that they write, in MiB.
    program_written_mb = 4096,
    /// The plugin's whole store, in MiB.
    store_mb = 64,
    /// The copies of all that the plugin has replaced or removed, in MiB. Only the admin sets it.
    undo_mb = 1024,
}
