"""Prints the figures in results/matched-checks.md that no single run's tables hold.

pip install numpy scipy
"""

import csv
import itertools
from pathlib import Path

import numpy as np
from scipy import stats

RESULTS = Path(__file__).resolve().parent.parent / "results"
EMBEDDER = "sentence-transformers/all-mpnet-base-v2"
PAIRS = [("single", "sequential"), ("single", "parallel"), ("parallel", "sequential")]

# A row of scores.csv, by its k, its condition and its question.
Scores = dict[tuple[int, str, str], dict[str, str]]


def after_round_two(*runs: str) -> Scores:
    rows = (row for run in runs for row in csv.DictReader((RESULTS / run / "scores.csv").open(encoding="utf-8")))
    wanted = (row for row in rows if (row["round"], row["scope"], row["embedder"]) == ("2", "cumulative", EMBEDDER))
    return {(int(row["k"]), row["condition"], row["question_id"]): row for row in wanted}


def gaps(scores: Scores, k: int, pair: tuple[str, str], questions: list[str], column: str = "vendi") -> list[float]:
    return [float(scores[k, pair[0], each][column]) - float(scores[k, pair[1], each][column]) for each in questions]


def with_interval(values: list[float]) -> str:
    interval = stats.ttest_1samp(values, 0).confidence_interval()
    return f"{np.mean(values):.2f} ({interval.low:.2f} to {interval.high:.2f})"


def main() -> None:
    matched, unmatched = after_round_two("matched", "matched-by-k"), after_round_two("smollm3")
    shared = sorted({question for _, _, question in unmatched})
    print("On the shared questions: the unmatched gap, the matched gap, and the change")
    for k, pair in itertools.product([2, 4, 8, 16], PAIRS):
        before, now = gaps(unmatched, k, pair, shared), gaps(matched, k, pair, shared)
        change = [b - a for a, b in zip(before, now, strict=True)]
        print(k, *pair, *map(with_interval, [before, now, change]), sep="\t")

    questions = sorted({question for k, _, question in matched if k == 4})
    unseen = [each for each in questions if int(each.rsplit("-", 1)[1]) > 2]
    print(f"At k = 4, on the {len(unseen)} questions that no pilot saw")
    for pair in PAIRS:
        print(*pair, with_interval(gaps(matched, 4, pair, unseen)), sep="\t")

    print("At k = 4, at an equal share of answers that open alike")
    for pair in PAIRS:
        fit = stats.linregress(gaps(matched, 4, pair, questions, "opening_share"), gaps(matched, 4, pair, questions))
        margin = stats.t.ppf(0.975, len(questions) - 2) * fit.intercept_stderr
        print(*pair, f"{fit.intercept:.2f} ({fit.intercept - margin:.2f} to {fit.intercept + margin:.2f})", sep="\t")


if __name__ == "__main__":
    main()
