//! One libFuzzer binary for all targets, so that there is one build. `./x fuzz` runs it.

#![no_main]

mod arguments;
mod docx;
mod journal;
mod manifest;
mod mutate;
mod package;
mod proof;

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use fastrand::Rng;
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

/// Changes an input and keeps its syntax, perhaps with a piece of a seed. `None` leaves it to libFuzzer.
type Mutator = fn(input: &[u8], seed: &[u8], &mut Rng) -> Option<Vec<u8>>;

struct Target {
    seeds: fn() -> Vec<Vec<u8>>,
    mutate: Mutator,
    /// Panics if a property does not hold.
    check: fn(&[u8]),
}

static TARGET: LazyLock<Target> = LazyLock::new(|| match variable("BULKHEAD_FUZZ_TARGET").as_str() {
    "package" => package::TARGET,
    "manifest" => manifest::TARGET,
    "proof" => proof::TARGET,
    "arguments" => arguments::TARGET,
    "journal" => journal::TARGET,
    "docx" => docx::TARGET,
    other => panic!("there is no target {other:?}"),
});
static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| (TARGET.seeds)());

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run ./x fuzz"))
}

fn write_seeds() {
    // Replaying a finding needs no corpus.
    let Some(corpus) = env::var_os("BULKHEAD_FUZZ_CORPUS") else { return };
    for (number, seed) in SEEDS.iter().enumerate() {
        fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).expect("the corpus is a writable folder");
    }
}

fuzz_target!(init: write_seeds(), |input: &[u8]| (TARGET.check)(input));

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut rng = Rng::with_seed(seed.into());
    let donor = &SEEDS[rng.usize(..SEEDS.len())];
    let mutated = (rng.u8(..4) > 0).then(|| (TARGET.mutate)(&data[..size], donor, &mut rng)).flatten();
    match mutated.filter(|mutated| mutated.len() <= max_size) {
        Some(mutated) => {
            data[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});
