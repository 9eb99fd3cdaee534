"""Write the values that the `vendi` crate is tested against, using the package vendi-score.

pip install vendi-score==0.0.3
python scripts/vendi_reference.py > metrics/tests/data/reference.json
"""

import json
from importlib.metadata import version

import numpy as np
from vendi_score import vendi

ORDERS: list[float | str] = [0.5, 1, 2, "inf"]
# Items and dimensions. No more items than dimensions: score_K keeps round-off eigenvalues, so it is
# an oracle only for matrices of full rank.
SHAPES = [(1, 3), (2, 2), (3, 8), (8, 16), (16, 48), (40, 64)]


def case(rng: np.random.Generator, n: int, dimensions: int, weighted: bool) -> dict[str, object]:
    # The offset makes the vectors resemble each other, as sentence embeddings do.
    vectors = (rng.normal(size=(n, dimensions)) + 0.7).round(2)
    weights = rng.integers(1, 10, size=n) if weighted else np.ones(n)
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    p = weights / weights.sum() if weighted else None
    return {
        "vectors": vectors.tolist(),
        "weights": weights.tolist() if weighted else None,
        "scores": [float(vendi.score_K(unit @ unit.T, q=q, p=p)) for q in ORDERS],
    }


def main() -> None:
    rng = np.random.default_rng(1)
    cases = [case(rng, n, d, weighted) for n, d in SHAPES for weighted in (False, True)]
    source = f"vendi-score {version('vendi-score')}"
    print(json.dumps({"source": source, "cases": cases}, separators=(",", ":")))


if __name__ == "__main__":
    main()
