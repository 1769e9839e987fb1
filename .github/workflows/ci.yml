name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-latest
    # The minimum Rust version, which the firmware's budgets were measured with. The ARM checks unpack arm64
    # drivers from the system's own package sources, and Debian's carry them.
    container: rust:1.95-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          # The API is compared with that of the first release's commit.
          fetch-depth: 0
      - name: Let Git read the checkout, which belongs to the runner's user
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Add the cross targets
        run: >-
          rustup target add thumbv6m-none-eabi thumbv7em-none-eabi riscv32imc-unknown-none-elf
          aarch64-unknown-linux-gnu armv7-unknown-linux-gnueabihf
      - run: .ci/run

  from-linux:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup target add aarch64-unknown-linux-gnu wasm32-unknown-unknown
      - run: rustup component add clippy
      - run: apt-get update && apt-get install -y --no-install-recommends python3-venv nodejs qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
      - run: boards/systems wasm
      - run: bindings/python/check install
      - run: bindings/python/check aarch64

  native:
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    env:
      KERNLET_BACKEND: soft
    steps:
      - name: Keep the line ends that the tests compare
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup default 1.95
      - run: cargo run --locked -p hello
      - run: cargo test --locked -p kernlet -p kernlet-cli --test suite -- ::soft ::fixed
      - run: cargo test --locked -p kernlet -p kernlet-cli --test cli
      - run: pip install ./bindings/python
      - run: kernlet selftest --backend soft
