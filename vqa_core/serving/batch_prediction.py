"""One model's predictions for a table of questions."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from vqa_core.config.schema import ImageConfig
from vqa_core.data.answer_vocabulary import match_spelling
from vqa_core.data.question import Question
from vqa_core.models.model import VqaModel
from vqa_core.serving.encoded_questions import EncodedQuestions
from vqa_core.utils.console import track_progress
from vqa_core.utils.devices import create_worker_pool
from vqa_core.utils.distributed import SINGLE_PROCESS, DistributedContext
from vqa_core.utils.iterables import map_buffered
from vqa_core.utils.text import format_count
from vqa_core.vision.extraction import extract_features
from vqa_core.vision.feature_store import FeatureStore
from vqa_core.vision.registry import create_backbone

CPU_BATCH_TOKENS = 8192  # an encoder's intermediate results should fit the cache
MAX_CPU_WORKERS = 4  # each holds a window, so further cores are used within operations
# A window of questions is in memory at once. Both its rows and its feature elements are bounded.
MAX_WINDOW_ROWS, MAX_WINDOW_ELEMENTS = 2**9, 2**24

logger = logging.getLogger(__name__)


def extract_model_features(
    model: VqaModel,
    questions: Sequence[Question],
    distributed: DistributedContext = SINGLE_PROCESS,
    file_hashes: Mapping[Path, str] | None = None,
) -> FeatureStore | None:
    """Return the features that `model` needs, or None for a question-only model."""
    if model.config.model.blind:
        return None
    backbone = create_backbone(model.config.image, model.device)
    return extract_features(questions, backbone, distributed, file_hashes)


def iter_model_features(
    models: Mapping[str, VqaModel],
    questions: Sequence[Question],
    distributed: DistributedContext = SINGLE_PROCESS,
    file_hashes: Mapping[Path, str] | None = None,
) -> Iterator[tuple[str, VqaModel, FeatureStore | None]]:
    """Yield each model's name, the model and its features. One backbone's are extracted once."""
    stores: dict[ImageConfig | None, FeatureStore | None] = {}
    for name, model in models.items():
        key = None if model.config.model.blind else model.config.image
        if key not in stores:
            stores[key] = extract_model_features(model, questions, distributed, file_hashes)
        warn_about_unread_questions(model, tokenize_texts(model, (q.text for q in questions)))
        yield name, model, stores[key]


def predict_answers(
    model: VqaModel,
    questions: Sequence[Question],
    features: FeatureStore | None,
    distributed: DistributedContext = SINGLE_PROCESS,
) -> tuple[list[str], list[float]]:
    """Return each question's top answer, in the table's spelling, and its probability."""
    shard = distributed.get_shard(questions)
    indices, confidences = torch.empty(len(shard), dtype=torch.long), torch.empty(len(shard))
    for rows, logits in iter_batch_logits(model, shard, features):
        confidences[rows], indices[rows] = (logits / model.temperature).softmax(dim=1).max(dim=1)
    spellings = match_spelling(model.answers, questions)
    answers = [spellings[index] for index in distributed.all_gather(indices.tolist())]
    return answers, distributed.all_gather(confidences.tolist())


def iter_batch_logits(
    model: VqaModel, questions: Sequence[Question], features: FeatureStore | None
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield row indices and their logits. Rows are grouped by image, so that each is read once."""
    network = model.network.eval()
    if not questions:
        return
    encoded = EncodedQuestions.build(model, tokenize_texts(model, (q.text for q in questions)))
    no_images = torch.zeros_like(encoded.lengths)
    image_indices = features.get_image_indices(questions) if features else no_images
    elements_per_image = math.prod(features.shape) if features else 1
    window_size = max(1, min(MAX_WINDOW_ELEMENTS // elements_per_image, MAX_WINDOW_ROWS))
    windows = image_indices.argsort(stable=True).split(window_size)

    @torch.no_grad()
    def predict_window(rows: Tensor) -> tuple[Tensor, Tensor]:
        vectors, pooled = _encode_rows(model, encoded, rows), None
        if features:
            distinct, inverse = image_indices[rows].unique(return_inverse=True)
            images = network.representation(features.read(distinct.tolist()).to(model.device))
            pooled = network.fusion.pool_indexed_images(images, inverse, vectors)
        return rows, network.classify(pooled, vectors).cpu()

    with create_worker_pool(MAX_CPU_WORKERS if model.device.type == "cpu" else 1) as pool:
        results = map_buffered(pool, predict_window, windows, MAX_CPU_WORKERS)
        yield from track_progress(results, "Predicting", len(windows))


def _encode_rows(model: VqaModel, encoded: EncodedQuestions, rows: Tensor) -> Tensor:
    """Return (rows, encoder size). Batches are sorted by length, so that they need less padding."""
    lengths, order = encoded.lengths[rows].sort(stable=True)
    is_cpu = model.device.type == "cpu"
    batch_size = max(1, CPU_BATCH_TOKENS // int(lengths[-1])) if is_cpu else MAX_WINDOW_ROWS
    vectors = torch.empty(len(rows), model.network.encoder.size, device=model.device)
    for batch in order.split(min(batch_size, MAX_WINDOW_ROWS)):
        length = int(encoded.lengths[rows[batch[-1]]])
        token_ids = encoded.select(rows[batch].to(model.device), length)
        vectors[batch] = model.network.encode_question(token_ids)
    return vectors


def tokenize_texts(model: VqaModel, texts: Iterable[str]) -> list[tuple[str, ...]]:
    """Most tables repeat their questions, so each distinct text is tokenized once."""
    return list(map(cache(lambda text: tuple(model.tokenize(text))), texts))


def compute_question_vectors(model: VqaModel, questions: Sequence[str]) -> Tensor:
    """Return (questions, encoder size), on the CPU."""
    if not questions:
        return torch.empty(0, model.network.encoder.size)
    encoded = EncodedQuestions.build(model, tokenize_texts(model, questions))
    return _encode_rows(model, encoded, torch.arange(len(questions))).cpu()


def warn_about_unread_questions(model: VqaModel, questions: Iterable[Sequence[str]]) -> None:
    """Log how many tokenized `questions` the model truncates, and how many have no known word."""
    embedding, truncated_count, unknown_count = model.network.embedding, 0, 0
    for words in questions:
        word_count = embedding.count_encoded_words(words)
        truncated_count += word_count < len(words)
        unknown_count += not any(map(model.knows_word, words[:word_count]))
    if truncated_count:
        key = "max_words" if embedding.uses_words or embedding.uses_text else "max_characters"
        count = format_count(truncated_count, "question")
        logger.warning(
            "%s: %s truncated to %s=%d.", model.name, count, key, getattr(model.config, key)
        )
    if unknown_count:
        logger.warning(
            "%s: %s with no known word.", model.name, format_count(unknown_count, "question")
        )
