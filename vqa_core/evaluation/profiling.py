"""A model's latency and parameter count."""

import statistics
import timeit
from collections.abc import Sequence
from functools import partial

import torch

from vqa_core.data.question import Question
from vqa_core.metrics.scores import Scores
from vqa_core.models.model import VqaModel
from vqa_core.vision.feature_store import FeatureStore

MAX_TIMED_QUESTIONS = 15


@torch.inference_mode()
def profile_model(
    model: VqaModel, questions: Sequence[Question], features: FeatureStore | None, scores: Scores
) -> None:
    """Record in `scores` the parameter count, and the median latency with cached features."""
    network = model.network
    image_features = (
        network.representation(features.read([0]).to(model.device)) if features else None
    )

    def answer_question(question: Question) -> None:
        model.predict_probabilities(image_features, [model.tokenize(question.text)]).cpu()

    sample = questions[:: len(questions) // MAX_TIMED_QUESTIONS + 1]
    seconds = [min(timeit.repeat(partial(answer_question, q), number=1, repeat=2)) for q in sample]
    scores.milliseconds = round(1000 * statistics.median(seconds), 2)
    scores.million_parameters = round(sum(p.numel() for p in network.parameters()) / 1e6, 3)
