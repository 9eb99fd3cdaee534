"""The Vendi Score of 768-dimensional f32 vectors: the `vendi` crate and `divlab.vendi` against vendi-score.

pip install vendi-score .
python scripts/bench/score.py

The peer's two ways, score_X and score_dual, are each used where they are the faster. It also runs on one thread,
since the thread pools of NumPy and SciPy can slow each other down.
"""

import random
import sys
import tempfile
from array import array
from functools import partial
from pathlib import Path

import measure
from measure import Trial

DIMENSIONS = 768
REPEATS = {16: 2000, 80: 300, 10_000: 9}
IN_PYTHON = """
import statistics, sys, timeit
import numpy as np

x = np.fromfile(sys.argv[1], np.float32).reshape(-1, int(sys.argv[2]))
if sys.argv[4] == "divlab":
    from divlab import vendi as score
else:
    from vendi_score import vendi
    score = vendi.score_X if len(x) <= x.shape[1] else vendi.score_dual
print(score(x), flush=True)
print(statistics.median(timeit.repeat(lambda: score(x), number=1, repeat=int(sys.argv[3]))))
"""


def trial(command: list[object], scores: list[float]) -> Trial:
    process = measure.run(command)
    scores.append(float(process.lines[0]))
    return Trial(1 / float(process.lines[1]), process.first_line_seconds, process.peak_mb)


def main() -> None:
    arguments = measure.parser(__doc__, rounds=3).parse_args()
    program = measure.build(arguments)["time_score"]
    generator = random.Random(1)
    with tempfile.NamedTemporaryFile() as file:
        for n, repeats in REPEATS.items():
            Path(file.name).write_bytes(array("f", (generator.gauss(0.5, 1) for _ in range(n * DIMENSIONS))))
            inputs: list[object] = [file.name, DIMENSIONS, repeats]
            python = [sys.executable, "-c", IN_PYTHON, *inputs]
            peer = [*python, "vendi-score"]
            scores: list[float] = []
            contenders = {
                "divlab": partial(trial, [program, *inputs], scores),
                "divlab, through Python": partial(trial, [*python, "divlab"], scores),
                "vendi-score": partial(trial, peer, scores),
                "vendi-score, one thread": partial(trial, ["env", "OPENBLAS_NUM_THREADS=1", *peer], scores),
            }
            print(f"\nn = {n}")
            measure.compare(contenders, arguments.rounds, "scores/s")
            print(f"scores agree within {max(scores) / min(scores) - 1:.0e}")


if __name__ == "__main__":
    main()
