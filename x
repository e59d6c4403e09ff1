#!/usr/bin/env bash
# Makes sure of a Rust toolchain that can build WebAssembly, then calls cargo.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
wasm=wasm32-unknown-unknown
conda_rust=1.96.0
toolchain=${BULKHEAD_TOOLCHAIN:-$HOME/.cache/bulkhead/rust-$conda_rust}
# A test joins a group with #[ignore = "slow group NAME: needs WHAT"].
slow_groups=(cluster data disk kernel kills languages programs schema users)
# These need a program that .ci/install does not provide. The group kernel runs guest, in its virtual machine.
groups_by_name_only=(copperhead guest libreoffice pairs papio later-papio)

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
  dist           make an archive with the release binary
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
  local pattern='^slow group ([a-z-]+): ' ignored name reason
  if [[ ${1:--} == -* ]]; then
    echo "Left out, as .ci/install cannot provide for them: ${groups_by_name_only[*]}. Name one to run it." >&2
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

run_tests() {
  if [ "${1:-}" = --slow ]; then
    slow_tests "${@:2}"
  else
    cargo_test "$@"
  fi
}

lint() {
  local components=() plugin linter
  for linter in shellcheck ruff mypy componentize-py npm; do
    if ! command -v "$linter" >/dev/null; then
      echo "The lint needs $linter, which is not on PATH; see docs/testing.md" >&2
      exit 1
    fi
  done
  for plugin in plugins/*/plugin.toml tests/plugins/*/plugin.toml; do
    components+=(--package "$(basename "$(dirname "$plugin")")")
  done
  shellcheck x .ci/*
  ruff check --no-cache .
  ruff format --no-cache --check --exclude '*.md' .
  cargo fmt --all --check
  cargo fmt --manifest-path fuzz/Cargo.toml --check
  rustfmt --edition 2024 --check plugins/templates/rust/*/*.rs
  cargo clippy --locked --workspace --all-targets -- -D warnings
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
  local name
  name=$("$target/release/bulkhead" --version | tr ' ' -)-$(rustc --print host-tuple)
  rm -rf "$target/dist"
  mkdir -p "$target/dist/$name"
  cp -R "$target/release/bulkhead" "$root"/{LICENSE,README.md,CHANGELOG.md,docs,wit} "$target/dist/$name"
  (cd "$root" && cp -R --parents plugins/muppy/example-chart plugins/copperhead/integrations "$target/dist/$name")
  tar -C "$target/dist" -czf "$target/dist/$name.tar.gz" "$name"
  rm -r "${target:?}/dist/$name"
  echo "$target/dist/$name.tar.gz"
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
  dist)
    build --release
    dist
    ;;
  cargo) exec cargo "$@" ;;
esac
