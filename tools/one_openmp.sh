#!/bin/bash
# one_openmp.sh PROGRAM: fails unless it loads one OpenMP runtime, and no OpenBLAS with its own threads.
set -euo pipefail
files=$(ldd "$1" | awk '$3 ~ /^\// { print $3 }' | xargs realpath | sort -u)
if [ "$(grep -cE '/lib[gi]?omp[0-9]*[-.]' <<<"$files")" != 1 ] || grep -q 'openblas-pthread/libopenblas' <<<"$files"; then
    printf '%s does not load exactly one pool of threads:\n%s\n' "$1" "$files" >&2
    exit 1
fi
