#!/usr/bin/env bash
# Runs the built fuzzer for `./dev fuzz`, from the project's root.
#
#   fuzz.sh FUZZER FOLDER [READER...] [--seconds N] [FILE...] [-LIBFUZZER_FLAG=VALUE...]
set -euo pipefail

fuzzer=$1 folder=$2 seconds=60 readers=() files=() flags=()
shift 2
while (($#)); do
  case $1 in
    phasor | onnx | tensorflow | npy) readers+=("$1") ;;
    --seconds)
      [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || { echo "dev fuzz: --seconds takes a count" >&2 && exit 2; }
      seconds=$2
      shift
      ;;
    -[!-]*=*) flags+=("$1") ;;
    *)
      [[ -f $1 ]] || { echo "dev fuzz: '$1' is not a reader or a file" >&2 && exit 2; }
      files+=("$(realpath "$1")")
      ;;
  esac
  shift
done
((${#readers[@]})) || readers=(phasor onnx tensorflow npy)

cd "$(dirname "$0")/../.."
# The prebuilt libraries do not tell ASan when a container grows.
export ASAN_OPTIONS=detect_container_overflow=0:quarantine_size_mb=64:malloc_context_size=8
export UBSAN_OPTIONS=print_stacktrace=1
for reader in "${readers[@]}"; do
  # Tensors are held to a few megabytes, so a large allocation has passed the library's checks.
  common=(--reader="$reader" -timeout=25 -malloc_limit_mb=256 "${flags[@]}")
  if ((${#files[@]})); then
    "$fuzzer" "${common[@]}" "${files[@]}"
    continue
  fi
  mkdir -p "$folder/$reader"
  "$fuzzer" "${common[@]}" --seeds="$folder/$reader" -max_total_time="$seconds" -max_len=16384 \
    -print_funcs=0 -print_final_stats=1 -artifact_prefix="$folder/$reader-" "$folder/$reader"
done
