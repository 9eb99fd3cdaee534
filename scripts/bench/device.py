"""Check a device against the CPU, and time it beside PyTorch, on full-size random weights. Nothing is downloaded.

pip install transformers torch
python scripts/bench/device.py cuda [--precision f16]

With DIVLAB_FUSED_KERNELS=1 in the environment, it checks and times the fused CUDA kernels.
It exits with 1 if the device's vectors or logits stray too far from the CPU's.
"""

import json
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import measure
import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, MPNetConfig, MPNetModel

SEQUENCES, PROMPT, STEPS = 8, 64, 16
# For each precision: PyTorch's type, and how far results may stray, as a part of the largest value.
PRECISIONS = {
    "f32": (torch.float32, 1e-3),
    "int8": (torch.float32, 0.1),
    "f16": (torch.float16, 0.03),
    "bf16": (torch.bfloat16, 0.2),
}


def save_embedder(folder: Path) -> Any:
    """The size of all-mpnet-base-v2. Its tokenizer reads each token's own number."""
    model = MPNetModel(MPNetConfig(max_position_embeddings=514, layer_norm_eps=1e-5), add_pooling_layer=False)
    model.save_pretrained(folder)
    tokenizer = Tokenizer(models.WordLevel({str(token): token for token in range(model.config.vocab_size)}, "3"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    modules = [("Transformer", ""), ("Pooling", "1_Pooling")]
    modules_json = [{"type": f"sentence_transformers.models.{name}", "path": path} for name, path in modules]
    (folder / "modules.json").write_text(json.dumps(modules_json))
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 384}')
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "mean"}')
    return model.eval()


def save_decoder(folder: Path) -> Any:
    """The size of SmolLM2-360M."""
    sizes = {"vocab_size": 49152, "hidden_size": 960, "intermediate_size": 2560, "num_hidden_layers": 32}
    config = LlamaConfig(**sizes, num_attention_heads=15, num_key_value_heads=5, tie_word_embeddings=True)
    model = LlamaForCausalLM(config)
    model.save_pretrained(folder)
    return model.eval()


def warm_seconds(work: Callable[[], object]) -> float:
    work()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def torch_embed(model: Any, texts: list[list[int]], batch: int) -> None:
    texts = sorted(texts, key=len)
    for start in range(0, len(texts), batch):
        rows = [torch.tensor(text) for text in texts[start : start + batch]]
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=1).to(model.device)
        (model(ids, attention_mask=ids != 1).last_hidden_state * (ids != 1)[..., None]).sum(1).cpu()


def torch_decode(model: Any) -> None:
    tokens = (7 * torch.arange(SEQUENCES)[:, None] + torch.arange(PROMPT + STEPS)).to(model.device)
    cache = None
    for piece in tokens.split([PROMPT] + [1] * STEPS, dim=1):
        output = model(piece, past_key_values=cache, logits_to_keep=1)
        cache = output.past_key_values
        output.logits.cpu()


def report(name: str, found: Any, expected: Any, tolerance: float, ratios: list[float]) -> bool:
    error = float(np.abs(found - expected).max() / np.abs(expected).max())
    print(f"{name}: off the CPU's f32 by {error:.1e} (allowed: {tolerance}); divlab / PyTorch {measure.spread(ratios)}")
    return error <= tolerance


def main() -> None:
    parser = measure.parser(__doc__, rounds=3)
    parser.add_argument("device", choices=["cuda", "metal", "cpu"])
    parser.add_argument("--precision", choices=PRECISIONS, default="f32")
    arguments = parser.parse_args()
    device, precision, rounds = arguments.device, arguments.precision, range(arguments.rounds)
    programs = measure.build(arguments, *([] if device == "cpu" else ["--features", device]))
    dtype, tolerance = PRECISIONS[precision]
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    generator, checked = random.Random(1), 64
    texts = [
        generator.sample(range(4, 30000), generator.randint(8, 48)) for _ in range(128 if device == "cpu" else 16384)
    ]

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        peers = [save_embedder(scratch / "embedder"), save_decoder(scratch / "decoder")]
        embedder, decoder = (peer.to({"metal": "mps"}.get(device, device), dtype) for peer in peers)

        def embed(count: int, device: str, precision: str) -> float:
            (scratch / "texts").write_text("\n".join(" ".join(map(str, text)) for text in texts[:count]))
            options = ["--embedder", scratch / "embedder", "--device", device, "--precision", precision]
            return measure.run(
                [programs["divlab"], "embed", scratch / "texts", "--out", scratch / "x", *options]
            ).seconds

        def decode(device: str, precision: str) -> Any:
            command = [programs["logits"], scratch / "decoder", device, precision, SEQUENCES, PROMPT, STEPS]
            return json.loads(measure.run(command).lines[-1])

        embed(checked, "cpu", "f32")
        expected, ratios = np.load(scratch / "x"), []
        embed(len(texts), device, precision)  # The first start also compiles the GPU's kernels.
        for _ in rounds:
            loading = embed(1, device, precision)
            ours = embed(len(texts), device, precision) - loading
            ratios.append(warm_seconds(lambda: torch_embed(embedder, texts, 32 if device == "cpu" else 256)) / ours)
        embeds = report("embedder", np.load(scratch / "x")[:checked], expected, tolerance, ratios)

        expected, ratios = np.array(decode("cpu", "f32")["logits"]), []
        for _ in rounds:
            result = decode(device, precision)
            ratios.append(warm_seconds(lambda: torch_decode(decoder)) / result["seconds"])
        decodes = report("decoder", np.array(result["logits"]), expected, tolerance, ratios)
    raise SystemExit(0 if embeds and decodes else 1)


if __name__ == "__main__":
    main()
