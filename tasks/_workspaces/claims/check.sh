#!/bin/sh
# Lint, types and tests. Needs no network.
set -eu
cd "$(dirname "$0")"

ruff format --check .
ruff check .
mypy
pytest -q
