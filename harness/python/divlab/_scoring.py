"""Scores of vectors and of texts. Each function that takes `options` is `divlab score`, and they are its flags."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from divlab import _core, _dask
from divlab._arrays import as_floats, as_vectors
from divlab._embedding import DEFAULT_EMBEDDER, Embedder, EmbeddingListener, as_texts
from divlab._listener import with_keywords
from divlab._rows import Rows, json_lines
from divlab._table import Table

if TYPE_CHECKING:
    import pandas
    import polars


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` has found. Print it for the outcome in words."""

    scores: Table
    """A row for each set of texts."""
    summary: Table
    """A row for each level, with its mean and interval."""
    contrasts: Table
    """A row for each pair of levels, with their difference and its test."""
    outcome: str
    warnings: list[str] = field(default_factory=list)
    """What stands against drawing a conclusion, such as too few questions."""

    def __repr__(self) -> str:
        return self.outcome

    def to_pandas(self) -> "pandas.DataFrame":
        """The contrasts."""
        return self.contrasts.to_pandas()

    def to_polars(self) -> "polars.DataFrame":
        """The contrasts."""
        return self.contrasts.to_polars()


class GateError(_core.Error):
    """The texts are scored, but `fail_below` or `fail_above` does not pass."""

    results: Comparison
    """All that was found. Outside `compare`, only its `scores` and `warnings` are filled."""
    inconclusive: bool
    """Whether the scores could not tell, and so neither pass nor fail."""


def vendi(
    vectors: ArrayLike, q: float = 1, weights: ArrayLike | None = None, *, similarity: bool | None = None
) -> float:
    """The Vendi Score of order `q`, by cosine, of one vector in each row: their effective number, from 1 to n.

    With `similarity=True`, `vectors` is instead the items' similarity matrix, with ones on its diagonal.
    """
    shares = None if weights is None else as_floats(weights, "weights", 1).astype(np.float64)
    matrix = as_vectors(vectors, "vectors")
    if similarity is None and _is_pairwise(matrix):
        raise _core.InputError(
            "this looks like a matrix of similarities or distances, and not like vectors; "
            "pass similarities with similarity=True, or say similarity=False"
        )
    return _core.vendi_score(matrix, float(q), shares, bool(similarity))


def score(
    texts: Iterable[str],
    question: str | None = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    measures: Iterable[str] = (),
    **options: Any,
) -> dict[str, Any]:
    """Scores one set of texts. Gives `n`, `vendi`, `words`, `embedder` and each of `measures`.

    With the `question` that the texts answer, it also gives `vendi_adjusted`.
    """
    rows = [{"text": text, "question": question} for text in as_texts(texts)]
    if not rows:
        raise _core.InputError("there are no texts to score")
    columns = {"text": "text", "question": None if question is None else "question"}
    scores = _score(rows, "texts", embedder, measures, columns | options).scores[0]
    return {name: value for name, value in scores.items() if name != "question"}


def score_sets(
    rows: Rows,
    text: str | None = None,
    group: str | Iterable[str] = (),
    embedder: Embedder = DEFAULT_EMBEDDER,
    measures: Iterable[str] = (),
    **options: Any,
) -> Table:
    """Scores the texts in the column `text`, with a row for each value of `group`.

    `rows` are dicts, a pandas, polars or Dask frame, a Hugging Face dataset, or the path of a file or log. With `out`,
    it also writes a report into that folder.
    """
    if _dask.is_frame(rows):
        return _dask.score_sets(rows, text, group, embedder, {"measures": list(measures) or None} | options)
    return _score(rows, "rows", embedder, measures, {"text": text, "group": group} | options).scores


def compare(
    rows: Rows,
    text: str | None = None,
    *,
    compare: str,
    pair: str | None = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    measures: Iterable[str] = (),
    **options: Any,
) -> Comparison:
    """Tests which value of the column `compare` has the more varied texts, paired by a column such as the question.

    `rows` are as for `score_sets`. With `out`, it also writes tables, a figure and a report into that folder.
    """
    return _score(rows, "rows", embedder, measures, {"text": text, "compare": compare, "pair": pair} | options)


def _score(rows: Rows, name: str, embedder: Embedder, measures: Iterable[str], options: dict[str, Any]) -> Comparison:
    listener = EmbeddingListener(embedder)
    flags = listener.flags({"measure": measures} | options)
    if isinstance(rows, str | os.PathLike):
        job = _core.score([*flags, "--", os.fspath(rows)], None, listener.encoder_name)
    else:
        job = _core.score(flags, (name, json_lines(rows)), listener.encoder_name)
    (sets, summary, contrasts, outcome, warnings), ruling = listener.follow(job)
    results = Comparison(Table(*sets), Table(*summary), Table(*contrasts), outcome, list(map(with_keywords, warnings)))
    if ruling is not None:
        error = GateError(with_keywords(ruling[0]))
        error.results, error.inconclusive = results, ruling[1]
        raise error
    return results


def _is_pairwise(matrix: NDArray[np.floating[Any]]) -> bool:
    """Whether it has a number for each two items. Where all are alike or all unlike, both readings agree."""
    size = len(matrix)
    if (
        size < 2
        or matrix.shape != (size, size)
        or not any(np.allclose(matrix.diagonal(), x, atol=1e-3) for x in (0, 1))
    ):
        return False
    return np.allclose(matrix, matrix.T, atol=1e-3) and not (
        np.allclose(matrix, np.eye(size)) or np.allclose(matrix, 1)
    )
