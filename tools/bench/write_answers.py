"""Writes each workload's inputs, and NumPy's answer in double precision, for workloads_bench.

    write_answers.py DIRECTORY NAME...

`peers` and `workloads` are the public definitions, found through PYTHONPATH.
"""

import sys
from pathlib import Path

import numpy as np
from peers import numpy_namespace
from workloads import WORKLOADS


def main() -> None:
    directory, names = Path(sys.argv[1]), sys.argv[2:]
    for workload in WORKLOADS:
        if workload.name not in names:
            continue
        inputs = workload.inputs()
        for index, array in enumerate(inputs):
            np.save(directory / f"{workload.name}.input{index}.npy", array)
        precise = [array.astype(np.result_type(array, np.float64)) for array in inputs]
        answer = workload.function(numpy_namespace(), *precise)
        single = np.complex64 if np.iscomplexobj(answer) else np.float32
        np.save(directory / f"{workload.name}.answer.npy", answer.astype(single))


if __name__ == "__main__":
    main()
