#!/usr/bin/env bash
# Prints a linker version script that exports Phasor's own symbols from the given object files.
# The rest stays hidden, Protobuf above all, so that a host can bring its own.
set -euo pipefail

# Functions and variables in the namespace phasor, with their vtables, type information, local
# statics and guards; and the C API.
own='^(_Z(T[VIS]|GV)?Z?NK?[RO]?6phasor|phasor_)'
# The inner namespaces that no installed header uses: the names in lower case, other than constants.
private='6phasor\d+(?!ops|transforms|k[A-Z])[a-z]'

echo '{ global:'
nm --extern-only --defined-only --format=just-symbols "$@" |
  grep -E "$own" | grep -Pv "$private" | sort -u | sed 's/$/;/'
echo 'local: *; };'
