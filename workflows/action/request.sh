#!/usr/bin/env bash
# Has $COMMIT of $PULL_REQUEST gated: at once for a branch of this repository, and for a fork once a
# maintainer says so. A job's own token starts no workflow by pushing, but it does by dispatching.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

workflow=proofmark-gate.yml
read_pull
BASE_BRANCH=$(field .base.ref)

if is_fork; then
  set_status pending "Waiting for a maintainer to approve this commit"
  cat >>"$GITHUB_STEP_SUMMARY" <<END
### Waiting for a maintainer

This pull request comes from a fork, and gating it spends this repository's model budget.
Read commit $COMMIT, then approve it with:

    gh workflow run $workflow --repo $GITHUB_REPOSITORY -f pull-request=$PULL_REQUEST -f commit=$COMMIT

or with **Run workflow** on [the gate's page]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/workflows/$workflow).
END
  exit
fi

set_status pending "Queued"
dispatch=$(jq --null-input --arg ref "$(field .base.repo.default_branch)" --arg number "$PULL_REQUEST" --arg commit "$COMMIT" \
  '{ref: $ref, inputs: {"pull-request": $number, commit: $commit}}')
api POST "actions/workflows/$workflow/dispatches" "$dispatch" >/dev/null ||
  die "$workflow was not started: it must be on the default branch, and this job needs 'actions: write'"
