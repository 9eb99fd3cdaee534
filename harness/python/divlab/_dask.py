"""The exact Vendi Score of a Dask frame. Each partition is embedded where it lies, and no vector leaves it.

The score depends only on the sum of x xᵀ over a set's unit vectors. A partition sends that sum as a matrix F with
FᵀF equal to it, which has no more rows than a vector has components, or than the set has texts.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from divlab import _core
from divlab._embedding import DEFAULT_EMBEDDER, Embedder, EmbeddingListener, embed_with
from divlab._rows import json_lines
from divlab._table import Table

_BATCH_TEXTS = 16_384
# So many texts, from all partitions, choose the embedder and show whether it can read them.
_SAMPLED_TEXTS = 500
_MERGED_AT_ONCE = 8
# Every worker embeds this, to show that all have the same model.
_WITNESS = "Is this the same model?"
_SAME_MODEL_COSINE = 0.995
_EMBEDDER_OPTIONS = {"cache", "device", "long_texts", "precision", "prefix", "revision"}

Matrix: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True)
class _Sums:
    sets: dict[tuple[Any, ...], tuple[int, Matrix]]
    """By its labels, each set's number of texts and its F."""
    witness: NDArray[np.float32]


class _Embedding:
    """The one way in which all workers embed. `sample` stands for the whole frame, which the embedder can read."""

    def __init__(self, embedder: Embedder, options: Mapping[str, Any], sample: list[str]) -> None:
        self._embedder, self._options, self._sample = embedder, options, sample

    def vectors(self, texts: list[str]) -> NDArray[np.float32]:
        try:
            return self._embed(texts)
        except _core.InputError:
            # A few odd texts are refused by themselves, though the whole frame is not.
            return self._embed(texts + self._sample)[: len(texts)]

    def _embed(self, texts: list[str]) -> NDArray[np.float32]:
        return embed_with(EmbeddingListener(self._embedder, is_named=True), texts, self._options)


def is_frame(rows: object) -> bool:
    return hasattr(rows, "npartitions") and hasattr(rows, "to_delayed")


def score_sets(
    frame: Any, text: str | None, group: str | Iterable[str], embedder: Embedder, options: Mapping[str, Any]
) -> Table:
    from dask.delayed import delayed

    groups = [group] if isinstance(group, str) else list(group)
    options = {name: value for name, value in options.items() if value is not None}
    skips_empty = bool(options.pop("skip_empty", False))
    if others := sorted(options.keys() - _EMBEDDER_OPTIONS):
        raise _core.InputError(f"a Dask frame gets only the Vendi Score; leave out {others[0]}=, or compute() it first")
    text = text or "text"
    if missing := [name for name in [text, *groups] if name not in frame.columns]:
        raise _core.InputError(f"there is no column `{missing[0]}`; the frame has {', '.join(map(str, frame.columns))}")

    parts = [delayed(_usable)(part, text, skips_empty) for part in frame[list({text, *groups})].to_delayed()]
    samples = delayed([delayed(_sample)(part, text, _SAMPLED_TEXTS // len(parts) + 1) for part in parts]).compute()
    sample = [each for own in samples for each in own]
    if 2 * sum(each.startswith(("['", "[{'", "{'")) for each in sample) > len(sample):
        raise _core.InputError(f"`{text}` holds lists or dicts, which Dask has made texts of; give each text a row")
    label = _label(sample, embedder, options)
    # Left to itself, each partition could choose another embedder for its own texts.
    pinned = label.split(":")[0] if isinstance(embedder, str) and embedder == DEFAULT_EMBEDDER else embedder
    sums = [delayed(_sums)(part, text, groups, _Embedding(pinned, options, sample)) for part in parts]
    while len(sums) > 1:
        sums = [delayed(_merged)(sums[at : at + _MERGED_AT_ONCE]) for at in range(0, len(sums), _MERGED_AT_ONCE)]
    sets = sums[0].compute().sets
    rows = [[*labels, size, _score(factor), label] for labels, (size, factor) in sets.items()]
    columns = [f"group_{name}" if name in ("n", "vendi", "embedder") else name for name in groups]
    return Table([*columns, "n", "vendi", "embedder"], rows)


def _usable(part: Any, text: str, skips_empty: bool) -> Any:
    is_text = part[text].map(lambda cell: isinstance(cell, str) and bool(cell.strip())).astype(bool)
    is_empty = part[text].map(lambda cell: isinstance(cell, str)).astype(bool) | part[text].isna()
    if (is_fault := ~is_text & ~(is_empty & skips_empty)).any():
        raise _core.InputError(
            f"`{text}` is empty or no text at the index {part.index[is_fault.to_numpy()][0]!r}; "
            "leave out empty texts with skip_empty=True"
        )
    return part[is_text.to_numpy()]


def _sample(part: Any, text: str, size: int) -> list[str]:
    return list(part[text].sample(min(size, len(part)), random_state=1))


def _label(texts: list[str], embedder: Embedder, options: Mapping[str, Any]) -> str:
    """The name of the embedder that scoring `texts` would use."""
    if not texts:
        raise _core.InputError("there are no texts to score")
    listener = EmbeddingListener(embedder)
    # Pairs are too small for any warning about the size of a set.
    rows = json_lines({"text": text, "pair": place // 2} for place, text in enumerate(texts * 2))
    job = _core.score(listener.flags({"group": "pair", **options}), ("rows", rows), listener.encoder_name)
    ((columns, scores), *_), _ = listener.follow(job)
    return str(scores[0][columns.index("embedder")])


def _sums(part: Any, text: str, groups: list[str], embedding: _Embedding) -> _Sums:
    witness = embedding.vectors([_WITNESS])[0]
    sums = _Sums({}, witness)
    for start in range(0, len(part), _BATCH_TEXTS):
        batch = part.iloc[start : start + _BATCH_TEXTS]
        labels = batch[groups].astype(object).where(batch[groups].notna(), None).to_numpy().tolist()
        places: dict[tuple[Any, ...], list[int]] = {}
        for place, own in enumerate(labels):
            places.setdefault(tuple(each.strip() if isinstance(each, str) else each for each in own), []).append(place)
        embedded = embedding.vectors(list(batch[text])).astype(np.float64)
        sums = _merged([sums, _Sums({own: (len(at), embedded[at]) for own, at in places.items()}, witness)])
    return sums


def _merged(parts: list[_Sums]) -> _Sums:
    witness = parts[0].witness
    if any(part.witness.shape != witness.shape or part.witness @ witness < _SAME_MODEL_COSINE for part in parts):
        raise _core.Error("the workers have different versions of the embedder; name one with revision=")
    sets: dict[tuple[Any, ...], tuple[int, Matrix]] = {}
    for labels, (size, factor) in (item for part in parts for item in part.sets.items()):
        earlier_size, earlier = sets.get(labels, (0, factor[:0]))
        both = np.vstack([earlier, factor])
        sets[labels] = (
            earlier_size + size,
            np.asarray(np.linalg.qr(both, mode="r")) if len(both) > both.shape[1] else both,
        )
    return _Sums(sets, witness)


def _score(factor: Matrix) -> float:
    """F's rows, each weighed by its squared length, have the spectrum of the set's vectors."""
    weights = np.square(factor).sum(axis=1)
    return round(_core.vendi_score(factor[weights > 0], 1.0, weights[weights > 0], False), 6)
