#!/bin/bash
# lint.sh [BUILD] [CHECK...]: checks the sources, and the libraries built in BUILD. Runs every check
# (or the named ones) even if one fails. LINT_TOOLS names a folder whose bin/ has ruff and mypy,
# and LINT_SKIP a check to leave out.
set -u
cd "$(dirname "$0")/.." || exit
build=${1:-build}
checks=("${@:2}")
[ ${#checks[@]} -gt 0 ] || checks=(format layers links macros symbols python tidy)
python_tools=${LINT_TOOLS:-$build/lint}

sources() { git ls-files --cached --others --exclude-standard -- "$@"; }

# Passes the lines that it is given on as faults.
none() { ! grep .; }

check_format() { sources '*.c' '*.h' '*.inc' '*.cpp' '*.hpp' | xargs clang-format --dry-run -Werror; }

check_tidy() { tools/tidy.py "$build"; }

check_links() { sources '*.md' | xargs tools/check_links.py; }

check_python() {
    if [ ! -x "$python_tools/bin/mypy" ]; then
        if ! command -v micromamba >/dev/null; then
            echo "micromamba is missing: it installs ruff and mypy from conda-forge" >&2
            return 1
        fi
        micromamba create -qy -p "$(realpath -m "$python_tools")" --override-channels \
            -c conda-forge python=3.11 ruff mypy numpy || return
    fi
    "$python_tools/bin/ruff" check . && "$python_tools/bin/ruff" format --check . &&
        "$python_tools/bin/mypy" .
}

check_layers() {
    local order='kernels|ir|backend|core|ops|dual|reverse|batch|plan|sparse|hybrid|control|scalar|trace|formula|check|interop|export' path folder
    for path in src/*/; do
        folder=$(basename "$path")
        if [[ "|$order|" != *"|$folder|"* ]]; then
            echo "$path has no place in the order of folders"
            continue
        fi
        grep -rnE "^\s*#\s*include\s*[\"<](\.\.${order#*"$folder"})/" "$path" |
            sed 's/$/  (not from a folder above)/'
    done | none || return
    grep -rnE "^\s*#\s*include\s*[\"<](\.\./)*(src|${order/|scalar/})/" include |
        sed 's/$/  (a public header includes a private one)/' | none
}

# The macros that the public headers leave defined, in C and in C++: each is an include guard, an op
# under its own name, a name of tools/public-macros.txt, or internal and marked by an underscore.
check_macros() {
    local flags=(-Iinclude -E -dD) defined
    defined=$(cc "${flags[@]}" include/ambigrad/scalar.h &&
        c++ "${flags[@]}" -xc++ include/ambigrad/ambigrad.hpp) || return
    awk '/^# [0-9]+ "/ { ours = $3 ~ /include\/ambigrad\//; next }
        { name = $2; sub(/\(.*/, "", name) }
        $1 == "#define" && ours { left[name] }
        $1 == "#undef" { delete left[name] }
        END { for (name in left) print name }' <<<"$defined" |
        grep -vE '^(AMBIGRAD_\w*H(PP)?|AG_\w*_|ag_[a-z0-9_]*)$' | grep -vxFf tools/public-macros.txt |
        sort | sed 's/$/ leaks from the public headers: undefine it, or end it in an underscore/' | none
}

check_symbols() {
    local shared static
    shared=$(nm -D --defined-only "$build/libambigrad.so") || return
    static=$(nm -g --defined-only "$build/libambigrad.a") || return
    # The compiler makes a lock for each named OpenMP critical section.
    printf '%s\n' "$shared" "$static" |
        awk 'NF == 3 && $3 !~ /^(\.gomp_critical_user_)?ag_/ { print $3 " does not start with ag_" }' | none
}

tools/setup.sh clang-format clang-tidy libomp-dev python3 || exit
failed=()
for check in "${checks[@]}"; do
    [ "$check" != "${LINT_SKIP:-}" ] || continue
    echo "== $check"
    "check_$check" || failed+=("$check")
done
[ ${#failed[@]} -eq 0 ] || { echo "lint failed: ${failed[*]}" >&2; exit 1; }
