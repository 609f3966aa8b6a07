#!/usr/bin/env bash
# Finds proofmark, or else the source to build it from and the key of that build in the cache.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

if found=$(command -v -- "${PROGRAM:-proofmark}"); then
  output program "$(realpath -- "$found")"
  exit
fi
[[ -z $PROGRAM ]] || die "'$PROGRAM', the input proofmark, is not a program"

if [[ -n $SOURCE ]]; then
  [[ -n $REVISION ]] || die "set the repository variable PROOFMARK_REVISION to the commit or tag to build"
  source=$(scratch)
  git -C "$source" init --quiet
  GIT_TERMINAL_PROMPT=0 git -C "$source" fetch --quiet --depth 1 -- "$SOURCE" "$REVISION" ||
    die "'$REVISION' cannot be fetched from Proofmark's source: check PROOFMARK_SOURCE and PROOFMARK_REVISION"
  git -C "$source" checkout --quiet --detach FETCH_HEAD
else
  source=$(realpath "$GITHUB_ACTION_PATH/../..")
fi
grep --quiet --no-messages --line-regexp 'name = "proofmark"' "$source/crates/cli/Cargo.toml" ||
  die "there is no proofmark to run: set the repository variables PROOFMARK_SOURCE to the git address of its source and PROOFMARK_REVISION to a commit, or put it on PATH in an earlier step"

# By content, because the checkout of an action has no history.
contents=$(cd "$source" && find Cargo.* crates workflows -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum)
system=$(getconf GNU_LIBC_VERSION)
output source "$source"
output key "proofmark-$(uname -m)-${system// /-}-${contents%% *}"
output program "$RUNNER_TEMP/proofmark-bin/proofmark"
