#!/usr/bin/env bash
# Makes sure of a Rust toolchain that can build WebAssembly, then calls cargo.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
wasm=wasm32-unknown-unknown
conda_rust=1.96.0
toolchain=${BULKHEAD_TOOLCHAIN:-$HOME/.cache/bulkhead/rust-$conda_rust}
# A test joins a group with #[ignore = "slow group NAME: needs WHAT"].
slow_groups=(browser cluster data disk kills languages logins packages programs schema seatbelt users)
# These need a program that .ci/install does not provide, or more time than CI has. The group kernel runs guest, in its
# virtual machine, and ntfs runs on Windows.
groups_by_name_only=(copperhead guest helm3 install kernel libreoffice ntfs pairs papio later-papio wine)

usage() {
  cat <<'USAGE'
Usage: ./x COMMAND [ARGS]

  run [ARGS]     build and run bulkhead; without arguments, `bulkhead serve`
  demo           negotiate a sample contract through the real binary
  test [FILTER]  run the default tests
  test --slow [GROUP [FILTER]]
                 run the tests that need more; docs/testing.md lists the groups
  lint           check formatting and lints, with warnings denied
  bench [NAME]   run the benchmarks on release builds
  fuzz [TARGET] [SECONDS]
                 fuzz one parser, or all of them, for 60 seconds each
  dist           pack the release binary as an archive, a wheel and an MCP bundle
  cargo ARGS     run cargo with this toolchain
USAGE
}

has_wasm_target() {
  command -v rustc >/dev/null && [ -d "$(rustc --print sysroot)/lib/rustlib/$wasm" ]
}

ensure_toolchain() {
  if has_wasm_target; then
    return
  elif [ -d "$toolchain/lib/rustlib/$wasm" ]; then
    PATH=$toolchain/bin:$PATH
  elif command -v micromamba >/dev/null; then
    echo "Installing Rust $conda_rust with the WebAssembly target into $toolchain" >&2
    local native
    case $(uname -sm) in
      "Darwin arm64") native=aarch64-apple-darwin ;;
      Darwin*) native=x86_64-apple-darwin ;;
      *) native=$(uname -m)-unknown-linux-gnu ;;
    esac
    micromamba create --quiet --yes --no-deps --prefix "$toolchain" --channel conda-forge \
      "rust=$conda_rust" "rust-std-$native=$conda_rust" "rust-std-$wasm=$conda_rust" >&2
    PATH=$toolchain/bin:$PATH
  elif command -v rustup >/dev/null; then
    rustup target add "$wasm" >&2
  else
    echo "Bulkhead needs Rust 1.95 or later. Install rustup or micromamba, and run this again." >&2
    exit 1
  fi
}

# add_component NAME_ON_CONDA_FORGE NAME_FOR_RUSTUP FOLDER_IN_RUSTLIB
add_component() {
  local sysroot
  sysroot=$(rustc --print sysroot)
  if [ -d "$sysroot/lib/rustlib/$3" ]; then
    return
  elif [ -d "$sysroot/conda-meta" ]; then
    micromamba install --quiet --yes --no-deps --prefix "$sysroot" --channel conda-forge "$1=$conda_rust" >&2
  else
    rustup component add "$2" >&2
  fi
}

# Every build takes the whole workspace, so that all of them share one set of compiled dependencies.
build() {
  cargo build --manifest-path "$root/Cargo.toml" --locked --workspace "$@" >&2
}

cargo_test() {
  cargo test --locked --workspace "$@"
}

# Prints `TEST REASON` for each ignored test that matches the filter. The harness gives a reason only when it
# passes over a test, so it is asked for just those.
ignored_tests() {
  local names
  names=$(cargo_test --quiet -- --list --ignored "$1" | sed -n 's/: test$//p') || return
  [ -n "$names" ] || return 0
  # shellcheck disable=SC2086 # One word for each name.
  cargo_test --quiet -- --format pretty --color never --exact $names |
    sed -En 's/^test ([^ ]+) .*\.\.\. ignored,?/\1/p'
}

