"""The claims of the 2019 paper and the hypotheses about the variants, each as a set of paired comparisons."""

from collections.abc import Iterable
from itertools import pairwise, product
from typing import Literal, NamedTuple

from boundnet.study.paper import protocol
from boundnet.study.paper.data import PROBLEMS

type MethodPairs = Iterable[tuple[str, str]]
# "all" or "majority": that many comparisons favor the first method. "equivalence": none favors either.
type Rule = Literal["all", "majority", "equivalence"]


class Comparison(NamedTuple):
    """The hypothesis that the method `first` is better than `second`, on one dataset and by one metric."""

    dataset: str
    metric: str
    first: str
    second: str


class Claim(NamedTuple):
    """A statement, the section of the paper that makes it, and the comparisons and rule that test it."""

    source: str
    text: str
    comparisons: tuple[Comparison, ...]
    rule: Rule = "all"


def _make_claim(
    source: str,
    text: str,
    datasets: Iterable[str],
    metrics: Iterable[str],
    pairs: MethodPairs,
    rule: Rule = "all",
) -> Claim:
    comparisons = (Comparison(name, score, *pair) for name, score, pair in product(datasets, metrics, pairs))
    return Claim(source, text, tuple(comparisons), rule)


DATASETS = tuple(problem.name for problem in PROBLEMS)
CANCER, ECOLI, PIMA, YEAST = DATASETS
AANN1, AANN2, AANN3 = protocol.AANN
SCORES = ("accuracy", "f1")
_ACCURACY = ("accuracy",)
_F1 = ("f1",)
_CLASSICAL = tuple(protocol.CLASSICAL)
_BOUNDED = (*protocol.AANN, *protocol.WCNN)
_AANN1_AND_AANN2_BEST = list(product([AANN1, AANN2], [AANN3, *_CLASSICAL]))
_AANN1_BEST = list(product([AANN1], [AANN2, AANN3, *_CLASSICAL]))
_OVER_CLASSICAL = list(product(protocol.AANN, _CLASSICAL))
_OVER_WCNN = list(zip(protocol.AANN, protocol.WCNN, strict=True))

