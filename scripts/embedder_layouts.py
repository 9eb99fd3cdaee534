"""Save tiny random embedders with sentence-transformers, one for each option, and the vectors that it gives them.

pip install sentence-transformers==6.3.0
python scripts/embedder_layouts.py embed/tests/data/layouts
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, Transformer
from tokenizers import pre_tokenizers

WIDTH = 16
LETTERS = "abcdefghijklmnopqrstuvwxyz.,:"
TEXTS = ["cat", "A Spoon, a drum.", "a <pad> moves it", "this one is longer than any of these models can read " * 2]
PROMPT: dict[str, Any] = {"prompts": {"ask": "find: ", "other": "no: "}, "default_prompt_name": "ask"}


def tokenizer_of(family: str) -> Any:
    marks = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if family == "bert":
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS, *(f"##{letter}" for letter in LETTERS)]
        return transformers.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})
    if family == "roberta":
        tokens = [*marks, *sorted(pre_tokenizers.ByteLevel.alphabet())]
        return transformers.RobertaTokenizer(vocab={token: index for index, token in enumerate(tokens)}, merges=[])
    return transformers.XLMRobertaTokenizer(vocab=[(token, -1.0) for token in [*marks, "▁", *LETTERS]])


def save(folder: Path, family: str, modules: Sequence[Any], max_tokens: int | None = 40, **options: Any) -> None:
    tokenizer = tokenizer_of(family)
    sizes = {"hidden_size": WIDTH, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), max_position_embeddings=50, **sizes)
    encoder = transformers.AutoModel.from_config(config)
    # The usual start has no biases and plain norms, which would hide mistakes.
    for parameter in encoder.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    with tempfile.TemporaryDirectory() as scratch:
        encoder.save_pretrained(scratch)
        tokenizer.save_pretrained(scratch)
        first = Transformer(scratch, max_seq_length=max_tokens)
        SentenceTransformer(modules=[first, *modules], **options).save(str(folder), create_model_card=False)


def add_family_to_tensor_names(folder: Path) -> None:
    """As a checkpoint has them that was saved with the head of a task."""
    transformers.AutoModelForMaskedLM.from_pretrained(folder).save_pretrained(folder)


def main() -> None:
    root = Path(sys.argv[1])
    shutil.rmtree(root, ignore_errors=True)
    torch.manual_seed(1)
    mean, cls = Pooling(WIDTH), Pooling(WIDTH, "cls")
    save(root / "mean", "bert", [mean, Normalize()])
    save(root / "no-limit", "bert", [mean], max_tokens=None)
    save(root / "cls", "bert", [cls])
    save(root / "prompt", "bert", [mean], **PROMPT)
    save(root / "prompt-left-out", "bert", [Pooling(WIDTH, include_prompt=False)], **PROMPT)
    save(root / "truncate-dim", "bert", [mean, Normalize()], truncate_dim=5)
    linear = Dense(12, 7, bias=False, activation_function=torch.nn.Identity())
    save(root / "dense", "bert", [mean, Dense(WIDTH, 12), Normalize(), linear])
    save(root / "roberta", "roberta", [mean])
    save(root / "xlm-roberta", "xlm-roberta", [cls])
    save(root / "task-head", "bert", [mean])
    add_family_to_tensor_names(root / "task-head")

    for folder in root.iterdir():
        vectors = SentenceTransformer(str(folder), device="cpu").encode(TEXTS, normalize_embeddings=True)
        rounded = [[round(float(value), 8) for value in vector] for vector in vectors]
        (folder / "expected.json").write_text(json.dumps(dict(zip(TEXTS, rounded, strict=True))) + "\n")


if __name__ == "__main__":
    main()
