# Too long for each pull request, and so also not among the jobs by which familiard checks work on this repository.
name: Slow tests

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  slow:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - uses: mamba-org/setup-micromamba@v2
      - name: Set up user namespaces for bubblewrap
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Test
        run: ./dev test slow