# fmt: off
PAPER_CLAIMS = (
    _make_claim("3.1.1", "Breast cancer: AANN1 and AANN2 are more accurate than CGHZ, RPROP and LM.",
                [CANCER], _ACCURACY, product([AANN1, AANN2], _CLASSICAL)),
    _make_claim("3.1.1", "Breast cancer: AANN1 and AANN2 have the best F1.",
                [CANCER], _F1, _AANN1_AND_AANN2_BEST),
    _make_claim("3.1.1", "Breast cancer: AANN1 and AANN2 have nearly the same F1.",
                [CANCER], _F1, [(AANN1, AANN2)], "equivalence"),
    _make_claim("3.1.2", "E. coli: AANN1 is the best method.", [ECOLI], SCORES, _AANN1_BEST),
    _make_claim("3.1.2", "E. coli: AANN2 beats AANN3, CGHZ, RPROP and LM.",
                [ECOLI], SCORES, product([AANN2], [AANN3, *_CLASSICAL])),
    _make_claim("3.1.2", "E. coli: AANN3 is the worst of the three AANN methods.",
                [ECOLI], SCORES, product([AANN1, AANN2], [AANN3])),
    _make_claim("3.2", "Pima: AANN1 is the best method.", [PIMA], SCORES, _AANN1_BEST),
    _make_claim("3.2", "Pima: AANN2 and LM beat CGHZ and RPROP.",
                [PIMA], SCORES, product([AANN2, "LM"], ["CGHZ", "RPROP"])),
    _make_claim("3.2", "Pima: AANN2 and LM perform alike.", [PIMA], SCORES, [(AANN2, "LM")], "equivalence"),
    _make_claim("3.3", "Yeast: AANN1 and AANN2 are the most accurate.",
                [YEAST], _ACCURACY, _AANN1_AND_AANN2_BEST),
    _make_claim("3.3", "Yeast: AANN1 has the best F1, and AANN2 the next.",
                [YEAST], _F1, [(AANN1, AANN2), *_AANN1_AND_AANN2_BEST]),
    _make_claim("3.4", "AANN is more accurate than WCNN with equal bounds.", DATASETS, _ACCURACY, _OVER_WCNN),
    _make_claim("3.4", "AANN has a better F1 than WCNN with equal bounds on all datasets.",
                DATASETS, _F1, _OVER_WCNN),
    _make_claim("3.4", "AANN1 is the best of the six bounded methods.",
                DATASETS, SCORES, product([AANN1], _BOUNDED[1:])),
    _make_claim("3.4", "AANN2 and WCNN1 are the next most accurate.",
                DATASETS, _ACCURACY, product([AANN2, "WCNN1"], [AANN3, "WCNN2", "WCNN3"])),
    _make_claim("3.4", "AANN2 has the next best F1.", DATASETS, _F1, product([AANN2], _BOUNDED[2:])),
    _make_claim("3.4", "AANN2 and WCNN1 are about as accurate as each other.",
                DATASETS, _ACCURACY, [(AANN2, "WCNN1")], "equivalence"),
    _make_claim("3.4", "AANN3 and WCNN3 have the worst F1 of the bounded methods.",
                DATASETS, _F1, product([AANN1, AANN2, "WCNN1", "WCNN2"], [AANN3, "WCNN3"])),
    _make_claim("3.4", "In most cases, narrower bounds are more accurate.",
                DATASETS, _ACCURACY, [*pairwise(protocol.AANN), *pairwise(protocol.WCNN)], "majority"),
    _make_claim("4", "In most cases, AANN's bounds raise accuracy above that of CGHZ, RPROP and LM.",
                DATASETS, _ACCURACY, _OVER_CLASSICAL, "majority"),
    _make_claim("4", "The bounds keep the largest weight below that of CGHZ, RPROP and LM.",
                DATASETS, ["largest_weight"], _OVER_CLASSICAL, "majority"),
    # The paper does not say what these three words measure.
    _make_claim("4", "AANN is more stable than CGHZ, RPROP and LM, read as: its accuracy varies less.",
                DATASETS, ["deviation"], _OVER_CLASSICAL, "majority"),
    _make_claim("4", "AANN is more efficient than CGHZ, RPROP and LM, read as: a fit takes less CPU time.",
                DATASETS, ["fit_seconds"], _OVER_CLASSICAL, "majority"),
    _make_claim("4", "AANN is more reliable than CGHZ, RPROP and LM, read as: its worst fold is better.",
                DATASETS, ["worst_fold"], _OVER_CLASSICAL, "majority"),
)

VARIANT_CLAIMS = tuple(
    _make_claim("Variant", text, DATASETS, _ACCURACY, pairs, "majority")
    for text, pairs in (
        ("boundnet's default rules and step limit are more accurate than AANN as published.",
         zip(protocol.AANN_DEFAULTS, protocol.AANN, strict=True)),
        ("With those defaults, AANN2 is more accurate than CGHZ, RPROP and LM.",
         product(["AANN2 default"], _CLASSICAL)),
        ("With those defaults, AANN2 is more accurate than unbounded training.",
         product(["AANN2 default"], protocol.UNBOUNDED)),
        ("With those defaults, AANN2 is more accurate than weight decay.",
         product(["AANN2 default"], protocol.WEIGHT_DECAY)),
        ("As published, AANN1's adaptive horizon is more accurate than a fixed one.",
         [(AANN1, "AANN1 fixed")]),
    )
)

# The percentage of simulations in which each method has the highest accuracy, as the 2019 paper quotes it.
QUOTED_WIN_PERCENTAGES = {
    CANCER: {AANN1: 53.3, AANN2: 50.0, "CGHZ": 35.0, "RPROP": 41.6, "LM": 40.0},
    ECOLI: {AANN1: 40.0, AANN2: 26.7, "CGHZ": 13.3, "RPROP": 15.0, "LM": 20.0},
    YEAST: {AANN1: 38.3, AANN2: 38.3, "CGHZ": 25.0, "RPROP": 31.6, "LM": 21.6},
}
# fmt: on
