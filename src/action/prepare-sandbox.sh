#!/bin/sh
# Makes bubblewrap work on a runner that GitHub hosts, and throws away after the job.
set -eu

works() { bwrap --unshare-all --ro-bind / / true 2>/dev/null; }
install_bubblewrap() { sudo -n apt-get install -qq -y --no-install-recommends bubblewrap; }

if ! command -v bwrap >/dev/null; then
    install_bubblewrap || { sudo -n apt-get update -qq && install_bubblewrap; }
fi
works && exit

# Ubuntu 24.04 lets a program create user namespaces only if its AppArmor profile says so.
profile="abi <abi/4.0>, profile mini-ork-bwrap $(command -v bwrap) flags=(unconfined) { userns, }"
echo "$profile" | sudo -n apparmor_parser --replace && works && exit
sudo -n sysctl --quiet --write kernel.apparmor_restrict_unprivileged_userns=0
