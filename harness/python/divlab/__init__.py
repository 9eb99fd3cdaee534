"""Measure how varied texts are, and whether several LLM agents give more varied answers than one."""

from divlab._core import VERSION as __version__
from divlab._core import Error, InputError
from divlab._embedding import DEFAULT_EMBEDDER, Encoder, embed
from divlab._experiment import IncompleteError, experiment
from divlab._listener import ResultWarning
from divlab._own_agents import compare_agents
from divlab._results import Figure, Results
from divlab._scoring import Comparison, GateError, compare, score, score_sets, vendi
from divlab._selection import Selection, select
from divlab._table import Table

__all__ = [
    "DEFAULT_EMBEDDER",
    "Comparison",
    "Encoder",
    "Error",
    "Figure",
    "GateError",
    "IncompleteError",
    "InputError",
    "ResultWarning",
    "Results",
    "Selection",
    "Table",
    "__version__",
    "compare",
    "compare_agents",
    "embed",
    "experiment",
    "score",
    "score_sets",
    "select",
    "vendi",
]
