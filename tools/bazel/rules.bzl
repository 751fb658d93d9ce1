"""The project's C++ rules: one include prefix and one set of flags."""

# Here and not in .bazelrc, so that they hold in a workspace that depends on Phasor too.
_FLAGS = [
    "-Wall",
    "-Wextra",
    # g++ reports this falsely wherever an empty absl::InlinedVector is moved.
    "-Wno-maybe-uninitialized",
    "-Wno-missing-field-initializers",
    "-Wno-psabi",
    # g++ would otherwise fuse multiplies and adds that the source keeps apart.
    "-ffp-contract=off",
]

# For code that runs once per graph, where build time and size matter more than speed.
COLD = ["-O1"]

def phasor_library(name, copts = [], **kwargs):
    """A library whose headers are included as "phasor/<package>/<file>"."""
    native.cc_library(
        name = name,
        copts = _FLAGS + copts,
        include_prefix = "/".join(["phasor"] + ([native.package_name()] if native.package_name() else [])),
        # As shared objects, several would each hold a copy of the static Protobuf.
        linkstatic = True,
        **kwargs
    )

def phasor_binary(name, copts = [], **kwargs):
    native.cc_binary(name = name, copts = _FLAGS + copts, **kwargs)

def phasor_test(name, deps = [], copts = [], **kwargs):
    """A GoogleTest program. Its own code is not optimised, as that would take longer than it saves."""
    native.cc_test(
        name = name,
        copts = _FLAGS + ["-O0"] + copts,
        deps = deps + [Label("@gtest//:main")],
        **kwargs
    )
