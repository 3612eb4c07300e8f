#!/bin/bash
# try_debian13.sh ROOT [COMMAND]: runs the README's two commands, or COMMAND, on a copy of this
# checkout in a bare Debian 13, where a missing install step shows. It makes the folder ROOT unless
# that exists, so a second run builds only what has changed. It needs root's rights and mmdebstrap.
set -euo pipefail
root=$(realpath -m "$1")
cd "$(dirname "$0")/.."

# Like the README's reader, it has apt and make. The mirror is the one that this machine uses.
if [ ! -e "$root/ambigrad" ]; then
    mkdir -p "$root"
    # shellcheck disable=SC2046,SC2016
    mmdebstrap --quiet --variant=apt --include=make --dpkgopt=force-unsafe-io trixie "$root" \
        $(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u)
    cp /etc/hosts "$root/etc"
    mkdir "$root/ambigrad"
fi

find "$root/ambigrad" -mindepth 1 -maxdepth 1 ! -name build -exec rm -r {} +
git ls-files -z --cached --others --exclude-standard |
    tar --create --null --ignore-failed-read --files-from=- | tar --extract -C "$root/ambigrad"

# The mounts end with the command. -Og takes the least time for the build and the tests together.
# shellcheck disable=SC2016
inside() {
    unshare --mount bash -ec 'for folder in dev proc sys; do mount --rbind /$folder "$0/$folder"; done
        exec chroot "$0" "$@"' "$root" env -i -C /ambigrad PATH=/usr/sbin:/usr/bin HOME=/root \
        CMAKE_BUILD_TYPE=None CFLAGS='-Og -DNDEBUG' CXXFLAGS=-DNDEBUG bash -c "$1"
}

log=$root/ambigrad.log
inside "${2:-make demo && make test}" 2>&1 | tee "$log" |
    { grep --line-buffered -vE '^(\[[0-9]+/|Selecting|Preparing|Unpacking|Setting up|update-alt|.Reading| +Start )' || true; }
if grep -E ':[0-9]+: warning: |^Leaving out' "$log"; then
    echo "try_debian13.sh: the build warns, or leaves something out" >&2
    exit 1
fi
