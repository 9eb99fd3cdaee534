"""Python's values as the JSON that the Rust side reads."""

import json
from collections.abc import Iterable, Mapping
from typing import Any


def json_lines(rows: Any) -> bytes:
    """`rows` are dicts, or a pandas or polars frame."""
    if hasattr(rows, "write_ndjson"):
        return _utf8(rows.write_ndjson())
    if hasattr(rows, "to_json") and hasattr(rows, "iloc"):
        return _utf8(rows.to_json(orient="records", lines=True, date_format="iso", default_handler=str))
    return b"\n".join(_utf8(json.dumps(dict(row), ensure_ascii=False, default=_cell)) for row in _each(rows))


def json_of(value: object) -> bytes:
    return _utf8(json.dumps(value, ensure_ascii=False))


def _each(rows: Iterable[object]) -> Iterable[Mapping[str, object]]:
    for row in rows:
        if not isinstance(row, Mapping):
            raise TypeError(f"each row must be a dict, but one is {type(row).__name__}")
        yield row


def _cell(value: Any) -> object:
    if hasattr(value, "tolist"):
        return value.tolist()
    # pandas' missing values would otherwise be scored as the texts "<NA>" and "NaT".
    return None if type(value).__name__ in ("NAType", "NaTType") else str(value)


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")
