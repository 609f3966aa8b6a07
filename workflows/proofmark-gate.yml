# Gates one commit of one pull request. Starting it for a fork's commit is how a maintainer approves that.
#
# In the branch's rules, require the status "proofmark (BRANCH)" and not this job: GitHub counts a
# skipped job as a pass, whereas a status stays missing or pending until the gate has passed.
name: Proofmark gate
run-name: "Gate #${{ inputs.pull-request }} at ${{ inputs.commit }}"

on:
  workflow_dispatch:
    inputs:
      pull-request:
        description: The pull request's number
        required: true
      commit:
        description: Its head commit, in full, which you have read
        required: true

permissions: {}

concurrency:
  group: proofmark-gate-${{ inputs.pull-request }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: read
      pull-requests: write # the comment
      statuses: write
    steps:
      # The default branch. The action fetches the pull request itself, elsewhere, as data.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          sparse-checkout: .github/actions/proofmark
          persist-credentials: false
      - uses: ./.github/actions/proofmark
        with:
          pull-request: ${{ inputs.pull-request }}
          commit: ${{ inputs.commit }}
          suite: ${{ vars.PROOFMARK_SUITE || 'smoke' }}
          directory: .
          source: ${{ vars.PROOFMARK_SOURCE }}
          revision: ${{ vars.PROOFMARK_REVISION }}
        # One line for each `key_env` in proofmark.toml.
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
