"""Data sets, protocols and measures. None of it needs PyTorch."""

from earmark.evaluation.embeddings import Embeddings, embed
from earmark.evaluation.evaluate import compare_models, evaluate
from earmark.evaluation.lists import Lists, PairList
from earmark.evaluation.resplitting import Ears, Folds
from earmark.evaluation.results import Evaluation, ModelComparison
from earmark.evaluation.site import check_site
from earmark.evaluation.splits import Protocol
from earmark.evaluation.verdict import Verdict

__all__ = [
    "Ears",
    "Embeddings",
    "Evaluation",
    "Folds",
    "Lists",
    "ModelComparison",
    "PairList",
    "Protocol",
    "Verdict",
    "check_site",
    "compare_models",
    "embed",
    "evaluate",
]
