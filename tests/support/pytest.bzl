"""Tests in Python."""

def python_test(name, data = []):
    """Runs pytest on NAME.py, which can import the package phasor."""

    # buildifier: disable=native-sh-test
    native.sh_test(
        name = name,
        srcs = ["//tests/support:pytest.sh"],
        args = ["$(location %s.py)" % name],
        data = data + [name + ".py", "//bindings/python:package"],
        env_inherit = ["PHASOR_BINDINGS_ENV"],
    )
