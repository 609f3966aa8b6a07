#!/usr/bin/env bash
# Packs the job's runs, which would otherwise vanish with it.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

cd "$PROJECT" || exit
[[ -d .proofmark ]] || exit 0
file=$(scratch)/runs.pack
if inert "$PROGRAM" pack --all --out "$file"; then
  output file "$file"
else
  annotate warning "the runs could not be packed, so there is no artifact"
fi
