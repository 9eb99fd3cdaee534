"""Save tiny random static embedders with model2vec, one for each option, and the vectors that it gives them.

pip install model2vec==0.13.0
python scripts/static_layouts.py embed/tests/data/static
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from model2vec import StaticModel
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

WIDTH = 16
LETTERS = "abcdefghijklmnopqrstuvwxyz.,:"
TEXTS = ["cat", "A Spoon,\na  drum.", "a 7 is unknown", "this one is longer than any of these models can read " * 2]


def word_pieces() -> Tokenizer:
    tokens = ["[PAD]", "[UNK]", *LETTERS, *(f"##{letter}" for letter in LETTERS)]
    tokenizer = Tokenizer(models.WordPiece({token: index for index, token in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    return tokenizer


def unigrams() -> Tokenizer:
    tokenizer = Tokenizer(models.Unigram([(token, -1.0) for token in ["[PAD]", "[UNK]", "▁", *LETTERS]], unk_id=1))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    return tokenizer


def main() -> None:
    root = Path(sys.argv[1])
    shutil.rmtree(root, ignore_errors=True)
    random = np.random.default_rng(1)
    size = word_pieces().get_vocab_size()
    vectors = random.normal(size=(size, WIDTH)).astype(np.float32)
    shared = {"weights": random.random(size), "token_mapping": random.integers(9, size=size, dtype=np.int32)}
    layouts: dict[str, dict[str, Any]] = {
        "plain": {"vectors": vectors, "config": {"model_type": "model2vec"}},
        "halves": {"vectors": vectors.astype(np.float16)},
        "bytes": {"vectors": (30 * vectors).astype(np.int8)},
        "shared-rows": {"vectors": vectors[:9], **shared},
        "unigrams": {"vectors": vectors[: unigrams().get_vocab_size()], "tokenizer": unigrams()},
    }
    for name, parts in layouts.items():
        folder = root / name
        StaticModel(**{"tokenizer": word_pieces(), "max_length": 40, **parts}).save_pretrained(folder)
        (folder / "README.md").unlink()
        # The library would round a result to the table's type.
        model = StaticModel.from_pretrained(folder, quantize_to="float32" if name == "halves" else None)
        rounded = [[round(float(value), 8) for value in vector] for vector in model.encode(TEXTS, normalize=True)]
        (folder / "expected.json").write_text(json.dumps(dict(zip(TEXTS, rounded, strict=True))) + "\n")


if __name__ == "__main__":
    main()
