"""The peers of embedding.py. Each runs in a process of its own, and imports only what it needs."""

import os
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from measure import CORES

MODEL = "sentence-transformers/all-mpnet-base-v2"
Encoder = Callable[[list[str]], Any]


def export(scratch: Path) -> None:
    import torch
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(MODEL, device="cpu")
    model.tokenizer.backend_tokenizer.save(str(scratch / "tokenizer.json"))
    network = model[0].auto_model
    wrapper = torch.nn.Sequential(network).eval()
    wrapper.forward = lambda ids, mask: network(input_ids=ids, attention_mask=mask).last_hidden_state
    example = model.tokenizer(["a short text", "another"], padding=True, return_tensors="pt")
    torch.onnx.export(
        wrapper,
        (example["input_ids"], example["attention_mask"]),
        scratch / "model.onnx",
        input_names=["ids", "mask"],
        dynamic_axes={"ids": [0, 1], "mask": [0, 1]},
        dynamo=False,
    )


def torch_encoder(batch: int) -> Encoder:
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(CORES)
    model = SentenceTransformer(MODEL, device="cpu", local_files_only=True)
    return lambda texts: model.encode(texts, batch_size=batch)


def onnx_encoder(batch: int, scratch: Path) -> Encoder:
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    runtime = onnxruntime.InferenceSession(scratch / "model.onnx", options)
    tokenizer = Tokenizer.from_file(str(scratch / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(384)

    def encode(texts: list[str]) -> Any:
        tokens = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
        by_length = sorted(range(len(texts)), key=lambda index: len(tokens[index]))
        sums = np.zeros((len(texts), 768), np.float32)
        for group in (by_length[start : start + batch] for start in range(0, len(texts), batch)):
            lengths = np.array([len(tokens[index]) for index in group])
            mask = np.arange(lengths.max()) < lengths[:, None]
            ids = np.ones(mask.shape, np.int64)
            ids[mask] = np.concatenate([tokens[index] for index in group])
            states = runtime.run(None, {"ids": ids, "mask": mask.astype(np.int64)})[0]
            sums[group] = np.einsum("btd,bt->bd", states, mask.astype(np.float32))
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    return encode


def main(task: str, scratch: Path, rest: list[str]) -> None:
    warnings.simplefilter("ignore")
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    if task == "export":
        export(scratch)
    elif task == "differences":
        for name in (name for name in ("f32", "int8", "onnx") if (scratch / f"{name}.npy").exists()):
            largest = np.abs(np.load(scratch / f"{name}.npy") - np.load(scratch / "torch.npy")).max()
            print(f"largest difference of {name} from sentence-transformers: {largest:.1e}")
    else:
        texts, batch = Path(rest[0]).read_text().splitlines(), int(rest[1])
        encode = torch_encoder(batch) if task == "torch" else onnx_encoder(batch, scratch)
        encode(texts[:1])
        print("first result", flush=True)
        encode(texts[:batch])
        start = time.perf_counter()
        vectors = encode(texts)
        print(len(texts) / (time.perf_counter() - start))
        np.save(scratch / f"{task}.npy", vectors)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
