#!/bin/sh
# Format, lint and tests. Needs no network.
set -eu
cd "$(dirname "$0")"

cargo fmt --check
cargo clippy --offline --quiet --all-targets -- -D warnings
cargo test --offline --quiet
