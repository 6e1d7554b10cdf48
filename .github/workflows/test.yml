name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The upgrade tests build the last release from its commit.
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/plunge-rig
          key: rig-${{ hashFiles('e2e/rig/get', 'e2e/rig/**/go.sum', 'e2e/rig/**/package-lock.json') }}
          restore-keys: rig-
      - run: go test -short -race ./...
      # Containers and network namespaces take root.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" make test-all
      - name: Take the caches back from root
        run: sudo chown -R "$USER" "$HOME"
      - run: make lint
      - run: make demo
