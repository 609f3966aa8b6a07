#!/usr/bin/env bash
# Opens a pull request with the new baseline, or updates the open one, and has it gated.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

cd "$PROJECT" || exit
remote=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
branch=proofmark/baseline/$BASE_BRANCH/$SUITE
title="Refresh the baseline of $SUITE"

plain_git add --force "baselines/$SUITE.json"
if plain_git diff --cached --quiet; then
  echo "The baseline has not changed"
  exit
fi
plain_git commit --quiet --message "$title"
commit=$(plain_git rev-parse HEAD)

old=$(remote_git ls-remote "$remote" "refs/heads/$branch" | cut -f 1)
if [[ -n $old ]]; then
  remote_git fetch --quiet --no-tags "$remote" "$old"
  people=$(plain_git log --format='%ae%n%ce' "HEAD..$old" | sed '/^bot@proofmark\.invalid$/d')
  [[ -z $people ]] || die "$branch has commits that a person added: merge it or delete it, then run this again"
fi
if [[ -n $old ]] && plain_git diff --quiet "$old" HEAD; then
  commit=$old
else
  remote_git push --quiet --force-with-lease="refs/heads/$branch:$old" "$remote" "HEAD:refs/heads/$branch"
fi

open_number() {
  local head
  head=$(jq --null-input --raw-output --arg head "${GITHUB_REPOSITORY%/*}:$branch" '$head | @uri')
  api GET "pulls?state=open&head=$head" | jq --raw-output '.[0].number // empty'
}
text=$(jq --null-input --arg title "$title" --rawfile body "$REPORT" '$ARGS.named')
number=$(open_number)
if [[ -n $number ]]; then
  api PATCH "pulls/$number" "$text" >/dev/null
else
  # If an answer is lost, the second try is refused as a duplicate.
  new=$(jq --arg head "$branch" --arg base "$BASE_BRANCH" '. + $ARGS.named' <<<"$text")
  number=$(api POST pulls "$new" | jq --raw-output .number) || number=$(open_number)
  [[ -n $number ]] ||
    die "no pull request was opened: in the repository's settings for Actions, allow them to create pull requests"
fi

PULL_REQUEST=$number COMMIT=$commit bash "$(dirname "$0")/request.sh"