# slow_tests [GROUP [FILTER]] [OPTION OF THE HARNESS]...
slow_tests() {
  local known=" ${slow_groups[*]} ${groups_by_name_only[*]} " wanted=${slow_groups[*]} filter='' chosen=()
  local pattern='^slow group ([a-z0-9-]+): ' ignored name reason
  if [[ ${1:--} == -* ]]; then
    echo "Left out: ${groups_by_name_only[*]}. Name one to run it." >&2
  elif [[ $known == *" $1 "* ]]; then
    wanted=$1 && shift
    [[ ${1:--} == -* ]] || { filter=$1 && shift; }
  else
    echo "Usage: ./x test --slow [GROUP [FILTER]], where GROUP is one of:${known% }" >&2
    exit 2
  fi
  cargo_test --no-run
  ignored=$(ignored_tests "$filter")
  while read -r name reason && [ -n "$name" ]; do
    if ! [[ $reason =~ $pattern && $known == *" ${BASH_REMATCH[1]} "* ]]; then
      echo "$name is ignored, but is in no slow group; see docs/testing.md" >&2
      exit 1
    fi
    [[ " $wanted " != *" ${BASH_REMATCH[1]} "* ]] || chosen+=("$name")
  done <<<"$ignored"
  if [ ${#chosen[@]} -eq 0 ]; then
    echo "No test in $wanted matches '$filter'" >&2
    exit 1
  fi
  cargo_test --no-fail-fast -- --ignored --exact "${chosen[@]}" "$@"
}

# The default tests, built for Windows. conda-forge has no standard library for this target, so that is built too.
wine_tests() {
  # These only repeat steps at random, for many minutes under wine.
  local too_slow=(invariant:: changex::property comparing_at_random) program
  for program in wine x86_64-w64-mingw32-gcc; do
    if ! command -v "$program" >/dev/null; then
      echo "The group wine needs $program, which is not on PATH; see docs/testing.md" >&2
      exit 1
    fi
  done
  add_component rust-src rust-src src
  export RUSTC_BOOTSTRAP=1 WINEPREFIX=$target/wine/prefix CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=$root/tests/wine/run
  # Unless its sections lie on pages, wine reads all of a program at each start.
  export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUSTFLAGS='-Cstrip=symbols -Clink-arg=-Wl,--file-alignment=4096'
  mkdir -p "$WINEPREFIX"
  # It has a folder of its own, as RUSTC_BOOTSTRAP has every macro built again.
  cargo_test -Zbuild-std --target x86_64-pc-windows-gnu --target-dir "$target/wine" --tests --no-fail-fast -- \
    "${too_slow[@]/#/--skip=}" "$@"
}

run_tests() {
  if [ "${1:-}" = --slow ] && [ "${2:-}" = wine ]; then
    wine_tests "${@:3}"
  elif [ "${1:-}" = --slow ]; then
    slow_tests "${@:2}"
  else
    cargo_test "$@"
  fi
}

# lint_for RUST_TARGET ZIG_TARGET ZIG_ARCHIVER
lint_for() {
  add_component "rust-std-$1" "rust-std-$1" "$1"
  TARGET_CC="$root/.ci/cross-cc $2" TARGET_AR="zig $3" \
    cargo clippy --locked --workspace --all-targets --target "$1" -- -D warnings
}

lint() {
  local components=(--package bulkhead-general) plugin linter
  for linter in actionlint shellcheck ruff mypy componentize-py npm zig; do
    if ! command -v "$linter" >/dev/null; then
      echo "The lint needs $linter, which is not on PATH; see docs/testing.md" >&2
      exit 1
    fi
  done
  for plugin in plugins/*/plugin.toml tests/plugins/*/plugin.toml; do
    components+=(--package "$(basename "$(dirname "$plugin")")")
  done
  shellcheck x .ci/* tests/wine/run
  actionlint
  ruff check --no-cache .
  ruff format --no-cache --check --exclude '*.md' .
  cargo fmt --all --check
  cargo fmt --manifest-path fuzz/Cargo.toml --check
  rustfmt --edition 2024 --check plugins/templates/rust/*/*.rs examples/tracker/rust/src/lib.rs
  cargo clippy --locked --workspace --all-targets -- -D warnings
  lint_for aarch64-apple-darwin aarch64-macos ar
  lint_for x86_64-pc-windows-msvc x86_64-windows-gnu lib
  cargo clippy --locked "${components[@]}" --target "$wasm" -- -D warnings
  cargo clippy --locked --manifest-path fuzz/Cargo.toml --no-default-features -- -D warnings
  # As for the tests, so that the two share a build.
  cargo_test --no-run --quiet
  .ci/lint-templates "$target/debug/bulkhead" "$target/lint/templates"
}

# These are cargo-fuzz's flags, without the sanitizer that needs a nightly toolchain.
fuzz() {
  local targets=(package manifest proof arguments journal docx) seconds=${2:-60} host name
  local flags=(--cfg fuzzing -Cpasses=sancov-module -Cllvm-args=-simplifycfg-branch-fold-threshold=0
    -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares})
  if [[ ! " all ${targets[*]} " == *" ${1:-all} "* || ! $seconds =~ ^[1-9][0-9]*$ ]]; then
    echo "Usage: ./x fuzz [TARGET] [SECONDS], where TARGET is all or one of: ${targets[*]}" >&2
    exit 2
  fi
  [ "${1:-all}" = all ] || targets=("$1")
  # Naming the target keeps the flags away from build scripts and macros.
  host=$(rustc --print host-tuple)
  RUSTFLAGS=${flags[*]} cargo build --locked --manifest-path fuzz/Cargo.toml --target "$host" --target-dir fuzz/target
  for name in "${targets[@]}"; do
    mkdir -p "fuzz/target/"{corpus,findings}"/$name"
    BULKHEAD_FUZZ_TARGET=$name BULKHEAD_FUZZ_CORPUS=fuzz/target/corpus/$name "fuzz/target/$host/debug/bulkhead-fuzz" \
      -max_total_time="$seconds" -max_len=16384 -timeout=10 -rss_limit_mb=512 -print_final_stats=1 \
      -artifact_prefix="fuzz/target/findings/$name/" "fuzz/target/corpus/$name"
  done
}

dist() {
  local binary=$target/release/bulkhead
  # The wheel's name promises this version.
  MACOSX_DEPLOYMENT_TARGET=11.0 build --release
  rm -rf "$target/dist"
  [[ $(rustc --print host-tuple) != *-windows-* ]] || binary+=.exe
  "$target/release/dist" "$binary" "$target/dist"
}

command=${1:-help}
[ $# -eq 0 ] || shift
target=${CARGO_TARGET_DIR:-$root/target}
case $command in
  run | demo | test | lint | bench | fuzz | dist | cargo) ensure_toolchain ;;
  help | -h | --help) usage && exit ;;
  *) usage >&2 && exit 2 ;;
esac

case $command in
  run) build && exec "$target/debug/bulkhead" "${@:-serve}" ;;
  demo) build && exec "$target/debug/demo" "$@" ;;
  test) cd "$root" && run_tests "$@" ;;
  lint) cd "$root" && lint ;;
  bench) build --release && exec "$target/release/bench" "$@" ;;
  fuzz) cd "$root" && fuzz "$@" ;;
  dist) dist ;;
  cargo) exec cargo "$@" ;;
esac
