"""A scorer and a metric for inspect_ai, which finds them as `divlab/diversity` and `divlab/vendi`."""

import functools
import math
import statistics
from collections import defaultdict

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import TaskState

import divlab

# inspect_ai computes its metrics again and again while an eval runs.
_SETS_REMEMBERED = 100_000


@metric(scores="unreduced")
def vendi() -> Metric:
    """The mean, over samples, of the Vendi Score of each sample's answers in all its epochs.

    A score grows with the number of answers, so only the samples that have the usual number count.
    """

    def compute(scores: list[SampleScore]) -> Value:
        answers: defaultdict[object, list[str]] = defaultdict(list)
        embedder = divlab.DEFAULT_EMBEDDER
        for each in scores:
            kept = each.score.metadata or {}
            answers[each.sample_id] += kept.get("answers", [])
            embedder = kept.get("embedder", embedder)
        size = max(statistics.multimode(len(texts) for texts in answers.values()), default=0)
        sets = [tuple(sorted(texts)) for texts in answers.values() if len(texts) == size > 1]
        values = [_vendi_of(texts, embedder) for texts in sets]
        return {
            "vendi": statistics.fmean(values) if values else math.nan,
            "stderr": statistics.stdev(values) / math.sqrt(len(values)) if len(values) > 1 else math.nan,
            "answers_per_sample": size,
            "samples_left_out": len(answers) - len(sets),
        }

    return compute


@scorer(metrics=[vendi()])
def diversity(embedder: str = divlab.DEFAULT_EMBEDDER) -> Scorer:
    """Keeps each epoch's answers for the metric `vendi`. Its own value is only their number."""

    async def keep_answers(state: TaskState, target: Target) -> Score:
        texts = [text for choice in state.output.choices if (text := choice.message.text.strip())]
        return Score(
            value=len(texts), answer=state.output.completion, metadata={"answers": texts, "embedder": embedder}
        )

    return keep_answers


@functools.lru_cache(maxsize=_SETS_REMEMBERED)
def _vendi_of(texts: tuple[str, ...], embedder: str) -> float:
    return float(divlab.score(texts, embedder=embedder)["vendi"])
