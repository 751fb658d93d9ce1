"""Prints 'N passed, N failed' for a CI run, and exits with 1 if anything failed.

    count_results.py EVENTS_DIR STEP=EXIT_STATUS...

A step that ran tests has left Bazel's build events in EVENTS_DIR/STEP.json, and counts as its test
cases. Any other step counts as one.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    if case.find("skipped") is not None or case.get("status") == "notrun":
        return "skipped"
    return "passed"


def count_cases(events: Path) -> Counter[str]:
    total: Counter[str] = Counter()
    for line in events.read_text().splitlines():
        result = json.loads(line).get("testResult")
        if result is None:
            continue
        cases: Counter[str] = Counter()
        for output in result.get("testActionOutput", []):
            if output["name"] == "test.xml":
                report = ElementTree.parse(unquote(urlparse(output["uri"]).path))
                cases.update(outcome(case) for case in report.iter("testcase"))
        # A program can crash or time out with no failed case in its report.
        if result["status"] != "PASSED":
            cases["failed"] = max(cases["failed"], 1)
        total += cases
    return total


def main() -> int:
    total: Counter[str] = Counter()
    for step, _, status in (argument.partition("=") for argument in sys.argv[2:]):
        events = Path(sys.argv[1], f"{step}.json")
        counts = count_cases(events) if events.exists() else Counter(passed=int(status == "0"))
        if status != "0":
            print(f"{step} failed with exit status {status}")
            counts["failed"] = max(counts["failed"], 1)
        total += counts
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
