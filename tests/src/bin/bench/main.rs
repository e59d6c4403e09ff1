//! The benchmarks. Each prints a Markdown table. An argument picks those whose names contain it.

mod authors;
mod changes;
mod changex;
mod compare;
mod copies;
mod five;
mod floods;
mod host;
mod measure;
mod muppy;
mod openapi;
mod page;
mod parampilot;
mod peers;
mod programs;
mod soak;
mod transfers;

use anyhow::{Result, ensure};

type Benchmark = (&'static str, fn() -> Result<()>);

const BENCHMARKS: &[Benchmark] = &[
    ("host-start", host::start),
    ("host-many", host::start_among_many),
    ("host-echo", host::echo),
    ("host-paced", host::paced_echo),
    ("host-changes", changes::run),
    ("host-five", five::use_all),
    ("host-floods", floods::run),
    ("host-transfers", transfers::run),
    ("page-activity", page::activity),
    ("changex-edit", changex::edit),
    ("changex-open-save", changex::open_and_save),
    ("changex-large", changex::open_and_save_large),
    ("changex-growth", changex::growth),
    ("compare-peers", compare::beside_peers),
    ("compare-growth", compare::growth),
    ("program-start", programs::start),
    ("program-connect", programs::connect),
    ("program-helm", programs::helm),
    ("program-copy", copies::run),
    ("muppy-helm", muppy::helm),
    ("parampilot-list", parampilot::list),
    ("authors", authors::run),
    ("openapi", openapi::run),
    ("soak", soak::run),
];

fn main() -> Result<()> {
    let filter = std::env::args().nth(1).unwrap_or_default();
    let chosen: Vec<_> = BENCHMARKS.iter().filter(|(name, _)| name.contains(&filter)).collect();
    let names: Vec<_> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    ensure!(!chosen.is_empty(), "no benchmark is called {filter:?}; there are {}", names.join(", "));
    for (name, benchmark) in chosen {
        println!("\n## {name}\n");
        benchmark()?;
    }
    Ok(())
}
