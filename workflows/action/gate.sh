#!/usr/bin/env bash
# Runs the gate, which writes the summary and the comment itself, and ends with its exit code.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

cd "$PROJECT" || exit
# The gate tells projects apart by their place in the workspace, and gives each its own comment.
GITHUB_WORKSPACE=$(plain_git rev-parse --show-toplevel)
export GITHUB_WORKSPACE
code=0
inert "$PROGRAM" gate "$SUITE" --base "$BASE" --comment || code=$?
output code "$code"
exit "$code"
