"""Embedding with all-mpnet-base-v2: divlab against sentence-transformers and ONNX Runtime.

pip install sentence-transformers onnxruntime onnx
python scripts/bench/embedding.py [TEXTS]

TEXTS has one text on each line; the default is the built-in questions. Rates leave out loading the model.

--avx2 holds divlab and PyTorch to AVX2. ONNX Runtime cannot be held to it, and so is left out.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import measure
from measure import Trial
from tokenizers import Tokenizer

PEERS = Path(__file__).with_name("embedding_peers.py")
AVX2_ONLY = {
    "DIVLAB_MAX_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}
# A multiply and an add for each weight of 12 layers, whose dense layers hold 12 × 768² weights each.
GFLOP_PER_TOKEN = 2 * 12 * 12 * 768**2 / 1e9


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


def peak(program: str, is_avx2: bool, tokens_per_text: float) -> Trial:
    """The rate if the processor did nothing but the dense layers' multiply-adds in f32."""
    process = measure.run([program, *["avx2"] * is_avx2])
    return Trial(float(process.lines[0]) / GFLOP_PER_TOKEN / tokens_per_text, 0, 0)


def main() -> None:
    parser = measure.parser(__doc__, rounds=3)
    parser.add_argument("texts", nargs="?", type=Path)
    parser.add_argument("--batch", type=int, default=16, help="texts in a peer's batch")
    parser.add_argument("--avx2", action="store_true")
    arguments = parser.parse_args()
    os.environ.update(AVX2_ONLY if arguments.avx2 else {})
    programs = measure.build(arguments)
    program = programs["divlab"]
    with tempfile.TemporaryDirectory() as folder:
        scratch, texts = Path(folder), arguments.texts
        if texts is None:
            texts = scratch / "questions.txt"
            questions = (measure.ROOT / "datasets/questions.jsonl").read_text().splitlines()
            texts.write_text("\n".join(json.loads(question)["text"] for question in questions))
        measure.run([sys.executable, PEERS, "export", scratch])
        tokenizer = Tokenizer.from_file(str(scratch / "tokenizer.json"))
        tokens = statistics.mean(sum(tokenizer.encode(text).attention_mask) for text in texts.read_text().splitlines())

        contenders = {
            "divlab f32": partial(divlab, program, "f32", texts, scratch),
            "sentence-transformers": partial(peer, "torch", texts, arguments.batch, scratch),
            "divlab int8": partial(divlab, program, "int8", texts, scratch),
            "ONNX Runtime f32": partial(peer, "onnx", texts, arguments.batch, scratch),
            "the f32 peak": partial(peak, programs["time_peak"], arguments.avx2, tokens),
        }
        if arguments.avx2:
            del contenders["ONNX Runtime f32"]
        measure.compare(contenders, arguments.rounds, "texts/s")
        subprocess.run([sys.executable, PEERS, "differences", scratch], check=True)


if __name__ == "__main__":
    main()
