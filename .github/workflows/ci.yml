name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  native:
    name: Tests on ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, ubuntu-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - run: scripts/test
        env:
          WGQUANT_TEST_SWEEPS: "1"
      - run: scripts/test --package wgquant-model --package wgquant-chat
      - name: Report on the adapter
        if: ${{ !cancelled() }}
        run: target/debug/wgquant check --json

  full:
    name: Lints, other targets and every software driver
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get install -y debian-archive-keyring
      - run: .ci/run
        shell: bash -el {0}
        env:
          DEBIAN_MIRROR: https://deb.debian.org/debian/
