"""Calibrate the top answer's probability to its expected accuracy."""

from collections.abc import Sequence

import torch

from vqa_core.data.answer_vocabulary import match_spelling
from vqa_core.data.question import Question
from vqa_core.metrics.vqa_accuracy import MIN_OFFICIAL_ANSWER_COUNT
from vqa_core.models.model import VqaModel
from vqa_core.serving.batch_prediction import iter_batch_logits
from vqa_core.training.batch_accuracy import compute_batch_accuracies
from vqa_core.vision.feature_store import FeatureStore

TEMPERATURES = [round(2 ** (step / 32), 3) for step in range(-48, 65)]  # 0.35 to 4
MIN_VOTED_COUNT = 500


def fit_temperature(
    model: VqaModel, questions: Sequence[Question], features: FeatureStore | None
) -> float:
    """Minimize the squared error. Likelihood does not apply, as the metric gives partial credit."""
    # One recorded answer gives no partial credit, so a mix of such rows would bias the confidence.
    voted = [q for q in questions if len(q.answers) >= MIN_OFFICIAL_ANSWER_COUNT]
    questions = voted if len(voted) >= MIN_VOTED_COUNT else questions
    answers, errors = match_spelling(model.answers, questions), torch.zeros(len(TEMPERATURES))
    for rows, logits in iter_batch_logits(model, questions, features):
        accuracies = compute_batch_accuracies(logits, answers, questions, rows)
        confidences = torch.stack([(logits / t).softmax(dim=1).amax(dim=1) for t in TEMPERATURES])
        errors += (confidences - torch.tensor(accuracies)).square().sum(dim=1)
    return TEMPERATURES[int(errors.argmin())]
