"""`divlab score` and `divlab select --distinct` on large sets, with a static embedder.

pip install semhash==0.5.0 usearch
python scripts/bench/large_sets.py STATIC_MODEL [--case peers] [--case scale]

`peers` deduplicates 100,000 rows beside semhash, and holds the result against an exact search. It also times two
searches alone, on ready vectors: blocked products in NumPy, and usearch's graph. `scale` goes on to a million rows.

Each row joins two published answers, and a fifth of the rows are an earlier row less one word.
"""

import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import measure
from measure import Trial

THRESHOLD = 0.9
ROWS = 100_000
BLOCK = 2000
SEMHASH = """
import json, sys
from model2vec import StaticModel
from semhash import SemHash

rows = [json.loads(line) for line in open(sys.argv[1], encoding="utf-8")]
index = SemHash.from_records(rows, columns=["text"], model=StaticModel.from_pretrained(sys.argv[2]))
kept = index.self_deduplicate(float(sys.argv[4])).selected
open(sys.argv[3], "w", encoding="utf-8").writelines(json.dumps(row) + "\\n" for row in kept)
"""


def write_rows(path: Path, count: int) -> None:
    lines = (measure.ROOT / "results/smollm3/answers.jsonl").read_text(encoding="utf-8").splitlines()
    answers = [json.loads(line)["text"] for line in lines]

    def text(row: int) -> str:
        # A row follows from its number, so that this script needs no memory of its own.
        chance = random.Random(row)
        if row == 0 or chance.random() >= 0.2:
            return " ".join(chance.sample(answers, 2))
        words = text(chance.randrange(row)).split()
        del words[chance.randrange(len(words))]
        return " ".join(words or ["Nothing"])

    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps({"id": row, "text": text(row)}) + "\n" for row in range(count))


def trial(command: list[object], rows: int) -> Trial:
    process = measure.run(command)
    return Trial(rows / process.seconds, process.seconds, process.peak_mb)


def column(path: Path, name: str) -> list[object]:
    return [json.loads(line)[name] for line in path.read_text(encoding="utf-8").splitlines()]


def searches(model: str, data: Path, results: dict[str, Path]) -> None:
    """Finds every row that has an earlier one within the threshold, and sees which of them each program has dropped."""
    import numpy as np
    from model2vec import StaticModel
    from usearch.index import Index

    vectors = StaticModel.from_pretrained(model).encode(column(data, "text"), normalize=True).astype(np.float32)
    start = time.perf_counter()
    is_kept = np.ones(len(vectors), bool)
    for at in range(0, len(vectors), BLOCK):
        for row, is_close in enumerate(vectors[at : at + BLOCK] @ vectors[: at + BLOCK].T >= THRESHOLD, at):
            is_kept[row] = not is_kept[np.flatnonzero(is_close[:row])].any()
    exact = set(np.flatnonzero(~is_kept).tolist())
    print(f"an exact search in NumPy takes {time.perf_counter() - start:.1f} s, and drops {len(exact)} rows")

    start = time.perf_counter()
    index = Index(ndim=vectors.shape[1], metric="cos", dtype="i8")
    index.add(np.arange(len(vectors)), vectors)
    index.search(vectors, 8)
    print(f"usearch takes {time.perf_counter() - start:.1f} s to build its graph in 8 bits, and find 8 neighbours each")
    for name, path in results.items():
        dropped = set(range(len(vectors))) - set(column(path, "id"))
        print(f"{name} drops {len(dropped)} rows, with {len(dropped & exact) / len(exact):.2%} of the exact search's")


def main() -> None:
    parser = measure.parser(__doc__, rounds=3)
    parser.add_argument("model", help="a model2vec folder")
    parser.add_argument("--case", action="append", choices=["peers", "scale"])
    arguments = parser.parse_args()
    divlab, cases = measure.build(arguments)["divlab"], arguments.case or ["scale", "peers"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def ours(command: str, rows: int, *flags: object) -> Callable[[], Trial]:
            if not (data := folder / f"{rows}.jsonl").exists():
                write_rows(data, rows)
            return partial(trial, [divlab, command, data, "--embedder", arguments.model, "--no-cache", *flags], rows)

        distinct = ["--distinct", "--threshold", THRESHOLD, "--out", folder / "ours.jsonl"]
        for command, flags in [("score", []), ("select", distinct)] if "scale" in cases else []:
            sizes = [ours(command, rows, *flags) for rows in (ROWS, 10 * ROWS)]
            pairs = [[size() for size in sizes] for _ in range(arguments.rounds)]
            seconds = [statistics.median(pair[size].first_result_seconds for pair in pairs) for size in (0, 1)]
            growth = measure.spread([10 * small.rate / large.rate for small, large in pairs])
            peak = max(large.peak_mb for _, large in pairs)
            print(f"{command}: {seconds[0]:.1f} s, {seconds[1]:.1f} s, {growth} times, {peak:.0f} MB", flush=True)
        if "peers" in cases:
            own, data = ours("select", ROWS, *distinct), folder / f"{ROWS}.jsonl"
            peer = [sys.executable, "-c", SEMHASH, data, arguments.model, folder / "theirs.jsonl", THRESHOLD]
            measure.compare({"divlab": own, "semhash": partial(trial, peer, ROWS)}, arguments.rounds, "rows/s")
            searches(arguments.model, data, {"divlab": folder / "ours.jsonl", "semhash": folder / "theirs.jsonl"})


if __name__ == "__main__":
    main()
