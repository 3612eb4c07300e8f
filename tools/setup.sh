#!/bin/sh
# setup.sh [PACKAGE...]: installs those of tools/packages.txt, and the named ones, that are missing.
# The name @optional stands for those of tools/optional-packages.txt.
set -eu
listed() { grep -v '^#' "$(dirname "$0")/$1" | tr '\n' ' '; }
packages=$(listed packages.txt)
for name in "$@"; do
    [ "$name" != @optional ] || name=$(listed optional-packages.txt)
    packages="$packages $name"
done

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. The build needs the equivalents of:"
    echo "  $packages"
    exit 0
fi

missing=
for package in $packages; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

sudo=
if [ "$(id -u)" != 0 ]; then
    sudo=sudo
    if ! command -v sudo >/dev/null; then
        echo "Packages are missing, and so is sudo. As root, run: apt-get install$missing" >&2
        exit 1
    fi
fi
echo "Installing${sudo:+ through sudo}:$missing"
$sudo apt-get update -qq
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing
