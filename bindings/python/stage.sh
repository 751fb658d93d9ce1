#!/usr/bin/env bash
# Builds the Python package, and lays it out in a folder with the libraries that it needs.
#
#   bindings/python/stage.sh FOLDER
set -euo pipefail
# shellcheck source=tools/env/setup.sh
source "$(dirname "$0")/../../tools/env/setup.sh"

package=$1
built=$root/bazel-bin/bindings/python/phasor
use_toolchain
install_environment bindings
install_environment scripts
# pip builds in a copy that it deletes, so a first build leaves no server or outputs behind.
[[ -e $root/bazel-bin ]] || trap 'bazel clean --expunge' EXIT
bazel build //bindings/python:package

mkdir -p "$package/_libs"
cp "$root"/bindings/python/phasor/{*.py,*.pyi,py.typed} "$built/ops.py" "$package/"
copy_binary "$built/_core.so" "$package/_core.so" "\$ORIGIN/_libs" "$package/_libs"
