"""Find the granularity at which an embedder's ideas best match people's sorting.

pip install scikit-learn
python scripts/calibrate_ideas.py buckets.csv sentence-transformers/all-mpnet-base-v2

The file has the columns `question` and `text`, and for each person who sorted the texts a column whose name starts
with `bucket`. `divlab` must be on the PATH.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

from sklearn.metrics import adjusted_rand_score


def read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def agreement(path: Path, flags: list[str]) -> float:
    """The adjusted Rand index, as the mean over questions and people."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["divlab", "score", str(path), "--group", "question", "--measure", "ideas", "--out", folder, *flags]
        subprocess.run(command, check=True, capture_output=True)
        ideas = [row["idea"] for row in read(Path(folder) / "ideas.csv")]
    rows = read(path)
    indexes = []
    for question in {row["question"] for row in rows}:
        own = [(row, idea) for row, idea in zip(rows, ideas, strict=True) if row["question"] == question]
        for person in (name for name in rows[0] if name.startswith("bucket")):
            indexes.append(adjusted_rand_score([row[person] for row, _ in own], [idea for _, idea in own]))
    return float(mean(indexes))


def main() -> None:
    path, embedder = Path(sys.argv[1]), sys.argv[2]
    for name, flags in [("with the question", ["--question", "question"]), ("without it", [])]:

        def at(hundredths: int, flags: list[str] = flags) -> float:
            return agreement(path, ["--embedder", embedder, "--granularity", str(hundredths / 100), *flags])

        coarse = max(range(10, 71, 10), key=at)
        fine = {hundredths: at(hundredths) for hundredths in range(coarse - 8, coarse + 9, 2)}
        best = max(fine, key=fine.__getitem__)
        around = ", ".join(f"{hundredths / 100}: {index:.3f}" for hundredths, index in fine.items())
        print(f"{embedder}, {name}: {fine[best]:.3f} at {best / 100} ({around})")


if __name__ == "__main__":
    main()
