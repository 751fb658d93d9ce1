"""Times every op beside the faster of NumPy (or SciPy) and PyTorch, and lists the worst ratios."""

import argparse
import os
import sys
from pathlib import Path

# Each library reads these as it loads.
AVX2_ONLY = {
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
}
AVX2_ONLY_IN_GLIBC = "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-AVX512CD"
# One heap of huge pages that never shrinks, so that neither side's time is that of page faults, or
# depends on the pages that it happens to get.
ONE_HEAP = f"glibc.malloc.mmap_max=0:glibc.malloc.hugetlb=1:glibc.malloc.trim_threshold={1 << 32}"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench-ops", description=__doc__)
    parser.add_argument(
        "ops", nargs="*", metavar="OP", help='an op, or "interfaces"; by default all'
    )
    parser.add_argument("--threads", type=int, default=1, metavar="N")
    parser.add_argument("--avx2", action="store_true", help="keep both sides from using AVX-512")
    parser.add_argument(
        "--sizes", nargs="+", choices=["large", "small"], default=["large", "small"]
    )
    parser.add_argument("--types", nargs="+", metavar="DTYPE")
    parser.add_argument(
        "--below",
        type=float,
        default=1,
        metavar="RATIO",
        help="list the cases under this ratio (1)",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every time to this file")
    parser.add_argument(
        "--again", type=Path, metavar="FILE", help="time only what such a file has under --below"
    )
    parser.add_argument("--built", type=Path, required=True, help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    environment = dict(os.environ) | {"GLIBC_TUNABLES": ONE_HEAP}
    environment |= dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], str(options.threads))
    environment["PYTHONPATH"] = str(options.built / "bindings/python")
    if options.avx2:
        environment |= AVX2_ONLY
        environment["GLIBC_TUNABLES"] += ":" + AVX2_ONLY_IN_GLIBC
        environment["LD_PRELOAD"] = str(options.built / "tools/bench/ops/libavx2_only.so")
    script = str(Path(__file__).with_name("measure.py"))
    os.execve(sys.executable, [sys.executable, "-B", script, *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
