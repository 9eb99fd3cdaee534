"""Check a device against the CPU, and time it beside PyTorch, on full-size random weights. Nothing is downloaded.

pip install transformers torch
python scripts/bench/device.py cuda --precisions f32 bf16

With DIVLAB_FUSED_KERNELS=1 in the environment, it checks and times our own CUDA kernels.
It exits with 1 if the device's vectors or logits stray too far from the CPU's.
"""

import argparse
import copy
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import device_peers
import measure
import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, MPNetConfig, MPNetModel

# For each precision: PyTorch's type, and how far results may stray, as a part of the largest value.
PRECISIONS = {
    "f32": (torch.float32, 1e-4),
    "int8": (torch.float32, 0.1),
    "f16": (torch.float16, 0.03),
    "bf16": (torch.bfloat16, 0.2),
}
DECODER_FIELDS = "vocab_size hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads"
DECODERS = {"SmolLM2-360M": (49152, 960, 2560, 32, 15, 5), "SmolLM3-3B": (128256, 2048, 11008, 36, 16, 4)}

# What `harness/local/examples/on_device.rs` is given: texts, or sequences.
Job = Any


@dataclass
class Model:
    kind: str
    """`embedder` or `decoder`."""
    folder: Path
    weights: Any
    checked: Job
    timed: dict[str, Job]


def with_biases(model: Any) -> Any:
    """A new model's biases are all 0 and its norms' weights all 1, which would hide mistakes."""
    for values in model.parameters():
        if values.dim() == 1:
            values += 0.1 * torch.randn_like(values)
    return model.eval()


def save_embedder(folder: Path) -> Any:
    """The size of all-mpnet-base-v2. Its tokenizer reads each token's own number."""
    model = MPNetModel(MPNetConfig(max_position_embeddings=514, layer_norm_eps=1e-5), add_pooling_layer=False)
    with_biases(model).save_pretrained(folder)
    tokenizer = Tokenizer(models.WordLevel({str(token): token for token in range(model.config.vocab_size)}, "3"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    modules = [("Transformer", ""), ("Pooling", "1_Pooling")]
    modules_json = [{"type": f"sentence_transformers.models.{name}", "path": path} for name, path in modules]
    (folder / "modules.json").write_text(json.dumps(modules_json))
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 384}')
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "mean"}')
    return model


def save_decoder(folder: Path, size: str) -> Any:
    """It is stored in bf16, as real ones are."""
    config = LlamaConfig(**dict(zip(DECODER_FIELDS.split(), DECODERS[size], strict=True)), tie_word_embeddings=True)
    model = with_biases(LlamaForCausalLM(config))
    for values in model.parameters():
        values.data = values.bfloat16()
    model.save_pretrained(folder)
    return model


def texts(count: int, shortest: int, longest: int) -> Job:
    lengths = (random.randint(shortest, longest) for _ in range(count))
    return [" ".join(map(str, random.sample(range(4, 30000), length))) for length in lengths]


def sequences(count: int, prompt: int, steps: int) -> Job:
    return {"tokens": [random.sample(range(30000), prompt + steps) for _ in range(count)], "prompt": prompt}


def make_model(kind: str, folder: Path, arguments: argparse.Namespace) -> Model:
    is_cpu = arguments.device == "cpu"
    if kind == "embedder":
        checked = texts(64, 8, 48) + texts(2, 200, 384)
        timed = {"short texts": texts(16384, 8, 48), "long texts": texts(2048, 200, 384)}
        return Model(kind, folder, save_embedder(folder), checked, {"texts": checked} if is_cpu else timed)
    checked = sequences(4, 60, 8)
    timed = {f"{count} sequences": sequences(count, 512, 64) for count in (4, 32)}
    weights = save_decoder(folder, arguments.decoder)
    return Model(kind, folder, weights, checked, {"sequences": checked} if is_cpu else timed)


@contextmanager
def divlab(program: str, model: Model, device: str, precision: str) -> Iterator[Callable[[Job], tuple[float, Any]]]:
    """Loads the model once. Each job then gives its seconds and its results."""
    results = model.folder / "results"
    command = [program, model.kind, str(model.folder), device, precision, str(results)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(job: Job) -> tuple[float, Any]:
            assert process.stdin and process.stdout
            print(json.dumps(job), file=process.stdin, flush=True)
            if not (seconds := process.stdout.readline()):
                raise SystemExit(f"{command} failed")
            return float(seconds), np.fromfile(results, np.float32)

        yield run


def seconds_of(peer: Callable[[Job], Any], job: Job) -> float:
    start = time.perf_counter()
    peer(job)
    return time.perf_counter() - start


def compare(program: str, model: Model, precision: str, expected: Any, arguments: argparse.Namespace) -> bool:
    """Prints the errors and the ratios, and returns whether divlab's error is allowed."""
    dtype, tolerance = PRECISIONS[precision]
    weights = copy.deepcopy(model.weights)
    for values in weights.parameters():
        values.data = values.to(dtype)
    peers = device_peers.of(model.kind, weights, model.folder, precision in arguments.compile)
    with divlab(program, model, arguments.device, precision) as ours:
        results = [ours(model.checked)[1], peers["PyTorch"](model.checked).ravel()]
        error, peers_error = (float(np.abs(found - expected).max() / np.abs(expected).max()) for found in results)
        print(f"{model.kind} in {precision}: off by {error:.1e} (allowed: {tolerance}; PyTorch: {peers_error:.1e})")
        for name, job in model.timed.items():
            # The first round compiles kernels, and is not counted.
            rounds = [
                [ours(job)[0], *(seconds_of(peer, job) for peer in peers.values())] for _ in range(1 + arguments.rounds)
            ][1:]
            ratios = [
                f"{measure.spread([row[column] / row[0] for row in rounds])} times {peer}"
                for column, peer in enumerate(peers, 1)
            ]
            print(f"  {name}: {statistics.median(row[0] for row in rounds):.3f} s,", ", ".join(ratios), flush=True)
    return error <= tolerance


def main() -> None:
    parser = measure.parser(__doc__, rounds=5)
    parser.add_argument("device", choices=["cuda", "metal", "cpu"])
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=["f32"])
    parser.add_argument("--models", nargs="+", choices=["embedder", "decoder"], default=["embedder", "decoder"])
    parser.add_argument("--decoder", choices=DECODERS, default="SmolLM2-360M", help="whose size the decoder has")
    parser.add_argument("--compile", nargs="+", choices=PRECISIONS, default=[], help="where torch.compile runs too")
    arguments = parser.parse_args()
    device = arguments.device
    program = measure.build(arguments, *([] if device == "cpu" else ["--features", device]))["on_device"]
    random.seed(1)
    torch.manual_seed(1)
    torch.set_grad_enabled(False)

    are_right = []
    for kind in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            with torch.device({"metal": "mps"}.get(device, device)):
                model = make_model(kind, Path(folder), arguments)
            with divlab(program, model, "cpu", "f32") as on_cpu:
                _, expected = on_cpu(model.checked)
            are_right += [compare(program, model, precision, expected, arguments) for precision in arguments.precisions]
    raise SystemExit(0 if all(are_right) else 1)


if __name__ == "__main__":
    main()
