name: CI

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

jobs:
  fast:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        node: [20, 24, 26]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: ${{ matrix.node }}
      - name: Install programs
        run: |
          sudo apt-get update
          sudo apt-get install -y bubblewrap redis-server shellcheck
      - name: Set up user namespaces for bubblewrap
        run: |
          if [ -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]; then
            sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          fi
      - name: Install packages
        run: |
          npm ci --ignore-scripts
          npm ci --prefix test --ignore-scripts --omit=dev --omit=optional
      - name: Lint
        run: npm run lint
      - name: Build
        run: npm run build
      - name: Test
        run: npx vitest run --project 'fast*'
