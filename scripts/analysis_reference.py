"""Write the cases that divlab's statistics and measures are tested against.

pip install scipy statsmodels nltk vendi-score
python scripts/analysis_reference.py > harness/tests/fixtures/analysis.json
"""

import gzip
import json
import re
import unicodedata
from importlib.metadata import version
from itertools import combinations, count
from typing import Any

import numpy as np
import statsmodels.api as sm
from nltk import ngrams
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from scipy import stats
from scipy.spatial.distance import pdist
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower
from vendi_score.vendi import score_K

Case = dict[str, Any]
RANDOM = np.random.default_rng(1)
TEXT_SETS = [
    [
        "An old sock can polish the silver.",
        "An old sock can dust the blinds, and the silver too!",
        "Fill the sock with rice; it's a warm pillow for the cat and the dog.",
        "Puppets.",
        "THE sock, the sock, the sock can polish the silver.",
    ],
    ["古い靴下で窓を拭く。", "古い靴下でパペットを作る。", "靴下に米を入れてｶｲﾛにする。", "植木鉢のカバーに使う。"],
    ["Rain falls upward.", "Rain falls upward.", "Nothing in common here at all."],
    ["a b c d", "a b c d e", "a b c", "a a a a a a a"],
]


def paired(name: str, differences: Any) -> Case:
    test = stats.ttest_1samp(differences, 0)
    low, high = test.confidence_interval()
    return {
        "name": name,
        "differences": differences,
        "ci_low": low,
        "ci_high": high,
        "p": test.pvalue,
        "p_wilcoxon": stats.wilcoxon(differences).pvalue,
        "effect_size": differences.mean() / differences.std(ddof=1),
    }


def adjusted(pairs: int) -> Case:
    covariate = RANDOM.normal(3, 4, pairs).round(2)
    differences = (0.2 - 0.05 * covariate + RANDOM.normal(0, 0.3, pairs)).round(4)
    fit = sm.OLS(differences, sm.add_constant(covariate)).fit()
    return {"differences": differences, "covariate": covariate, "value": fit.params[0], "ci_low": fit.conf_int()[0, 0]}


def pairs_needed(effect_size: float) -> Case:
    power = TTestPower().power
    return {"effect_size": effect_size, "pairs": next(n for n in count(2) if power(effect_size, n, 0.05) >= 0.8)}


def kappa(levels: int) -> Case:
    a = RANDOM.integers(0, levels, 40)
    b = np.where(RANDOM.random(40) < 0.6, a, RANDOM.integers(0, levels, 40))
    table = np.histogram2d(a, b, bins=np.arange(levels + 1))[0]
    return {"a": a, "b": b, "kappa": cohens_kappa(table, wt="quadratic" if levels > 2 else None).kappa}


def measures(texts: list[str]) -> Case:
    normal = [unicodedata.normalize("NFKC", text).lower() for text in texts]
    tokens = [re.findall(r"[a-z']+|[ァ-ヶー]+|[ぁ-ん一-龥]", text) for text in normal]
    vectors = RANDOM.normal(0.5, 1, (len(texts), 6))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines, joined, smoothing = (
        vectors @ vectors.T,
        unicodedata.normalize("NFKC", " ".join(texts)).encode(),
        SmoothingFunction().method1,
    )
    bleu = [
        sentence_bleu(tokens[:i] + tokens[i + 1 :], own, smoothing_function=smoothing) for i, own in enumerate(tokens)
    ]
    grams = {n: [gram for own in tokens for gram in ngrams(own, n)] for n in (1, 2)}
    return {
        "texts": texts,
        "tokens": tokens,
        "vectors": vectors,
        "mean_distance": pdist(vectors, "cosine").mean(),
        "self_bleu": np.mean(bleu),
        "compression_ratio": len(joined) / len(gzip.compress(joined)),
        "vendi_rarefied": np.mean([score_K(cosines[np.ix_(two, two)]) for two in combinations(range(len(texts)), 2)]),
        **{f"distinct_{n}": len(set(found)) / len(found) for n, found in grams.items()},
        **{f"vendi_q{q}": score_K(cosines, q=q) for q in (0.5, 2, "inf")},
    }


def welch(sizes: tuple[int, int]) -> Case:
    a, b = RANDOM.normal(0.2, 3, sizes[0]).round(3), RANDOM.normal(0, 1, sizes[1]).round(3)
    test = stats.ttest_ind(a, b, equal_var=False)
    low, high = test.confidence_interval()
    joint_low = test.confidence_interval(1 - 0.05 / 3).low
    return {"name": str(sizes), "a": a, "b": b, "p": test.pvalue, "low": low, "high": high, "joint_low": joint_low}


def main() -> None:
    sizes, families = (2, 5, 13, 14, 25, 50, 51, 300), [RANDOM.random(size).round(3) ** 3 for size in (1, 4, 36)]
    reference = {
        "source": {name: version(name) for name in ("scipy", "statsmodels", "nltk", "vendi-score")},
        "paired": [
            *(paired(f"{n} pairs", RANDOM.normal(0.3, 1, n).round(6)) for n in sizes),
            *(paired(f"{n} with ties and zeros", RANDOM.integers(-2, 5, n) / 2) for n in sizes[1:]),
            paired("far apart", RANDOM.normal(1, 1, 300).round(6)),
        ],
        "holm": [{"p": p, "adjusted": multipletests(p, method="holm")[1]} for p in [*families, [0.01, 0.01, 0.9]]],
        "adjusted": [adjusted(pairs) for pairs in (3, 25)],
        "power": [pairs_needed(size) for size in (0.03, 0.1, 0.2, 0.35, 0.5, 0.8, 1.3, 2.5, 4.0)],
        "kappa": [kappa(levels) for levels in (2, 5)],
        "critical_t": [{"freedom": n, "t": stats.t.ppf(0.975, n)} for n in (1, 2, 24, 299, 1000, 1001, 10**6)],
        "sets": [measures(texts) for texts in TEXT_SETS],
        "welch": [welch(sizes) for sizes in ((2, 2), (3, 40), (25, 25), (2000, 1500))],
    }
    print(json.dumps(reference, default=lambda value: value.tolist(), ensure_ascii=False, separators=(",", ":")))


if __name__ == "__main__":
    main()
