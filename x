#!/usr/bin/env bash
# Makes sure of a Rust toolchain that can build WebAssembly, then calls cargo.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
wasm=wasm32-unknown-unknown
conda_rust=1.96.0
toolchain=${BULKHEAD_TOOLCHAIN:-$HOME/.cache/bulkhead/rust-$conda_rust}

usage() {
  cat <<'USAGE'
Usage: ./x COMMAND [ARGS]

  run [ARGS]     build and run bulkhead; without arguments, `bulkhead serve`
  demo           redline a sample contract through the real binary
  test [FILTER]  run the tests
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

if_installed() {
  if command -v "$1" >/dev/null; then
    "$@"
  else
    echo "SKIPPED $*: $1 is not on PATH; .ci/install provides it" >&2
  fi
}

lint() {
  local components=()
  for plugin in plugins/*/plugin.toml tests/plugins/*/plugin.toml; do
    components+=(--package "$(basename "$(dirname "$plugin")")")
  done
  if_installed shellcheck x .ci/*
  if_installed ruff check --no-cache .
  if_installed ruff format --no-cache --check --exclude '*.md' .
  cargo fmt --all --check
  cargo fmt --manifest-path fuzz/Cargo.toml --check
  rustfmt --edition 2024 --check plugins/templates/rust/*/*.rs
  cargo clippy --locked --workspace --all-targets --target-dir "$target/lint" -- -D warnings
  cargo clippy --locked "${components[@]}" --target "$wasm" --target-dir "$target/lint" -- -D warnings
  cargo clippy --locked --manifest-path fuzz/Cargo.toml --no-default-features --target-dir "$target/lint" -- -D warnings
  if command -v mypy >/dev/null; then
    # As for the tests, so that the two share a build.
    cargo test --locked --workspace --no-run --quiet
    .ci/lint-templates "$target/debug/bulkhead" "$target/lint/templates"
  else
    echo "SKIPPED the templates' checks: mypy is not on PATH; .ci/install provides it" >&2
  fi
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
  cp -R "$target/release/bulkhead" "$root"/{LICENSE,README.md,docs,wit} "$target/dist/$name"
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
  test) cd "$root" && exec cargo test --locked --workspace "$@" ;;
  lint) cd "$root" && lint ;;
  bench) build --release && exec "$target/release/bench" "$@" ;;
  fuzz) cd "$root" && fuzz "$@" ;;
  dist)
    build --release
    dist
    ;;
  cargo) exec cargo "$@" ;;
esac
