#!/usr/bin/env bash
# Builds $SOURCE into $PROGRAM.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

command -v cargo >/dev/null || die "building proofmark takes Rust: install it in an earlier step"
target=$(scratch)
cd "$SOURCE" || exit
cargo build --locked --release --bin proofmark --target-dir "$target"
install -D "$target/release/proofmark" "$PROGRAM"
rm -r "$target"
