# Starts the gate for each push to a pull request, or, for a fork, asks a maintainer to.
#
# pull_request_target runs the default branch's copy of this file. It is given no secret and never
# fetches the pull request. A public repository must allow that event in its Actions policy.
name: Proofmark request

on:
  pull_request_target:
    types: [opened, reopened, synchronize, edited]

permissions: {}

jobs:
  request:
    # Of all edits, only a new base branch changes what would be measured.
    if: github.event.action != 'edited' || github.event.changes.base
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    concurrency: proofmark-request-${{ github.event.pull_request.number }}
    permissions:
      actions: write # to start the gate
      contents: read
      pull-requests: read
      statuses: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          sparse-checkout: .github/actions/proofmark
          persist-credentials: false
      - run: bash .github/actions/proofmark/request.sh
        env:
          PULL_REQUEST: ${{ github.event.pull_request.number }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
          GITHUB_TOKEN: ${{ github.token }}
