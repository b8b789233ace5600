"""Detect test-set leakage: a model that was trained on images of the table that scores it."""

import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence

from vqa_core.data.provenance import TRAINING_FIELDS, find_shared_images, hash_table
from vqa_core.data.question import Question
from vqa_core.data.validation import ImageHashes
from vqa_core.models.model import VqaModel
from vqa_core.utils.text import format_model_names

logger = logging.getLogger(__name__)


def has_image_hashes(model: VqaModel) -> bool:
    return "image_hashes" in model.training_metadata


def find_overlaps(
    models: Mapping[str, VqaModel], questions: Sequence[Question], hashes: ImageHashes
) -> dict[str, str]:
    """Log and return a note for each model that was trained on the table's images."""
    question_counts = Counter(hashes.pixel[q.image] for q in questions if q.image in hashes.pixel)
    table_hash = hash_table(questions, TRAINING_FIELDS, hashes.file)
    notes = {}
    for name, model in models.items():
        if overlap := _describe_overlap(model, question_counts, table_hash):
            notes[name] = f"was trained on {overlap}."
            logger.warning("%s %s", name, notes[name])
    if unknown := [n for n, model in models.items() if not (has_image_hashes(model) or n in notes)]:
        logger.info(
            "No training images are on record for %s, so an overlap would go unnoticed.",
            format_model_names(unknown),
        )
    return notes


def _describe_overlap(
    model: VqaModel, question_counts: Counter[str], table_hash: str
) -> str | None:
    """`question_counts` has the number of questions about each image, by its pixel hash."""
    metadata = model.training_metadata
    if not has_image_hashes(model):
        is_seen = any(table["digest"] == table_hash for table in metadata["data"]["train"])
        return "this table, so its score is inflated" if is_seen else None
    if not (shared := find_shared_images(metadata["image_hashes"], question_counts)):
        return None
    shared_count = sum(question_counts[pixel_hash] for pixel_hash in shared)
    max_gain = math.ceil(10_000 * shared_count / question_counts.total()) / 100
    return (
        f"{len(shared):,} of this table's {len(question_counts):,} images,"
        f" so its score is inflated by at most {max_gain:g} points"
    )
