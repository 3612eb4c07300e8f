#!/bin/bash
# run_paths.sh FILE...: fails if a library or program has a run path with an empty or a relative
# entry. The loader would look for libraries in the current folder.
set -euo pipefail
for file in "$@"; do
    path=$(readelf --dynamic "$file" | sed -nE 's/.*\(R(UN)?PATH\).*\[(.*)\]$/:\2/p')
    if grep -qE ':($|[^/$])' <<<"$path"; then
        echo "$file has the run path [${path#:}]" >&2
        exit 1
    fi
done
