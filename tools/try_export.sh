#!/bin/bash
# try_export.sh BUILD cortex_m7|casadi [PYTHON]: runs the C of examples/export_quadrotor.c where its
# users would, on an emulated microcontroller or in CasADi. BUILD has that example and the library.
set -euo pipefail
project=$(realpath "$(dirname "$0")/..")
build=$(realpath "$1")
sources=$project/tests/export/elsewhere
python=${3:-python3}
strictly=(-O2 -Wall -Wextra -Werror)
most_bytes_for_duals=22000

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"
"$build/examples/export_quadrotor"

# on_cortex_m7 NAME SOURCE...: links them without an operating system, and runs them.
on_cortex_m7() {
    arm-none-eabi-gcc -mcpu=cortex-m7 -mfloat-abi=hard -mfpu=fpv5-d16 "${strictly[@]}" -I. \
        -I"$project/include" -nostartfiles --specs=nano.specs -ffunction-sections \
        -Wl,--gc-sections,-e,reset,-u,vectors,--section-start=.vectors=0 \
        "$sources/start.c" "${@:2}" -lm -o "$1"
    arm-none-eabi-size "$1"
    timeout 60 qemu-system-arm -machine mps2-an500 -display none -nic none -semihosting -kernel "$1"
}

try_cortex_m7() {
    for name in quadrotor_point quadrotor_slopes; do
        od -An -v -j128 -w8 -tf8 $name.npy | sed 's/$/,/' >$name.inc
    done
    on_cortex_m7 controller.elf "$sources/controller.c" quadrotor_jacobian.c
    on_cortex_m7 duals.elf "$sources/duals.c"
    [ "$(arm-none-eabi-size duals.elf | awk 'NR == 2 { print $1 + $2 }')" -le $most_bytes_for_duals ]
}

try_casadi() {
    cc -I"$project/include" "$sources/sparse_stage.c" -L"$build" -Wl,-rpath,"$build" -lambigrad
    ./a.out
    cc -std=c99 -pedantic "${strictly[@]}" -shared -fPIC ./*.c -lm -o exported.so
    "$python" -B "$sources/with_casadi.py"
}

"try_$2"
