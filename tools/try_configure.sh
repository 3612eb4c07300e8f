#!/bin/bash
# try_configure.sh: CMake must refuse a dependency that is too old, and leave out, with a message, an
# example whose optional library does not fit.
set -euo pipefail
project=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# header PATH LINE...
header() { mkdir -p "$(dirname "$1")" && printf '%s\n' "${@:2}" >"$1"; }

# said WORDS: CMake wraps its lines.
said() {
    tr -s ' \n' ' ' <log | grep -F -- "$1" >/dev/null || { cat log && echo "CMake did not say: $1" && exit 1; } >&2
}

header old/sleef.h '#define SLEEF_VERSION_MAJOR 3' '#define SLEEF_VERSION_MINOR 4'
header old/dnnl.h
header old/dnnl_version.h '#define DNNL_VERSION_MAJOR 2' '#define DNNL_VERSION_MINOR 3'
header old/json-c/json.h
header old/json-c/json_c_version.h '#define JSON_C_MAJOR_VERSION 0' '#define JSON_C_MINOR_VERSION 9'
header old/dlpack/dlpack.h '#define DLPACK_VERSION 050'
cc -shared -xc /dev/null -o old/libempty.so
if cmake -S "$project" -B refused -G Ninja -DAG_DEVELOPER=OFF -DAG_MPI=OFF -DCMAKE_INCLUDE_PATH="$PWD/old" \
    -DAG_openblas_LIBRARY="$PWD/old/libempty.so" -DAG_cblas_LIBRARY="$PWD/old/libempty.so" \
    -DAG_lapacke_LIBRARY="$PWD/old/libempty.so" >log 2>&1; then
    echo "CMake took old dependencies" >&2 && exit 1
fi
said "SLEEF 3.5 or later, but found version '3.4'"
said "oneDNN 2.4 or later, but found version '2.3'"
said "json-c 0.14 or later, but found version '0.9'"
said "DLPack 0.6 or later, but found version '0.5'"
said "CBLAS, but cannot link"
said "LAPACKE 3.4 or later, but cannot link"

header unfit/cvode/cvode.h '#error another version'
cmake -S "$project" -B partial -G Ninja --log-level=NOTICE -DCMAKE_C_FLAGS="-I$PWD/unfit" -DAG_MPI=OFF >log 2>&1
said "Leaving out example_cvode_stiff, for lack of headers of sundials_cvode"
said "Leaving out example_mpi_regression"
grep -q example_cvodes_sensitivities partial/build.ninja
echo "ok: old dependencies are refused, and an unfit one is left out"
