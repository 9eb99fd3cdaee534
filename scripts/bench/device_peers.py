"""PyTorch at the jobs of `device.py`: from texts to unit vectors, and from tokens to each step's logits, on the host."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from transformers import DynamicCache, StaticCache

PAD = 1
CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 1024, 32768


def of(kind: str, model: Any, folder: Path, also_compiled: bool) -> dict[str, Callable[[Any], Any]]:
    if kind == "embedder":
        tokenizer, pool = Tokenizer.from_file(str(folder / "tokenizer.json")), partial(unit_means, model)
        peers = {"PyTorch": partial(embed, pool, tokenizer, model.device)}
        compiled = partial(embed, torch.compile(pool, dynamic=True), tokenizer, model.device)
    else:
        peers = {"PyTorch": partial(decode, model, model, lambda *_: DynamicCache())}
        # With a cache of fixed size, each step is one CUDA graph.
        step = torch.compile(model, mode="reduce-overhead", dynamic=False)
        compiled = partial(decode, model, step, cache(lambda _, length: StaticCache(model.config, length)))
    return {**peers, **({"torch.compile": compiled} if also_compiled else {})}


def unit_means(model: Any, ids: Any) -> Any:
    is_real = ids != PAD
    states = model(ids, attention_mask=is_real).last_hidden_state
    return torch.nn.functional.normalize((states * is_real[..., None]).sum(1, dtype=torch.float32))


def embed(pool: Callable[[Any], Any], tokenizer: Tokenizer, device: Any, texts: list[str]) -> Any:
    """Texts of one length go together, and the host pads the next batch while the device works."""
    tokens = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
    order, start, vectors = np.argsort([-len(text) for text in tokens]), 0, []
    while start < len(texts):
        longest = len(tokens[order[start]])
        batch = order[start : start + (CPU_BATCH_TOKENS if device.type == "cpu" else GPU_BATCH_TOKENS) // longest]
        ids = np.full((len(batch), longest), PAD)
        for row, text in zip(ids, batch, strict=True):
            row[: len(tokens[text])] = tokens[text]
        vectors.append(pool(torch.from_numpy(ids).to(device, non_blocking=True)))
        start += len(batch)
    return torch.cat(vectors)[torch.from_numpy(order.argsort()).to(device)].cpu().numpy()


def decode(read_prompts: Any, step: Any, cache_for: Callable[[int, int], Any], job: dict[str, Any]) -> Any:
    tokens = torch.tensor(job["tokens"], device=read_prompts.device)
    past = cache_for(*tokens.shape)
    past.reset()
    positions = torch.arange(tokens.shape[1], device=tokens.device)[None]
    start = 0
    for end in range(job["prompt"], tokens.shape[1] + 1):
        ids, places = (x[:, start:end].clone(memory_format=torch.contiguous_format) for x in (tokens, positions))
        output = (step if start else read_prompts)(ids, position_ids=places, past_key_values=past, logits_to_keep=1)
        logits, start = output.logits.cpu(), end
    return logits.float().numpy()
