#!/usr/bin/env bash
# Makes sure that a sandbox can start. Only a throwaway runner of GitHub's is changed to that end.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

empty=$(scratch)

# Leaves what doctor says of the sandbox in $check. Outside a project doctor fails on other counts.
works() {
  local report
  report=$(cd "$empty" && "$PROGRAM" doctor --offline --json) || true
  check=$(jq --exit-status '.checks[] | select(.name == "sandbox")' <<<"$report") || die "'$PROGRAM doctor' did not run"
  [[ $(jq --raw-output .health <<<"$check") == ok ]]
}

give_up() { die "no sandbox can start: $(jq --raw-output .detail <<<"$check")"; }

install_package() {
  sudo apt-get update -qq && sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$1"
}

works && exit
[[ ${RUNNER_ENVIRONMENT:-} == github-hosted ]] || give_up

if ! command -v bwrap >/dev/null; then
  install_package bubblewrap
  works && exit
fi

echo "Allowing user namespaces for bubblewrap alone"
install_package apparmor-profiles &&
  sudo apparmor_parser --replace /usr/share/apparmor/extra-profiles/bwrap-userns-restrict &&
  works && exit

echo "That was not enough: allowing them for every program"
# While the profile is loaded, it still confines what bubblewrap starts.
sudo apparmor_parser --remove /usr/share/apparmor/extra-profiles/bwrap-userns-restrict || true
sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 || true
works || give_up
