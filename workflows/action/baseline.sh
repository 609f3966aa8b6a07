#!/usr/bin/env bash
# Measures a new baseline, and keeps what the command says of it for the summary and the pull request.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

cd "$PROJECT" || exit
folder=$(scratch)
options=()
[[ $ACCEPT_DROP != true ]] || options=(--accept-drop)
code=0
stop_commands
"$PROGRAM" baseline update "$SUITE" "${options[@]}" | tee "$folder/said" || code=$?
resume_commands

# Indented, it stays text whatever a task is called. A description holds 65,536 characters.
{
  echo "\`proofmark baseline update $SUITE\` on $(plain_git rev-parse HEAD):"
  echo
  tr '\r' '\n' <"$folder/said" | LC_ALL=C awk '(size += length + 5) < 60000 { print "    " $0 }'
} >"$folder/report.md"
cat "$folder/report.md" >>"$GITHUB_STEP_SUMMARY"
output report "$folder/report.md"
exit "$code"
