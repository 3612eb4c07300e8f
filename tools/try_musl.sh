#!/bin/bash
# try_musl.sh BUILD: builds the library against musl, loads it by dlopen, and runs the quickstart.
# Debian has our dependencies for glibc only. So only their headers are used, OpenMP reports one
# thread, and any other call of theirs stops the program.
set -euo pipefail
project=$(realpath "$(dirname "$0")/..")
mkdir -p "$1/include"
cd "$1"

machine=$(gcc -print-multiarch)
ln -sft include /usr/include/{dlpack,json-c,oneapi,dnnl*.h,lapack*.h} /usr/include/"$machine"/openblas-openmp/*.h \
    "$(find /usr/include -name sleef.h)"
cmake -S "$project" -B . -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=musl-gcc \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_COMPILE_WARNING_AS_ERROR=ON -DAG_DEVELOPER=OFF -DAG_MPI=OFF \
    -DCMAKE_INCLUDE_PATH="$PWD/include" -DCMAKE_LIBRARY_PATH="/usr/lib/$machine" \
    -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY
ninja --quiet ambigrad_static

nm --undefined-only libambigrad.a | awk '!seen[$2]++ {
    if ($2 ~ /^omp_/) print "int " $2 "(void) { return 1; }"
    if ($2 ~ /^(Sleef|dnnl|cblas|LAPACKE|json|GOMP)_/) print "void " $2 "(void) { __builtin_trap(); }"
}' >absent.c
musl-gcc -shared -fPIC -I"$project/include" "$project/examples/quickstart.c" absent.c \
    -Wl,--no-undefined,--whole-archive libambigrad.a -Wl,--no-whole-archive -o quickstart.so

musl-gcc -xc - -o load <<'END'
#include <dlfcn.h>
#include <stdio.h>
int main(void) {
    void *library = dlopen("./quickstart.so", RTLD_NOW);
    return library ? ((int (*)(void))dlsym(library, "main"))() : fputs(dlerror(), stderr) | 1;
}
END
[ "$(./load)" = "-215.6 112 -100" ]
echo "ok: the quickstart under musl"
