name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        script: [.ci/run, .ci/install]
    runs-on: ubuntu-latest
    # The oldest Rust that the crates allow.
    container: rust:1.95-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: |
          git config --global --add safe.directory "$PWD"
          rustup component add clippy rustfmt
          apt-get update --quiet
          apt-get install --yes --quiet python3-venv
      - run: ${{ matrix.script }}

  check:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
      - run: cargo +stable check --workspace --all-features --locked
