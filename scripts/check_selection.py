"""Hold `divlab select --n` against other ways to choose a subset, and see how much planted junk it picks.

pip install pyversity==0.2.0 scikit-learn
python scripts/check_selection.py path/to/divlab FILE[:COLUMN]...

Each JSON, JSON Lines or CSV file gives up to 2,000 distinct texts. All methods choose by all-mpnet-base-v2, and
their subsets are scored by e5-small-v2, so that none is judged by the vectors that it chose with. pyversity gets equal
relevance and `diversity=1`, and is credited with the best of its strategies.
"""

import base64
import csv
import json
import random
import string
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyversity import Strategy, diversify
from sklearn.cluster import KMeans

MOST_TEXTS = 2000
SIZES = [50, 300]
JUNK_SHARE = 0.05
CHOOSER, JUDGE = "all-mpnet-base-v2", "intfloat/e5-small-v2"
LATIN = "lorem ipsum dolor sit amet consectetur adipiscing elit sed do eiusmod tempor incididunt ut labore et magna"
ERRORS = ["Error {}: upstream request timed out", "HTTP {} Bad Gateway", '{{"status": {}, "retry": true}}']
STUBS = ["N/A", "ok", "...", "null", "TODO", "???", "none", "test", "asdf", "undefined", "xxx"]

Vectors = NDArray[np.float32]


def read(source: str) -> list[str]:
    name, _, column = source.partition(":")
    content = Path(name).read_text(encoding="utf-8-sig")
    rows: Any
    if name.endswith(".csv"):
        rows = csv.DictReader(content.splitlines(keepends=True))
    else:
        rows = json.loads(content) if name.endswith(".json") else map(json.loads, content.splitlines())
    texts = sorted({text for row in rows if (text := row[column or "text"].strip())})
    return random.Random(1).sample(texts, min(MOST_TEXTS, len(texts)))


def junk(texts: list[str], count: int) -> list[str]:
    """Eight kinds in turn. Where a kind has any length, it has that of a real text."""
    chance = random.Random(1)
    words = sorted({word for text in texts for word in text.split()})

    def each_kind(length: int) -> list[str]:
        return [
            " ".join("".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 9))) for _ in range(length)),
            base64.b64encode(chance.randbytes(4 * length)).decode(),
            " ".join(chance.choices(LATIN.split(), k=length)),
            " ".join(chance.choices(words, k=length)),
            " ".join([chance.choice(words)] * max(length, 6)),
            "".join(f'<{tag} class="c{chance.randrange(99)}"></{tag}>' for tag in chance.choices(["p", "td"], k=3)),
            chance.choice(ERRORS).format(chance.randint(400, 599)),
            chance.choice(STUBS),
        ]

    return [each_kind(len(chance.choice(texts).split()) + 1)[place % 8] for place in range(count)]


def vendi(vectors: Vectors) -> float:
    shares = np.linalg.eigvalsh(vectors.astype(np.float64) @ vectors.T / len(vectors))
    return float(np.exp(-(shares[shares > 1e-9] * np.log(shares[shares > 1e-9])).sum()))


def check(divlab: str, source: str, folder: Path) -> None:
    def run(command: str, texts: Sequence[str], embedder: str, *flags: object) -> None:
        rows = "".join(json.dumps({"id": place, "text": text}) + "\n" for place, text in enumerate(texts))
        words = [divlab, command, "-", "--verbatim", "--embedder", embedder, "--precision", "int8", *map(str, flags)]
        subprocess.run(words, input=rows, text=True, check=True, capture_output=True)

    def embedded(embedder: str) -> Vectors:
        run("embed", texts, embedder, "--out", folder / "x.npy")
        vectors: Vectors = np.load(folder / "x.npy")
        return vectors

    def selected(texts: Sequence[str], size: int) -> list[int]:
        run("select", texts, CHOOSER, "--n", size, "--out", folder / "kept.jsonl")
        return [json.loads(line)["id"] for line in (folder / "kept.jsonl").read_text(encoding="utf-8").splitlines()]

    texts = read(source)
    chosen_by, judged_by = embedded(CHOOSER), embedded(JUDGE)
    with_junk = texts + junk(texts, round(len(texts) * JUNK_SHARE / (1 - JUNK_SHARE)))
    for size in SIZES:
        centres = KMeans(size, random_state=1).fit_transform(chosen_by).argmin(axis=0)
        draws = [random.Random(seed).sample(range(len(texts)), size) for seed in range(20)]
        peers = [diversify(chosen_by, np.ones(len(texts)), size, each, diversity=1.0).indices for each in Strategy]
        scores = {
            "random": np.mean([vendi(judged_by[draw]) for draw in draws]),
            "k-means": vendi(judged_by[centres]),
            "pyversity": max(vendi(judged_by[picks]) for picks in peers),
            "divlab": vendi(judged_by[selected(texts, size)]),
        }
        share = np.mean([place >= len(texts) for place in selected(with_junk, size)])
        listed = ", ".join(f"{name} {score:.2f}" for name, score in scores.items())
        print(f"{Path(source).name}, {size} of {len(texts)}: {listed}; junk among divlab's {share:.1%}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for source in sys.argv[2:]:
            check(sys.argv[1], source, Path(folder))


if __name__ == "__main__":
    main()
