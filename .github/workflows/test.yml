name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  CARGO_INCREMENTAL: 0
  RUSTUP_TOOLCHAIN: 1.96.0

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, group: seatbelt }
          - { runner: macos-15, group: seatbelt }
          - { runner: windows-2025, group: ntfs }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target wasm32-unknown-unknown
      - run: ./x test --no-fail-fast
      - run: ./x test --slow "$GROUP"
        if: ${{ !cancelled() }}
        env:
          GROUP: ${{ matrix.group }}

  lint-and-packages:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --component clippy,rustfmt --target wasm32-unknown-unknown
      - run: .ci/install lint packages >>"$GITHUB_PATH"
      - run: ./x lint
      - run: ./x test --slow packages
      - run: ./x test --slow install
