//! copperhead through the real binary, under confinement, with a scripted model on loopback.
//!
//! A test in `on_both!` runs against the stand-in, and again against the real copperhead that
//! `BULKHEAD_TEST_COPPERHEAD` names. That one needs KiCad 8 or later.

/// Makes each function of a [`workbench::Cli`] into a `stand_in` test and a `live` test.
macro_rules! on_both {
    ($(fn $name:ident($cli:ident) $body:block)*) => {
        $(fn $name($cli: crate::copperhead::workbench::Cli) $body)*

        mod stand_in {
            $(#[test] fn $name() { super::$name(crate::copperhead::workbench::Cli::stand_in()) })*
        }

        mod live {
            $(
                #[test]
                #[ignore = "slow group copperhead: needs BULKHEAD_TEST_COPPERHEAD"]
                fn $name() { super::$name(crate::copperhead::workbench::Cli::real()) }
            )*
        }
    };
}

mod changes;
mod confinement;
mod diagnosis;
mod init;
mod interruptions;
mod landing;
mod libraries;
mod models;
mod pictures;
mod preflight;
mod recordings;
mod script;
mod surface;
mod sync;
mod workbench;
