#!/usr/bin/env bash
# Runs pytest under Bazel, on the package among the test's files.
PYTHONPATH=$PWD/bindings/python exec "${PHASOR_BINDINGS_ENV:?run ./dev test}/bin/python" -B -m pytest \
  -q -p no:cacheprovider --basetemp="$TEST_TMPDIR/pytest" --junitxml="$XML_OUTPUT_FILE" "$@"
