#!/bin/bash
# compiler_flags.sh CC CXX LIBRARY: which settings of a user's files the headers take, and refuse.
set -eu
cc=$1 cxx=$2 library=$3
include=$(dirname "$0")/../include
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# object NAME FUNCTION COMPILER FLAG...: compiles a file that includes scalar.h.
object() {
    printf '#include <ambigrad/scalar.h>\nint %s(void) { return 0; }\n' "$2" |
        "${@:3}" -I"$include" -Wall -Wextra -Werror -c - -o "$scratch/$1.o"
}
link() { (cd "$scratch" && "$cxx" "${@/%/.o}" "$library" -o program); }

# refused WORDS COMMAND...
refused() {
    if "${@:2}" 2>"$scratch/log" || ! grep -q -- "$1" "$scratch/log"; then
        echo "not refused with \"$1\": ${*:2}" >&2
        exit 1
    fi
}

for flag in -ffast-math -Ofast -ffinite-math-only; do
    refused -fno-fast-math object fast main "$cc" -xc -E "$flag"
done

object eight main "$cc" -xc -std=c11 -DAG_JET_LANES=8
object eight_too other "$cxx" -xc++ '-DAG_JET_LANES=(2 * 4)'
object four other "$cc" -xc
object own other "$cc" -xc -DAG_JET_LANES=2 -DAG_LOCAL_JETS
link eight eight_too
link eight own
refused AG_JET_LANES link eight four
