name: CI

on:
  push:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  quick:
    if: github.event_name == 'push' || github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    # The tests are written against Debian 12's caches and Chromium.
    container: { image: "python:3.11-bookworm", options: --init }
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  nightly:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    container: { image: "python:3.11-bookworm", options: --init }
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        suite: [test-long, conformance, test-installs, chaos]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The upgrade tests run earlier releases.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make "$SUITE"
        env:
          SUITE: ${{ matrix.suite }}
