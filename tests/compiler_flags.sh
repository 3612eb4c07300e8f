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

# A slip inside nested ops is one error for each scalar type, and nothing follows from it.
"$cc" -I"$include" -fsyntax-only -xc - 2>"$scratch/log" <<'SLIP' || true
#include <ambigrad/scalar.h>
AG_BODY(slip, { *y = ag_where(1, ag_exp(ag_mul(x[0], x[1] * x[2])), ag_square(x[0])); })
SLIP
errors=$(grep -c 'error:' "$scratch/log")
if [ "$errors" -gt 10 ] || [ "$(grep -c 'error: invalid operands' "$scratch/log")" != "$errors" ]; then
    cat "$scratch/log" >&2
    exit 1
fi
