"""Embedding with all-mpnet-base-v2: divlab against sentence-transformers and ONNX Runtime.

pip install sentence-transformers onnxruntime onnx
python scripts/bench/embedding.py [TEXTS]

TEXTS has one text on each line; the default is the built-in questions. Rates leave out loading the model.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import measure
from measure import Trial

PEERS = Path(__file__).with_name("embedding_peers.py")


def divlab(program: str, precision: str, texts: Path, scratch: Path) -> Trial:
    lines = texts.read_text().splitlines()
    (scratch / "one.txt").write_text(lines[0])
    options = ["--out", scratch / f"{precision}.npy", "--precision", precision, "--device", "cpu"]
    first = measure.run([program, "embed", scratch / "one.txt", *options])
    whole = measure.run([program, "embed", texts, *options])
    return Trial((len(lines) - 1) / (whole.seconds - first.seconds), first.seconds, whole.peak_mb)


def peer(name: str, texts: Path, batch: int, scratch: Path) -> Trial:
    process = measure.run([sys.executable, PEERS, name, scratch, texts, batch])
    return Trial(float(process.lines[-1]), process.first_line_seconds, process.peak_mb)


def main() -> None:
    parser = measure.parser(__doc__, rounds=3)
    parser.add_argument("texts", nargs="?", type=Path)
    parser.add_argument("--batch", type=int, default=32, help="texts in a peer's batch")
    arguments = parser.parse_args()
    program = measure.build(arguments)["divlab"]
    with tempfile.TemporaryDirectory() as folder:
        scratch, texts = Path(folder), arguments.texts
        if texts is None:
            texts = scratch / "questions.txt"
            questions = (measure.ROOT / "datasets/questions.jsonl").read_text().splitlines()
            texts.write_text("\n".join(json.loads(question)["text"] for question in questions))
        measure.run([sys.executable, PEERS, "export", scratch])

        contenders = {
            "divlab f32": partial(divlab, program, "f32", texts, scratch),
            "sentence-transformers": partial(peer, "torch", texts, arguments.batch, scratch),
            "divlab int8": partial(divlab, program, "int8", texts, scratch),
            "ONNX Runtime f32": partial(peer, "onnx", texts, arguments.batch, scratch),
        }
        measure.compare(contenders, arguments.rounds, "texts/s")
        subprocess.run([sys.executable, PEERS, "differences", scratch], check=True)


if __name__ == "__main__":
    main()
