# shellcheck shell=bash
# Installs the project's pinned environments on demand, and runs Bazel in them. To be sourced:
#
#   source tools/env/setup.sh
#   use_toolchain
#   bazel test //...

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/phasor
toolchain=$cache/toolchain
# For the tests that need NumPy. `./dev test` installs it.
export PHASOR_PYTHON=$cache/python/bin/python
# What the Python package is built with and tested on.
export PHASOR_BINDINGS_ENV=$cache/bindings

# Public data and models lie beside the checkout. Tests and benchmarks that need them say so.
if [[ -z ${PHASOR_SHARED_DIR:-} && -d $root/../shared ]]; then
  PHASOR_SHARED_DIR=$(realpath "$root/../shared")
  export PHASOR_SHARED_DIR
fi

die() {
  echo "dev: $*" >&2
  exit 1
}

# Makes $cache/NAME hold the packages of tools/env/NAME.txt.
install_environment() (
  local prefix=$cache/$1 pins installer verb=create
  pins=$(grep -v '^#' "$root/tools/env/$1.txt")
  mkdir -p "$cache"
  exec 9>"$prefix.lock"
  flock 9
  [[ -f $prefix/.pins && $(<"$prefix/.pins") == "$pins" ]] && return

  installer=$(type -P micromamba || type -P mamba || type -P conda) ||
    die "needs micromamba, mamba or conda: see" \
      "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  [[ -d $prefix/conda-meta ]] && verb=install
  echo "dev: installing tools/env/$1.txt in $prefix" >&2
  mapfile -t packages <<<"$pins"
  "$installer" "$verb" --yes --quiet --prefix "$prefix" --channel conda-forge --override-channels \
    "${packages[@]}" >&2 || die "could not install tools/env/$1.txt"
  echo "$pins" >"$prefix/.pins"
)

# Makes the environment $1: the peers' packages, and those from PyPI that the file $2 lists.
extend_peers() {
  install_environment peers
  [[ -d $cache/$1 ]] || "$cache/peers/bin/python" -m venv --system-site-packages "$cache/$1"
  "$cache/$1/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check \
    --requirement "$root/$2"
}

# conda-forge has no KissFFT. Phasor needs its headers alone, and Debian's unpack without root.
install_kissfft() (
  local headers=/usr/include/kissfft module=$toolchain/lib/pkgconfig/kissfft-float.pc
  [[ -f $module ]] && return
  if [[ ! -f $headers/kissfft.hh ]]; then
    download=$(mktemp -d)
    trap 'rm -rf "$download"' EXIT
    # Package lists of its own, as a fresh machine has none and only root may make them.
    mkdir -p "$download/lists/partial"
    apt=(apt-get -qq -o "Dir::State::Lists=$download/lists" -o "Dir::Cache=$download"
      -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update >/dev/null 2>&1 || true # one unreachable source need not be the one it is in
    { cd "$download" && "${apt[@]}" download libkissfft-dev && dpkg -x ./*.deb .; } >&2 ||
      die "needs $headers/kissfft.hh: install KissFFT's headers (libkissfft-dev on Debian or" \
        "Ubuntu, kiss-fft-devel on Fedora)"
    headers=$download$headers
  fi
  cp -r "$headers" "$toolchain/include/"
  printf '%s\n' "includedir=$toolchain/include" "libdir=$toolchain/lib" \
    "Name: kissfft" "Description: KissFFT's headers" "Version: 131.1.0" >"$module"
)

use_toolchain() {
  type -P g++ >/dev/null || die "needs g++ 12 or later (on Debian or Ubuntu, 'apt-get install g++')"
  install_environment toolchain
  install_environment audio
  install_kissfft
  export JAVA_HOME=$toolchain/lib/jvm PKG_CONFIG_PATH=$toolchain/lib/pkgconfig:$cache/audio/lib/pkgconfig
  export PATH=$PATH:$toolchain/bin
  # Bazel looks for the libraries anew when this changes.
  PHASOR_TOOLCHAIN_PINS=$(cat "$toolchain/.pins" "$cache/audio/.pins" | cksum)
  export PHASOR_TOOLCHAIN_PINS
}

# Runs Bazel in the current directory's workspace. The package's own `bazel` splits arguments at
# spaces, and its patched install base lies under this output root.
bazel_here() {
  "$toolchain/bin/bazel-real" --output_user_root="$toolchain/share/bazel" "$@"
}

# Runs Bazel in Phasor's workspace.
bazel() (
  cd "$root" && bazel_here "$@"
)

# copy_binary BUILT COPY RUNPATH LIBRARY_FOLDER: a stripped copy that needs nothing from the
# toolchain, whose libraries it finds in that folder by that path.
copy_binary() {
  local library
  strip -o "$2" "$1"
  chmod 755 "$2"
  "$cache/scripts/bin/patchelf" --set-rpath "$3" "$2"
  ldd "$1" | awk '$1 ~ /^lib(absl_|hwy)/ { print $1 }' | while read -r library; do
    strip -o "$4/$library" "$toolchain/lib/$library"
  done
}
