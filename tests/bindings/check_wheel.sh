#!/usr/bin/env bash
# Installs the Python package in clean virtual environments, as users do, and tests it there.
#
#   [PYTHON=python3.11] tests/bindings/check_wheel.sh [CHECK...]
#
#   wheel   builds a wheel of this checkout, and installs that
#   git     installs from a Git URL of the last commit, which compiles what no disk cache holds
#   ray     runs the Ray Data example, in a network namespace that has only loopback
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=tools/env/setup.sh
source "$here/../../tools/env/setup.sh"

install_environment bindings
python=${PYTHON:-$PHASOR_BINDINGS_ENV/bin/python}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1

install_wheel() {
  [[ -d $work/dist ]] || venv/bin/pip wheel --no-deps --wheel-dir "$work/dist" "$root"
  venv/bin/pip install --no-compile "$work"/dist/phasor-*.whl "$@"
}

test_installed() {
  if ldd venv/lib/*/site-packages/phasor/_core.so | grep -F -e "$cache" -e 'not found'; then
    die "the package needs a library that it does not hold"
  fi
  venv/bin/python -B -m pytest -q -p no:cacheprovider "$here/python_test.py"
}

check_wheel() {
  install_wheel pytest
  test_installed
}

check_git() {
  venv/bin/pip install --no-compile "git+file://$root@$(git -C "$root" rev-parse HEAD)" pytest
  test_installed
}

check_ray() {
  install_wheel --requirement "$root/examples/ray_data/requirements.txt"
  RAY_TMPDIR=$work unshare --net --map-root-user \
    sh -c 'ip link set lo up && exec "$@"' sh venv/bin/python "$here/ray_check.py"
}

(($#)) || set -- wheel git ray
for check; do
  declare -F "check_$check" >/dev/null || die "there is no check named $check"
  "$python" -m venv "$work/$check/venv"
  (
    cd "$work/$check"
    "check_$check"
  )
  echo "$check: passed"
done
