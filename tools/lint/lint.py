"""Checks the format, style and types of the given files, or of the whole project.

Run it as `./dev lint [FILE...]`, which puts the pinned linters on PATH.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

GCC_ONLY_FLAGS = {"-fno-canonical-system-headers", "-Wno-free-nonheap-object"}
# Highway compiles a kernel once for each instruction set; reading it once is enough. Warnings are
# the business of the compiler that builds the project.
TIDY_FLAGS = ["--extra-arg=-DHWY_COMPILE_ONLY_STATIC", "--extra-arg=-w"]
# Bazel shows the compiler a header as .../_virtual_includes/TARGET/phasor/PACKAGE/FILE.
BUILD_PREFIX = re.compile(r"\S*/(_virtual_includes/[^/]+/phasor|execroot/phasor)/(\./)?")
FINDING_START = re.compile(r"^(?=\S+:\d+:\d+: (?:error|warning): )", re.MULTILINE)


def passes(*command: str) -> bool:
    return subprocess.run(command, check=False).returncode == 0


def bazel(*arguments: str) -> str:
    """What Bazel prints. It goes on past a broken target, whose files then lack a command."""
    command = ["./dev", "bazel", *arguments, "--ui_event_filters=-info", "--noshow_progress"]
    return subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True).stdout


def write_compile_commands(sources: list[str]) -> set[str]:
    """Writes compile_commands.json, and returns the sources that it covers."""
    owners = f"kind(cc_, same_pkg_direct_rdeps(set({' '.join(sources)})))"
    targets = bazel("query", "--keep_going", owners).split()
    if not targets:
        return set()
    headers_only = "--output_groups=compilation_prerequisites_INTERNAL_"
    bazel("build", "--keep_going", "--show_result=0", headers_only, *targets)
    compiles = f"mnemonic(CppCompile, set({' '.join(targets)}))"
    graph = bazel("aquery", "--keep_going", "--output=jsonproto", "--noinclude_artifacts", compiles)
    directory = bazel("info", "execution_root").strip()

    entries = {}
    for action in json.loads(graph).get("actions", []):
        arguments = [word for word in action["arguments"] if word not in GCC_ONLY_FLAGS]
        source = arguments[arguments.index("-c") + 1]
        entries[source] = {"directory": directory, "file": source, "arguments": arguments}
    Path("compile_commands.json").write_text(json.dumps(list(entries.values()), indent=1))
    return set(entries)


def clang_tidy(files: list[str]) -> bool:
    """Checks each source with the headers that it includes, and prints each finding once."""
    built = write_compile_commands(files)
    unbuilt = [file for file in files if file not in built]
    for file in unbuilt:
        print(f"{file}: error: no Bazel target compiles this file")

    def check(file: str) -> subprocess.CompletedProcess[str]:
        command = ["clang-tidy", "--quiet", "-p", ".", "--config-file=.clang-tidy", *TIDY_FLAGS]
        return subprocess.run([*command, file], check=False, capture_output=True, text=True)

    clean = not unbuilt
    seen: set[str] = set()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for result in pool.map(check, [file for file in files if file in built]):
            if result.returncode == 0:
                continue
            clean = False
            report = BUILD_PREFIX.sub("", result.stdout or result.stderr)
            for finding in FINDING_START.split(report):
                headline = finding.partition("\n")[0]
                if headline not in seen:
                    seen.add(headline)
                    print(finding, end="", flush=True)
    return clean


def clang_format(files: list[str]) -> bool:
    return passes("clang-format-14", "--dry-run", "--Werror", "--ferror-limit=1", *files)


def buildifier(files: list[str]) -> bool:
    # The native rules are the only ones that need no download.
    rules = ["binary", "info", "library", "test", "toolchain", "toolchain-suite"]
    warnings = "--warnings=-native-py," + ",".join(f"-native-cc-{rule}" for rule in rules)
    return passes("buildifier", "--mode=check", "--lint=warn", warnings, *files)


def ruff(files: list[str]) -> bool:
    return passes("ruff", "check", "-q", *files) & passes("ruff", "format", "-q", "--diff", *files)


def mypy(files: list[str]) -> bool:
    """Tests need no annotations. Folders are checked apart, as their scripts may share names."""
    folders: dict[Path, list[str]] = {}
    for file in files:
        if "tests" not in Path(file).parts:
            folders.setdefault(Path(file).parent, []).append(file)
    results = [passes("mypy", "--no-error-summary", *scripts) for scripts in folders.values()]
    return all(results)


def shellcheck(files: list[str]) -> bool:
    return passes("shellcheck", "--external-sources", *files)


LINTERS: dict[Callable[[list[str]], bool], list[str]] = {
    clang_format: ["*.c", "*.cc", "*.h", "*.proto"],
    buildifier: ["*.bazel", "*.bzl", "WORKSPACE", "*/WORKSPACE"],
    ruff: ["*.py", "*.pyi"],
    mypy: ["*.py"],
    shellcheck: ["*.sh", "dev", ".ci/run"],
    clang_tidy: ["*.c", "*.cc"],
}


def project_files(paths: Iterable[str]) -> list[str]:
    """The files at or below `paths` that Git does not ignore, relative to the root."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths]
    listing = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True)
    if listing.returncode != 0:
        sys.exit(listing.returncode)
    return sorted(file for file in listing.stdout.split("\0") if os.path.isfile(file))


def main() -> int:
    paths = [os.path.realpath(path) for path in sys.argv[1:]]
    for path in paths:
        if not os.path.exists(path):
            sys.exit(f"lint: {path} does not exist")
    os.chdir(ROOT)
    files = project_files(paths)
    failed = []
    for linter, patterns in LINTERS.items():
        chosen = [file for file in files if any(fnmatch(file, pattern) for pattern in patterns)]
        if chosen and not linter(chosen):
            failed.append(linter.__name__.replace("_", "-"))
    print(f"lint: {', '.join(failed)} failed" if failed else f"lint: {len(files)} files are clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
