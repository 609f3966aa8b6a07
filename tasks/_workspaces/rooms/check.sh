#!/bin/sh
# Lint, types and tests. Needs no network.
set -eu
cd "$(dirname "$0")"
PATH="$PWD/node_modules/.bin:$PATH"

biome check --error-on-warnings .
tsc
vitest run
