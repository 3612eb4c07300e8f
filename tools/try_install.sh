#!/bin/bash
# try_install.sh BUILD ROUTE: builds and runs the quickstart outside the checkout, as a user would:
# as C and as C++, shared and static. ROUTE is prefix, deb or fetch (which takes the last commit).
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$root"/tools/consumer/* "$root"/examples/{quickstart.c,mpi_regression.c,support} .
cp quickstart.c quickstart.cpp
echo "#include <ambigrad/mpi.h>" >with_mpi.cpp

fail() { echo "try_install.sh: $*" >&2 && exit 1; }

run_quickstarts() {
    local program libraries
    for program in "$1"/quickstart-{c,cpp}-{ambigrad,ambigrad_static}; do
        [ "$("$program")" = "-215.6 112 -100" ] || fail "$program gives a wrong gradient"
        libraries=$(ldd "$program")
        case $program in
        *_static) [[ $libraries != *libambigrad* ]] || fail "$program is not static" ;;
        *) [[ $libraries == *libambigrad.so.[0-9]* ]] || fail "$program has no versioned soname" ;;
        esac
        "$root/tools/one_openmp.sh" "$program"
        "$root/tools/run_paths.sh" "$program"
        echo "ok: $program"
    done
}

# on_two_ranks SUFFIX PROGRAM: only rank 0 prints, so ranks that do not see each other print twice.
on_two_ranks() {
    local printed
    printed=$(OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_btl=self,vader \
        OMPI_MCA_pml=ob1 OMPI_MCA_rmaps_base_oversubscribe=1 "mpiexec$1" -n 2 "$2")
    [ "$(grep -c weights <<<"$printed")" = 1 ] || fail "the ranks of $2 do not see each other"
    echo "ok: $2 under mpiexec$1"
}

by_cmake() {
    cmake -B cmake -G Ninja --log-level=WARNING "$@"
    ninja -C cmake --quiet
    run_quickstarts cmake
    cmake/numbers
    cmake/arithmetic
}

# shellcheck disable=SC2086,SC2046
by_pkg_config() {
    local shared static
    PKG_CONFIG_PATH=$(dirname "$(find "$1" -name ambigrad.pc)")
    export PKG_CONFIG_PATH
    local -x LD_LIBRARY_PATH=$PKG_CONFIG_PATH/..
    shared=$(pkg-config --cflags --libs ambigrad)
    static=$(pkg-config --cflags --libs --static ambigrad)
    static=${static/-lambigrad/-l:libambigrad.a}
    mkdir pkg-config
    for pair in "cc c" "c++ cpp"; do
        read -r compiler language <<<"$pair"
        $compiler -Wall -Wextra -Werror quickstart.$language $shared -o pkg-config/quickstart-$language-ambigrad
        $compiler quickstart.$language $static -o pkg-config/quickstart-$language-ambigrad_static
    done
    run_quickstarts pkg-config
    cc mpi_regression.c $(pkg-config --cflags --libs ambigrad-mpi) -o pkg-config/regression
    on_two_ranks "" pkg-config/regression
    for mpi in .mpich .openmpi; do
        "mpicc$mpi" -Wall -Wextra -Werror mpi_regression.c $shared -o pkg-config/regression
        on_two_ranks $mpi pkg-config/regression
        "mpicxx$mpi" -Wall -Werror -fsyntax-only $(pkg-config --cflags ambigrad) with_mpi.cpp
    done
}

installed_in() {
    "$root/tools/run_paths.sh" "$(find "$1" -name libambigrad.so)"
    by_cmake -DCMAKE_PREFIX_PATH="$1" -DMPI_C_COMPILER="$(command -v mpicc.mpich)"
    for program in cmake/regression-{ambigrad-mpi,ambigrad-mpi_static}; do on_two_ranks .mpich "$program"; done
    by_pkg_config "$1"
}

case $2 in
prefix)
    cmake --install "$build" --prefix "$scratch/prefix" >/dev/null
    installed_in "$scratch/prefix"
    ;;
deb)
    # Unpacked, so that the system stays as it is; apt only says whether it could install it.
    cpack --config "$build/CPackConfig.cmake" -B "$scratch"
    apt-get install --simulate -qq ./*.deb
    dpkg-deb --extract ./*.deb unpacked
    installed_in "$scratch/unpacked/usr"
    ;;
fetch)
    # Without pkg-config no test or example library can be found. The parent's fast math and strict C
    # must not reach the library.
    by_cmake -DGIT_URL="file://$root" -DGIT_TAG="$(git -C "$root" rev-parse HEAD)" \
        -DCMAKE_C_FLAGS=-ffast-math -DCMAKE_C_EXTENSIONS=OFF \
        -DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON --no-warn-unused-cli
    ;;
*) fail "no route is called $2" ;;
esac
