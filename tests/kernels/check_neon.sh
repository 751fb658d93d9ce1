#!/usr/bin/env bash
# Cross-compiles the kernels and their tests for Arm, and runs them on an emulated Cortex-A72.
# Run it as `./dev check-neon`.
set -euo pipefail
arm=$1 toolchain=$2
cd "$(dirname "$0")/../.."
gtest=/usr/src/googletest/googletest
if ! type -P aarch64-linux-gnu-g++ qemu-aarch64 >/dev/null || [[ ! -d $gtest ]]; then
  echo "check-neon: needs 'apt-get install g++-aarch64-linux-gnu qemu-user googletest'" >&2
  exit 1
fi

build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
ln -s "$PWD" "$build/phasor"
# Abseil's headers alone, which the reference FFT sees and does not link.
ln -s "$toolchain/include/absl" "$toolchain/include/kissfft" "$build"
flags=(-std=c++20 -O2 -ffp-contract=off -DNDEBUG -Wno-psabi -I. -I"$build" -I"$arm/include"
  -I"$gtest" -I"$gtest/include")

compile() { aarch64-linux-gnu-g++ -c "${@:3}" "$2" -o "$1/${2//\//_}.o"; }
export -f compile
printf '%s\n' kernels/*.cc tests/kernels/*.cc runtime/reference_fft.cc "$gtest"/src/gtest{-all,_main}.cc |
  xargs -P "$(nproc)" -I{} bash -c 'compile "$@"' compile "$build" {} "${flags[@]}"
aarch64-linux-gnu-g++ "$build"/*.o -L"$arm/lib" -lhwy -Wl,-rpath,"$arm/lib" -o "$build/tests"
PHASOR_EMULATED=1 qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu "$build/tests" "${@:3}"
