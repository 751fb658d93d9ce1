#!/usr/bin/env bash
# Builds and runs sample.cc outside the checkout, in each way that users can depend on Phasor.
#
#   tests/packaging/check.sh [CHECK...]
#
# With no arguments it runs those on the installed package, which take under a minute. `workspace`
# and `module` each compile the library anew, from a Git URL of this checkout's last commit.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=tools/env/setup.sh
source "$here/../../tools/env/setup.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=$work/moved
host=$cache/consumers

# Every check uses a prefix that was moved after the install.
use_package() {
  install_environment consumers
  [[ -d $prefix ]] || { "$root/dev" install "$work/installed" && mv "$work/installed" "$prefix"; }
  read -ra package_flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig PATH=$PATH:$toolchain/bin \
    pkg-config --cflags --libs phasor)
}

check_pkg_config() {
  use_package
  g++ -std=c++20 "${package_flags[@]}" "$here/sample.cc" -o sample
  ./sample
  "$prefix/bin/phasor" show model.pb
  if ldd sample "$prefix/bin/phasor" | grep -F -e "$cache" -e 'not found'; then
    die "the package needs a library that it does not hold"
  fi
}

check_exports() {
  use_package
  nm --dynamic --defined-only --demangle --format=just-symbols "$prefix/lib/libphasor.so" >exports
  grep -q '^phasor::Session::Run' exports
  if grep -Ev '(^|[ *&])phasor(::|_)' exports || grep -F 'google::protobuf' exports; then
    die "libphasor.so exports symbols of other libraries"
  fi
}

check_cmake() {
  use_package
  PATH=$host/bin:$PATH
  cmake -S "$here" -B . -DCMAKE_PREFIX_PATH="$prefix" --log-level=WARNING
  cmake --build .
  ./sample
}

# The host has another version of Protobuf, and registers Phasor's own schema with it.
check_host_protobuf() {
  use_package
  ln -s "$root" phasor
  "$host/bin/protoc" --cpp_out="$work" phasor/proto/graph.proto
  rm phasor
  g++ -std=c++20 "$here/sample.cc" "$work/phasor/proto/graph.pb.cc" -I"$work" "${package_flags[@]}" \
    -idirafter "$host/include" -L"$host/lib" -Wl,-rpath,"$host/lib" -lprotobuf -o sample
  ./sample
}

# Builds and runs the sample in a workspace whose dependency on Phasor is already declared.
run_bazel_consumer() {
  cp "$here/sample.cc" .
  echo 'cc_binary(name = "sample", srcs = ["sample.cc"], deps = ["@phasor"])' >BUILD.bazel
  echo 'build --cxxopt=-std=c++20' >>.bazelrc
  use_toolchain
  trap 'bazel_here clean --expunge' EXIT
  bazel_here run //:sample
}

# What stands in for the repositories that Bazel itself would download.
offline=$root/tools/bazel/offline

check_workspace() {
  echo 'common --noenable_bzlmod' >.bazelrc
  cat >WORKSPACE <<END
[local_repository(name = name, path = "$offline") for name in ["bazel_skylib", "rules_cc", "rules_python"]]

load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")
git_repository(name = "phasor", remote = "file://$root", commit = "$(git -C "$root" rev-parse HEAD)")

load("@phasor//tools/bazel:deps.bzl", "phasor_dependencies")
phasor_dependencies()
END
  run_bazel_consumer
}

check_module() {
  local module
  use_toolchain
  mkdir "$work/registry"
  echo "common --registry=file://$work/registry --lockfile_mode=off --noenable_workspace" >.bazelrc
  # The modules that Bazel 7's built-in one depends on.
  for module in apple_support buildozer protobuf rules_{cc,java,license,proto,python} zlib; do
    cp -r "$offline" "$work/$module"
    echo "module(name = '$module')" >"$work/$module/MODULE.bazel"
    echo "common --override_module=$module=$work/$module" >>.bazelrc
  done
  cp -r "$toolchain"/share/bazel/install/*/platforms "$work/"
  printf '%s\n' "module(name = 'platforms')" \
    "use_repo(use_extension('//host:extension.bzl', 'host_platform'), 'host_platform')" \
    >"$work/platforms/MODULE.bazel"
  echo "common --override_module=platforms=$work/platforms" >>.bazelrc

  cat >MODULE.bazel <<END
bazel_dep(name = "phasor")
git_override(module_name = "phasor", remote = "file://$root", commit = "$(git -C "$root" rev-parse HEAD)")
END
  run_bazel_consumer
}

(($#)) || set -- pkg_config exports cmake host_protobuf
for check; do
  declare -F "check_$check" >/dev/null || die "there is no check named $check"
  mkdir "$work/$check"
  (
    cd "$work/$check"
    "check_$check"
  )
  echo "$check: passed"
done
