"""Write the vectors that `divlab-embed` is tested against, using sentence-transformers.

pip install sentence-transformers==6.3.0
python scripts/embedding_reference.py > embed/tests/data/reference.json
"""

import json
from importlib.metadata import version

from sentence_transformers import SentenceTransformer

MODEL = "sentence-transformers/all-mpnet-base-v2"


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


def main() -> None:
    model = SentenceTransformer(MODEL, device="cpu")
    cases = [
        {
            "text": text,
            "tokens": len(model.tokenizer(text, verbose=False)["input_ids"]),
            "vector": [round(float(value), 8) for value in model.encode(text)],
        }
        for text in TEXTS
    ]
    source = f"{MODEL}, sentence-transformers {version('sentence-transformers')}"
    print(json.dumps({"source": source, "cases": cases}, ensure_ascii=False, separators=(",", ":")))


if __name__ == "__main__":
    main()
