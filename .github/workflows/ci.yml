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
