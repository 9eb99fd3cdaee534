"""A caller's rows as the JSON Lines that the Rust side reads."""

import datetime
import json
import os
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import pandas
    import polars

Rows: TypeAlias = "Iterable[Mapping[str, Any]] | pandas.DataFrame | polars.DataFrame | str | os.PathLike[str]"

# The Rust side refuses a cell that has this key, if it is in a column that is used, and names its row.
_FOREIGN = "divlab: foreign value"
_BATCH_ROWS = 4096
_PLAIN = (str, int, float, type(None), dict, list, tuple)


def json_lines(rows: Any) -> bytes:
    """`rows` are dicts, a pandas or polars frame, or a Hugging Face dataset."""
    lines = (json.dumps(row, ensure_ascii=False, default=_cell) for row in _records(rows))
    return "\n".join(lines).encode(errors="replace")


def is_dataset(rows: object) -> bool:
    """Whether they are a dataset of Hugging Face."""
    return hasattr(rows, "with_format") and hasattr(rows, "features")


def _records(rows: Any) -> Iterable[Mapping[str, object]]:
    if hasattr(rows, "npartitions"):
        raise TypeError("only `score_sets` takes a Dask frame; for this, call its compute() first")
    if hasattr(rows, "iter_rows"):
        rows = rows.iter_rows(named=True)
    elif is_dataset(rows):
        # Arrow's own values spare the decoding of images and sound, and ignore any format that is set.
        rows = (row for batch in rows.with_format("arrow").iter(_BATCH_ROWS) for row in batch.to_pylist())
    elif hasattr(rows, "itertuples"):
        rows = _of_pandas(rows)
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise TypeError(f"each row must be a dict, but row {number} is {type(row).__name__}")
        yield {str(name): _whole_list(value) for name, value in row.items()}


def _of_pandas(frame: Any) -> Iterable[Mapping[str, object]]:
    """The frame's index is a column too, unless one has its name."""
    levels = frame.index.names
    names = [
        *(name or ("index" if len(levels) == 1 else f"level_{n}") for n, name in enumerate(levels)),
        *frame.columns,
    ]
    for index, *cells in frame.itertuples(name=None):
        yield dict(zip(names, [*(index if len(levels) > 1 else [index]), *cells], strict=True))


def _whole_list(value: object) -> object:
    """One foreign item spoils its list, since each item would be a text."""
    items = value.tolist() if getattr(value, "dtype", None) == "object" and hasattr(value, "tolist") else value
    others = (item for item in items if not isinstance(item, _PLAIN)) if isinstance(items, list | tuple) else ()
    return next((cell for cell in map(_cell, others) if isinstance(cell, dict) and _FOREIGN in cell), items)


def _cell(value: Any) -> object:
    kind = type(value).__name__
    if kind in ("NAType", "NaTType"):
        return None
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else {_FOREIGN: kind}
