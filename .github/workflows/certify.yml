name: Certify

on:
  pull_request:
    types: [opened, synchronize, reopened, edited] # an edit may change the base
  merge_group:

permissions: {}

concurrency:
  group: certify-${{ github.ref }}
  cancel-in-progress: true

jobs:
  certify:
    name: mini-ork / certify
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
      pull-requests: read # waivers and labels
      checks: write # the verdict and its annotations
    steps:
      - name: Check out the base, so that no change is its own judge
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          ref: ${{ github.event.pull_request.base.ref || github.event.merge_group.base_ref }}
          persist-credentials: false
      - name: Install Rust
        run: rustup default 1.100
      - uses: ./
