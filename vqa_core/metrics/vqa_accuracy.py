"""The VQA accuracy of one answer, as the official evaluator (GT-Vision-Lab/VQA) computes it."""

from collections.abc import Sequence
from functools import lru_cache

from vqa_core.data.normalization import normalize_official, normalize_preserving_symbols

MIN_OFFICIAL_ANSWER_COUNT = 4  # with fewer, the official formula cannot reach 1


def compute_vqa_accuracy(prediction: str, answers: Sequence[str]) -> float:
    """Return the mean of min(matches / 3, 1) over the ways to leave one answer out.

    With fewer than four `answers`, a match with any of them scores 1.
    """
    prediction, answers = (
        _normalize_whitespace(prediction),
        list(map(_normalize_whitespace, answers)),
    )
    if len(answers) < MIN_OFFICIAL_ANSWER_COUNT:
        expected = map(normalize_preserving_symbols, filter(None, answers))
        return float(normalize_preserving_symbols(prediction) in expected)
    if len(set(answers)) > 1:  # as in the evaluator, unanimous answers must match exactly
        prediction, answers = normalize_official(prediction), list(map(normalize_official, answers))
    match_count = answers.count(prediction)
    without_a_match = match_count * min((match_count - 1) / 3, 1)
    without_another = (len(answers) - match_count) * min(match_count / 3, 1)
    return (without_a_match + without_another) / len(answers)


@lru_cache(maxsize=2**16)
def _normalize_whitespace(answer: str) -> str:
    return answer.replace("\n", " ").replace("\t", " ").strip()
