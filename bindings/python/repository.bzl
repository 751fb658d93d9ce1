"""Repository rule: nanobind, and the headers of Python and NumPy."""

_BUILD = """
cc_library(
    name = "nanobind",
    srcs = glob(["nanobind/src/*"], exclude = ["nanobind/src/nb_combined.cpp"]),
    hdrs = glob(["nanobind/**/*.h", "numpy/**/*.h", "python/**/*.h"]),
    copts = ["-fno-strict-aliasing", "-fvisibility=hidden"],
    includes = ["nanobind/include", "nanobind/ext/robin_map/include", "numpy", "python"],
    linkstatic = True,
    visibility = ["//visibility:public"],
)
"""

def _impl(ctx):
    prefix = ctx.getenv("PHASOR_BINDINGS_ENV")
    if not prefix or not ctx.path(prefix + "/.pins").exists:
        fail("the Python package is built through ./dev or pip, which install what it needs")
    ctx.watch(prefix + "/.pins")
    result = ctx.execute([
        prefix + "/bin/python",
        "-Ic",
        "import sysconfig as s; print(s.get_path('platlib')); print(s.get_path('include'))",
    ])
    if result.return_code != 0:
        fail(result.stderr)
    packages, headers = result.stdout.splitlines()
    ctx.symlink(packages + "/nanobind", "nanobind")
    ctx.symlink(packages + "/numpy/_core/include", "numpy")

    # A wheel is built for the Python that asks for it.
    ctx.symlink(ctx.getenv("PHASOR_PYTHON_HEADERS") or headers, "python")
    ctx.file("BUILD.bazel", _BUILD)

nanobind_repository = repository_rule(implementation = _impl, configure = True)
