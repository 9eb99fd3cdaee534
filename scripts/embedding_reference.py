"""Write the vectors that `divlab-embed` is tested against, using sentence-transformers.

pip install sentence-transformers==6.3.0
python scripts/embedding_reference.py > embed/tests/data/reference.json
"""

import json
from importlib.metadata import version

from sentence_transformers import SentenceTransformer

MODEL = "sentence-transformers/all-mpnet-base-v2"
BERT_PREFIXES = {
    "sentence-transformers/all-MiniLM-L6-v2": "",
    "intfloat/e5-small-v2": "query: ",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "",
}


def log_of(days: int) -> str:
    """A text whose every part differs, so that cutting it at the wrong place changes its vector."""
    cargo = ["salt", "timber", "wool", "oranges", "copper", "books", "tea"]
    return " ".join(f"On day {day} the ferry carried {cargo[day % 7]} north." for day in range(days))


TEXTS = [
    "cat",
    "A colander could become a lampshade that scatters stars across the ceiling.",
    "  Spaces,\ttabs and\nline breaks; CAPITALS too!  ",
    "Él pidió crème brûlée y café en São Paulo, señaló Zoë.",
    "古い靴下は、植木鉢のカバーとしても使えます。",
    "Soup rain 🍲🌧️ would make umbrellas 👩‍🍳 into bowls ☂️",
    "Markup such as <s>struck</s>, <mask> or [UNK] appears in answers.",
    "A <pad> in the middle shifts the positions after it.",
    log_of(11),
    log_of(33),
    log_of(56),
]


def cases_of(name: str, texts: list[str], prefix: str = "") -> list[dict[str, object]]:
    model = SentenceTransformer(name, device="cpu")
    return [
        {
            "text": text,
            "tokens": len(model.tokenizer(prefix + text, verbose=False)["input_ids"]),
            "vector": [round(float(value), 8) for value in model.encode(prefix + text, normalize_embeddings=True)],
        }
        for text in texts
    ]


def main() -> None:
    reference = {
        "source": f"sentence-transformers {version('sentence-transformers')}",
        "cases": cases_of(MODEL, TEXTS),
        "bert": {name: cases_of(name, [*TEXTS[1:6], TEXTS[-1]], prefix) for name, prefix in BERT_PREFIXES.items()},
    }
    print(json.dumps(reference, ensure_ascii=False, separators=(",", ":")))


if __name__ == "__main__":
    main()
