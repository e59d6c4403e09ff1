name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: 1.96.0

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    strategy:
      matrix:
        # The oldest Ubuntu, as a binary needs the glibc that it was built with.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2025, windows-11-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    permissions:
      contents: read
      id-token: write
      attestations: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions-rust-lang/setup-rust-toolchain@v1
        with:
          toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
          target: wasm32-unknown-unknown
          cache: false
          # It would otherwise set RUSTFLAGS, and .cargo/config.toml would not count.
          rustflags: ""
      - uses: astral-sh/setup-uv@v7
      - run: ./x dist
      - name: Check that the wheel runs, and has the tag's version
        run: |
          test "$(uvx --from target/dist/*.whl bulkhead --version)" = "bulkhead ${GITHUB_REF_NAME#v}"
          uvx --from target/dist/*.whl bulkhead doctor
      - uses: actions/attest-build-provenance@v3
        with:
          subject-path: target/dist/*
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist/*
          if-no-files-found: error

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Join the checksums
        run: |
          cat ./*.sha256 >SHA256SUMS
          rm ./*.sha256
          sha256sum --check SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
