"""Times Phasor beside its peers, and prints the ratios against the targets.

Name `workloads`, `models`, or any of their groups or members. A model that is named is downloaded
if need be. With no name it times every workload, and every model that needs no download.

Times are medians in microseconds, and a ratio is a peer's time over Phasor's. `prepared` is a
Callable's run into the caller's buffers, `run` is Session::Run, `plan` is Prepare on a new session,
and `copy` is what one thread needs to move as many bytes as the workload reads and writes. For a
model, `start` is the time from the file to the first result, and `MB` is how far the peak memory of
the process rises above what it held before.
"""

import argparse
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

import model_suite
import workload_suite
from report import Row, note


def parse_arguments() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("only", nargs="*", metavar="NAME_OR_GROUP")
    parser.add_argument("--threads", type=int, default=1, choices=range(1, cores + 1), metavar="N")
    parser.add_argument("--no-peers", action="store_true", help="time Phasor alone")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures to FILE")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    return parser.parse_intermixed_args()


def choose(wanted: list[str]) -> tuple[list[Row], list[model_suite.Case]]:
    workloads = [(row, ["workloads", row.group, row.name]) for row in workload_suite.all_rows()]
    models = [(case, ["models", case.group, case.model, case.name]) for case in model_suite.CASES]
    known = dict.fromkeys(word for _, words in [*workloads, *models] for word in words)
    for word in wanted:
        if word not in known:
            note(f"nothing is named {word!r}; there are: {' '.join(known)}")
            sys.exit(2)
    chosen = set(wanted or known)
    return (
        [row for row, words in workloads if chosen.intersection(words)],
        [case for case, words in models if chosen.intersection(words)],
    )


def main() -> int:
    args = parse_arguments()
    rows, cases = choose(args.only)
    if args.only:
        model_suite.download(cases, args.cache)
    # The same cores for everyone.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])

    failed_peers = workload_suite.run(rows, args) if rows else []
    if rows and cases:
        print()
    model_rows = model_suite.run(cases, args) if cases else []
    if not args.no_peers and any(model_suite.RIVAL not in row.peers for row in model_rows):
        failed_peers.append(model_suite.RIVAL)
    rows += model_rows

    if failed_peers:
        print(f"\nThe ratios are incomplete, as these peers failed: {', '.join(failed_peers)}")
    if args.json:
        report = {"threads": args.threads, "rows": [asdict(row) for row in rows]}
        args.json.write_text(json.dumps(report, indent=1) + "\n")
    return 1 if failed_peers or not rows or any(row.error for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
