"""Hashes that identify tables and training images. They are stored, so they must not change."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

from vqa_core.data.question import Question
from vqa_core.data.question_ids import convert_to_integers
from vqa_core.utils.hashing import hash_json

# 48 bits keep a checkpoint small. Between COCO's two splits, a collision has odds of 1 in 80,000.
HASH_PREFIX_BYTES = 6
TRAINING_FIELDS = ("text", "answers", "weights")  # what training reads; part of a run's ID
SCORING_FIELDS = ("id", "text", "answers")  # what scoring reads, apart from the types


def hash_table(
    questions: Sequence[Question], fields: Sequence[str], file_hashes: Mapping[Path, str]
) -> str:
    """Hash the `fields` of each question, and the bytes of its image."""
    columns = [
        _number_questions(questions) if field == "id" else [getattr(q, field) for q in questions]
        for field in fields
    ]
    images = [question.image and file_hashes[question.image] for question in questions]
    return hash_json(list(zip(*columns, images, strict=True)))


def describe_table(
    name: str, questions: Sequence[Question], file_hashes: Mapping[Path, str]
) -> dict[str, Any]:
    """Describe a table for a checkpoint. `name` has no directory, since paths are private."""
    sources = sorted({question.generated_from for question in questions} - {""})
    return {
        "file": name,
        "digest": hash_table(questions, TRAINING_FIELDS, file_hashes),
        "questions": len(questions),
        "photos": len({question.image for question in questions} - {None}),
        "labelled_by": sorted({question.teacher for question in questions} - {""}),
        **(
            {"generated_from": sources} if sources else {}
        ),  # absent otherwise, as in stored run IDs
    }


def hash_training_data(training_metadata: Mapping[str, Any]) -> str:
    """Identify the set of tables that a model was trained on, or return "" if none is on record."""
    tables = training_metadata.get("data", {}).get("train", ())
    return hash_json(sorted(table["digest"] for table in tables)) if tables else ""


def pack_image_hashes(pixel_hashes: Iterable[str], packed_hashes: str = "") -> str:
    """Encode a set of images, and those in `packed_hashes`, as sorted hash prefixes in base64."""
    prefixes = _unpack_prefixes(packed_hashes).union(map(_get_prefix, pixel_hashes))
    return base64.b64encode(b"".join(sorted(prefixes))).decode()


def find_shared_images(packed_hashes: str, pixel_hashes: Iterable[str]) -> set[str]:
    """Return those of `pixel_hashes` that `packed_hashes` contains."""
    prefixes = _unpack_prefixes(packed_hashes)
    return {pixel_hash for pixel_hash in pixel_hashes if _get_prefix(pixel_hash) in prefixes}


def _unpack_prefixes(packed_hashes: str) -> set[bytes]:
    return set(map(bytes, batched(base64.b64decode(packed_hashes), HASH_PREFIX_BYTES)))


def _number_questions(questions: Sequence[Question]) -> Sequence[int]:
    """Stored digests have integer IDs: 7 for "007", and the row indices for other text."""
    integers = convert_to_integers([question.id for question in questions]) or []
    has_text = any(isinstance(question.id, str) for question in questions)
    return range(len(questions)) if has_text and len(set(integers)) < len(questions) else integers


def _get_prefix(pixel_hash: str) -> bytes:
    return bytes.fromhex(pixel_hash)[:HASH_PREFIX_BYTES]
