"""Measures a judge's prompts on planted junk, and against a large model's blind labels.

    python scripts/check_judge.py path/to/divlab [--out DIR] [--prompt verdict.txt]

The judge is SmolLM3-3B. The ratings are kept in DIR, so a stopped check resumes.
"""

import argparse
import csv
import json
import random
import subprocess
from collections import defaultdict
from pathlib import Path

LABELS = Path(__file__).resolve().parents[1] / "results" / "smollm3-paper-layout-model-labelled.csv"
EACH_KIND = 4
ECHOES = ["{}", "The question is this: {}", "Let us think. {}", "I wonder too. {}"]
EMPTY = [
    "I am unable to answer that question.",
    "That is a fascinating topic with countless possible answers.",
    "Experts disagree, and more research is needed.",
    "Something new and useful, which people would like.",
]
CONFIG = """
name = "judge"
seed = 1
rounds = 1
k = [{k}]
questions = {{ path = "questions.jsonl" }}
judge = {{ model = "judge", prompt = "{prompt}" }}
scoring = {{ embedders = ["sentence-transformers/all-MiniLM-L6-v2"] }}
condition = [{{ name = "given", answers = "answers.jsonl", verbatim = true }}]
models = [{{ name = "judge", provider = "local", model = "HuggingFaceTB/SmolLM3-3B", episodes = false }}]
"""

Item = tuple[str, str]


def junk(answers: dict[str, list[str]]) -> dict[Item, str]:
    """The kind of each planted answer, by its question and its text."""
    chance = random.Random(1)
    kinds = {}
    for question, own in answers.items():
        others = [text for other, texts in answers.items() if other != question for text in texts]
        shuffled = [" ".join(chance.sample(text.split(), len(text.split()))) for text in chance.sample(own, EACH_KIND)]
        for kind, texts in [
            ("an answer to another question", chance.sample(others, EACH_KIND)),
            ("an answer's words, shuffled", shuffled),
            ("the question again", [echo.format(question) for echo in ECHOES]),
            ("a refusal or an empty phrase", EMPTY),
        ]:
            kinds.update({(question, text): kind for text in texts})
    return kinds


def passed(divlab: str, folder: Path, prompt: str, items: list[Item]) -> dict[Item, bool]:
    """Every question must have as many `items`."""
    questions = list(dict.fromkeys(question for question, _ in items))
    ids = {question: f"q{place}" for place, question in enumerate(questions)}
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in [
        ("questions.jsonl", [{"id": ids[question], "text": question} for question in questions]),
        ("answers.jsonl", [{"question_id": ids[question], "text": text} for question, text in items]),
    ]:
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    (folder / "judge.toml").write_text(CONFIG.format(k=len(items) // len(questions), prompt=prompt), encoding="utf-8")
    command = [divlab, "experiment", str(folder / "judge.toml"), "--out", str(folder / "run")]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    ratings = map(json.loads, (folder / "run" / "ratings.jsonl").read_text(encoding="utf-8").splitlines())
    return {(questions[int(row["question_id"][1:])], row["text"]): row["on_topic"] and row["sound"] for row in ratings}


def kappa(pairs: list[tuple[bool, bool]]) -> float:
    first, second = (sum(side) / len(pairs) for side in zip(*pairs, strict=True))
    by_chance = first * second + (1 - first) * (1 - second)
    return (sum(a == b for a, b in pairs) / len(pairs) - by_chance) / (1 - by_chance)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("divlab")
    parser.add_argument("--out", type=Path, default=Path("results/judge-check"))
    parser.add_argument("--prompt", default="verdict.txt")
    parser.add_argument("--junk-only", action="store_true")
    arguments = parser.parse_args()

    with LABELS.open(encoding="utf-8-sig", newline="") as file:
        labels = {
            (row["question"], row["answer"]): row["on_topic"] == row["sound"] == "yes" for row in csv.DictReader(file)
        }
    answers = defaultdict(list)
    for question, text in labels:
        answers[question].append(text)
    kinds = junk(answers)
    if not arguments.junk_only:
        kinds |= {item: "labelled valid" if is_valid else "labelled not valid" for item, is_valid in labels.items()}

    verdicts = passed(arguments.divlab, arguments.out, arguments.prompt, list(kinds))
    for kind in dict.fromkeys(kinds.values()):
        own = [verdicts[item] for item in kinds if kinds[item] == kind]
        print(f"{kind}: {sum(own)} of {len(own)} pass")
    if not arguments.junk_only:
        print(f"kappa on the labelled answers: {kappa([(verdicts[item], labels[item]) for item in labels]):.2f}")


if __name__ == "__main__":
    main()
