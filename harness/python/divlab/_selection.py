"""Keeps a dataset's varied rows. `select` is `divlab select`, and its `options` are that command's flags."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from divlab import _core
from divlab._embedding import DEFAULT_EMBEDDER, Embedder, EmbeddingListener
from divlab._listener import with_keywords
from divlab._rows import is_dataset, json_lines
from divlab._table import Table


@dataclass(frozen=True, repr=False)
class Selection:
    """What `select` has kept. Print it for the outcome in words."""

    rows: Any
    """The kept rows, whole and of the type that was given. It is None for a file, whose rows `out` gets."""
    indices: list[int]
    """Their places among the given rows, from 0."""
    summary: Table
    """A row for each group, with its counts and its Vendi Score before and after."""
    dropped: Table
    """A row for each that was dropped for a cause, such as being a near-duplicate."""
    outcome: str

    def __repr__(self) -> str:
        return self.outcome


def select(
    rows: Any,
    text: str | None = None,
    *,
    n: int | None = None,
    distinct: bool = False,
    group: str | Iterable[str] = (),
    prefer: str | None = None,
    avoid: Any = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    **options: Any,
) -> Selection:
    """Keeps `n` varied rows of each `group`, or with `distinct` one of each group of near-duplicates.

    `rows` and `avoid` are texts, dicts, a pandas or polars frame, a Hugging Face dataset, or the path of a file. Rows
    with a higher number in the column `prefer` are preferred.
    """
    listener = EmbeddingListener(embedder)
    rows, avoid = _held(rows), _held(avoid)
    chosen = {"text": text, "n": n, "distinct": distinct, "group": group, "prefer": prefer}
    flags = listener.flags(chosen | {"avoid": avoid if _is_path(avoid) else None} | options)
    job = _core.select(
        [*flags, "--", os.fspath(rows)] if _is_path(rows) else flags,
        _named("rows", rows),
        _named("avoid", avoid),
        listener.encoder_name,
    )
    indices, summary, dropped, outcome = listener.follow(job)
    return Selection(_take(rows, indices), indices, Table(*summary), Table(*dropped), with_keywords(outcome))


def _is_path(rows: object) -> bool:
    return isinstance(rows, str | os.PathLike)


def _held(rows: Any) -> Any:
    """Rows that can be read only once are needed twice."""
    if isinstance(rows, Mapping):
        raise TypeError("the rows must not be a dict; of a dataset with several splits, pass one")
    if hasattr(rows, "collect_schema") and not hasattr(rows, "iter_rows"):
        raise TypeError("the rows are a lazy frame; call its collect() first")
    is_lasting = rows is None or _is_path(rows) or hasattr(rows, "__len__") and hasattr(rows, "__getitem__")
    return rows if is_lasting else list(rows)


def _named(name: str, rows: Any) -> tuple[str, bytes] | None:
    if rows is None or _is_path(rows):
        return None
    if hasattr(rows, "iloc") and hasattr(rows, "to_frame"):
        rows = rows.to_frame("text")
    elif fields := getattr(getattr(rows, "dtype", None), "names", None):
        rows = (dict(zip(fields, row, strict=True)) for row in rows.tolist())
    elif not hasattr(rows, "columns") and not is_dataset(rows):
        rows = (row if isinstance(row, Mapping) else {"text": row} for row in rows)
    return name, json_lines(rows)


def _take(rows: Any, indices: list[int]) -> Any:
    if _is_path(rows):
        return None
    if is_dataset(rows):
        return rows.select(indices)
    if hasattr(rows, "iloc"):
        return rows.iloc[indices]
    if hasattr(rows, "shape"):
        return rows[indices] if indices else rows[:0]
    return [rows[index] for index in indices]
