"""What a run has made, as tables and figures."""

import base64
import contextlib
import html
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from divlab import _core
from divlab._table import Table

if TYPE_CHECKING:
    import pandas
    import polars

_MAIN_FIGURES = ["frontier", "differences", "headline", "vendi-cumulative"]


@dataclass(frozen=True)
class Figure:
    """A notebook shows it. The same figure lies beside `path` in other formats."""

    path: Path

    def _repr_html_(self) -> str:
        svg = base64.b64encode(self.path.read_bytes()).decode()
        return f'<img alt="{html.escape(self.path.stem)}" width="560" src="data:image/svg+xml;base64,{svg}">'


@dataclass(frozen=True, repr=False)
class Results:
    """What a run has made. Print it for the outcome in words."""

    folder: Path
    new_calls: int
    """The calls that this run made, leaving out those that it replayed."""
    cost: float | None
    """What all calls in the folder have cost in dollars, if every price is known."""
    warnings: list[str]
    outcome: str

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, [self.outcome, "\n".join(self.warnings), f"The run is in {self.folder}."]))

    def table(self, file: str = "summary.csv") -> Table:
        """One of the folder's CSV or JSON Lines files, such as contrasts.csv or answers.jsonl."""
        return Table(*_core.read_table(self.folder / file))

    def to_pandas(self, file: str = "summary.csv") -> "pandas.DataFrame":
        return self.table(file).to_pandas()

    def to_polars(self, file: str = "summary.csv") -> "polars.DataFrame":
        return self.table(file).to_polars()

    def figure(self, name: str | None = None) -> Figure:
        """One of the folder's figures, such as "frontier". Without a name, it is the one that says most."""
        drawn = {path.stem: path for path in sorted((self.folder / "figures").glob("*.svg"))}
        for each in [name] if name else _MAIN_FIGURES:
            if each in drawn:
                return Figure(drawn[each])
        raise _core.InputError(f"this run has no such figure; it has {', '.join(drawn) or 'none'}")

    def _repr_html_(self) -> str:
        page = f"<pre>{html.escape(repr(self))}</pre>"
        with contextlib.suppress(_core.InputError):
            page += self.figure()._repr_html_()
        return page
