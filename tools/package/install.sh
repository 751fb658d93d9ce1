#!/usr/bin/env bash
# Lays out the built library and command under a prefix that can be moved. Run it as
# `./dev install PREFIX`.
#
#   bin/phasor, lib/libphasor.so, lib/pkgconfig/phasor.pc, lib/cmake/phasor/
#   include/phasor/               the public headers, and in third_party/ Abseil's
#   lib/phasor/                   Abseil and Highway, apart from any that the system has
set -euo pipefail
# shellcheck source=tools/env/setup.sh
source "$(dirname "$0")/../env/setup.sh"

prefix=$1
# These are installed with all that they include.
public_headers=(phasor.h bindings/c_api.h)

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
package=$stage/package
mkdir -p "$package"/{bin,include/phasor/third_party,lib/{phasor,pkgconfig,cmake/phasor}}

install_headers() {
  local header abseil_version
  ln -s "$root" "$stage/phasor"
  (cd "$stage" && g++ -std=c++20 -MM -I. -isystem "$toolchain/include" "${public_headers[@]/#/phasor/}") |
    grep -oE '\bphasor/\S+\.h\b' | sort -u | while read -r header; do
    install -D -m 644 "$stage/$header" "$package/include/$header"
  done
  cp -r "$toolchain/include/absl" "$package/include/phasor/third_party/"

  # With other Abseil headers, a program would link and then crash.
  abseil_version=$(awk '$1 == "#define" && $2 == "ABSL_LTS_RELEASE_VERSION" { print $3 }' \
    "$toolchain/include/absl/base/config.h")
  cat >>"$package/include/phasor/phasor.h" <<END

static_assert(ABSL_LTS_RELEASE_VERSION == $abseil_version,
              "libphasor.so needs the Abseil headers in include/phasor/third_party");
END
}

# install_binary BUILT INSTALLED RUNPATH
install_binary() {
  copy_binary "$root/bazel-bin/$1" "$package/$2" "$3" "$package/lib/phasor"
}

install_headers
install_binary tools/package/libphasor.so lib/libphasor.so "\$ORIGIN/phasor"
install_binary tools/cli/phasor bin/phasor "\$ORIGIN/../lib/phasor"
# A linker script, so that one flag links all of Abseil's libraries.
(cd "$package/lib/phasor" && printf 'INPUT(-l:%s)\n' libabsl_* >libphasor_abseil.so)
cp "$root/tools/package/phasor.pc" "$package/lib/pkgconfig/"
cp "$root/tools/package/phasor-config.cmake" "$package/lib/cmake/phasor/"

mkdir -p "$prefix"
# A program that runs from an earlier install keeps its files, as they are replaced, not rewritten.
cp -r --remove-destination "$package/." "$prefix/"
size=$(du --apparent-size -ck "$package"/lib/{libphasor.so,phasor} | awk 'END { printf "%.1f", $1 * 1024 / 1e6 }')
echo "Installed in $prefix. The library with its dependencies takes $size MB."
