#!/usr/bin/env bash
# Turns the gate's exit code into the commit's status. Nothing but a pass is a success.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

case $GATE_CODE in
  0) set_status success "Passed" ;;
  1) set_status failure "Regressed" ;;
  2) set_status error "Bad input: see the job's log" ;;
  3) set_status error "Inconclusive" ;;
  *) set_status error "The gate did not finish" ;;
esac
