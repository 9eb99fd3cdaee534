"""`divlab score --speaker` at its limit, against only embedding the same texts. Both run in `int8`, with no cache.

python scripts/bench/speakers.py [--texts 50000] [--speakers 256]

Each text is a few words from the published answers. Short texts are the quickest to embed, and so the hardest case.
"""

import json
import random
import tempfile
from pathlib import Path

import measure
from measure import Trial

WORDS = 5


def write_rows(path: Path, texts: int, speakers: int) -> None:
    lines = (measure.ROOT / "results/smollm3/answers.jsonl").read_text(encoding="utf-8").splitlines()
    answers = [json.loads(line)["text"].split() for line in lines]
    phrases = {" ".join(words[start : start + WORDS]) for words in answers for start in range(len(words) - WORDS + 1)}
    chance = random.Random(1)
    rows = [{"text": text, "who": f"s{chance.randrange(speakers)}"} for text in chance.sample(sorted(phrases), texts)]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def main() -> None:
    parser = measure.parser(__doc__, rounds=5)
    parser.add_argument("--texts", type=int, default=50_000)
    parser.add_argument("--speakers", type=int, default=256)
    arguments = parser.parse_args()
    program = measure.build(arguments)["divlab"]

    def trial(command: str, out: str, *flags: str) -> Trial:
        with tempfile.TemporaryDirectory() as folder:
            rows = Path(folder, "rows.jsonl")
            write_rows(rows, arguments.texts, arguments.speakers)
            options = ["--text", "text", "--precision", "int8", "--out", Path(folder, out), *flags]
            process = measure.run(["env", f"DIVLAB_CACHE={folder}/cache", program, command, rows, *options])
        return Trial(arguments.texts / process.seconds, process.seconds, process.peak_mb)

    contenders = {
        "divlab score --speaker": lambda: trial("score", "report", "--speaker", "who"),
        "embedding alone": lambda: trial("embed", "x.npy"),
    }
    measure.compare(contenders, arguments.rounds, "texts/s")


if __name__ == "__main__":
    main()
