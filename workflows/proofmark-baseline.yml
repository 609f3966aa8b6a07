# Measures the baseline again, and proposes it as a pull request for a person to merge.
name: Proofmark baseline

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:
    inputs:
      accept-drop:
        description: Propose it even if it is significantly worse
        type: boolean
        default: false

permissions: {}

concurrency: proofmark-baseline-${{ github.ref }}

jobs:
  baseline:
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    permissions:
      actions: write # to start the gate on the pull request
      contents: write # its branch
      pull-requests: write
      statuses: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          sparse-checkout: .github/actions/proofmark
          persist-credentials: false
      - uses: ./.github/actions/proofmark
        with:
          command: baseline
          accept-drop: ${{ inputs.accept-drop }}
          suite: ${{ vars.PROOFMARK_SUITE || 'smoke' }}
          directory: .
          source: ${{ vars.PROOFMARK_SOURCE }}
          revision: ${{ vars.PROOFMARK_REVISION }}
        # One line for each `key_env` in proofmark.toml.
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
