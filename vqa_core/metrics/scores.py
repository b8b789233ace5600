"""A model's score on every question of a table, and `scores.json`. All reports derive from it."""

import gzip
import json
import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, fields
from pathlib import Path
from statistics import fmean
from typing import Any, Self, TypedDict

from vqa_core.data.provenance import SCORING_FIELDS, hash_table
from vqa_core.data.question import Question
from vqa_core.metrics.compact_columns import decode_column, encode_deltas, encode_dictionary
from vqa_core.metrics.question_types import infer_answer_type, infer_question_type
from vqa_core.metrics.vqa_accuracy import compute_vqa_accuracy
from vqa_core.utils.errors import VqaError
from vqa_core.utils.files import read_limited, write_atomic
from vqa_core.utils.hashing import hash_json
from vqa_core.utils.iterables import group_by

SCORES_FILE = "scores.json"
ADDITIONAL_SCORES_PATTERN = "scores-*.json.gz"  # those of further tables, by digest
FORMAT_VERSION = 2
MAX_SCORES_BYTES = 500_000_000  # enough for the largest table
COLUMN_ENCODERS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("accuracies", "question_types", "answer_types"), encode_dictionary),
    "photos": encode_deltas,
}


class PerturbedScore(TypedDict):
    """Accuracy in percent, on the questions that a perturbation changes."""

    questions: int
    before: float
    after: float


@dataclass
class Scores:
    """The fields' names are the keys of `scores.json`, unless their metadata gives another."""

    # One entry for each question, in the table's order.
    accuracies: list[float]
    question_types: list[str]
    answer_types: list[str]
    image_indices: list[int] = field(metadata={"key": "photos"})
    # What was scored, and on which table.
    model: str = ""
    model_note: str = ""
    data: str = ""
    data_digest: str = ""
    weights_sha256: str = ""  # empty in format 1, and for the baseline that has no weights
    training_digest: str = ""  # of the model's training tables; not in format 1
    predictions_digest: str = ""  # of the answers in the adjacent results file; not in format 1
    overlap_note: str = ""  # if the model was trained on some of the table's images
    calibration_error: float | None = None
    seed_scores: list[float] = field(default_factory=list)  # each seed's overall accuracy
    # The percentage of questions that get another answer: from another seed of this model, and
    # from each model that was evaluated with it, by `get_weights_key`.
    seed_disagreement: float | None = None
    disagreements: dict[str, float] = field(default_factory=dict)
    robustness: dict[str, PerturbedScore] = field(default_factory=dict)  # by perturbation
    million_parameters: float | None = None
    milliseconds: float | None = None  # latency of one question, with the image's features cached
    path: Path | None = field(default=None, compare=False, metadata={"key": None})

    @classmethod
    def from_predictions(cls, predictions: Sequence[str], questions: Sequence[Question]) -> Self:
        indices: dict[Hashable, int] = {}
        pairs = zip(predictions, questions, strict=True)
        return cls(
            accuracies=[round(compute_vqa_accuracy(answer, q.answers), 6) for answer, q in pairs],
            question_types=list(map(infer_question_type, questions)),
            answer_types=list(map(infer_answer_type, questions)),
            image_indices=[indices.setdefault(q.image or q.id, len(indices)) for q in questions],
        )

    @property
    def overall(self) -> float:
        """The mean accuracy, in percent."""
        return 100 * fmean(self.accuracies)

    @property
    def table_key(self) -> Hashable:
        """Equal for scores of one table. Format 1's digest omits the types, so they are added."""
        return self.data_digest, tuple(self.question_types), tuple(self.answer_types)

    def get_weights_key(self) -> str:
        return self.weights_sha256[:12]

    def get_accuracy_by_group(self, groups: Sequence[str]) -> dict[str, float]:
        """Return each group's accuracy in percent. `groups` has a label for each question."""
        return {name: 100 * fmean(x) for name, x in group_by(groups, self.accuracies).items()}

    def get_summary(self) -> dict[str, Any]:
        """Return the official evaluator's report, with its keys and its rounding."""
        return {
            "overall": round(self.overall, 2),
            "perAnswerType": _round_values(self.get_accuracy_by_group(self.answer_types)),
            "perQuestionType": _round_values(self.get_accuracy_by_group(self.question_types)),
        }

    def save(self, directory: Path, file_name: str = SCORES_FILE) -> None:
        """A name that ends in .gz is encoded and compressed, to about 1.3 bytes a question."""
        values, is_compact = self._to_dict(), file_name.endswith(".gz")
        if is_compact:
            values |= {key: encode(values[key]) for key, encode in COLUMN_ENCODERS.items()}
        content = json.dumps(values, separators=(",", ":") if is_compact else None) + "\n"
        data = gzip.compress(content.encode(), mtime=0) if is_compact else content.encode()
        write_atomic(directory / file_name, data)

    @classmethod
    def load(cls, directory: Path, file_name: str = SCORES_FILE) -> Self:
        path = directory / file_name
        try:
            content = json.loads(_read_scores_file(path))
            if content["format_version"] > FORMAT_VERSION:
                raise VqaError(f"{path} is from a newer vqa-compare. Upgrade to read it.")
            content |= {key: decode_column(content[key]) for key in COLUMN_ENCODERS}
            values = {name: content[key] for key, name in FIELD_BY_KEY.items() if key in content}
            scores = cls(**values, path=path)
            scores._validate_columns()
        except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError) as error:
            raise VqaError(f"The scores in {path} are corrupt. Run `vqa evaluate`.") from error
        return scores

    @classmethod
    def load_tables(cls, directory: Path) -> list[Self]:
        """Load the scores of every table in `directory`, with `scores.json` first."""
        return [cls.load(directory, path.name) for path in list_score_files(directory)]

    def _validate_columns(self) -> None:
        """Raise ValueError or TypeError if a column is empty, or has a wrong length or type."""
        columns: list[Sized] = [self.accuracies, self.question_types, self.answer_types]
        labels = {*self.question_types, *self.answer_types}
        if {*map(len, columns)} != {len(self.image_indices)} or not all(
            isinstance(x, str) for x in labels
        ):
            raise ValueError("The columns differ in length, or a type is not a string.")
        fmean(self.accuracies)

    def _to_dict(self) -> dict[str, Any]:
        values = {key: getattr(self, name) for key, name in FIELD_BY_KEY.items()}
        return {"format_version": FORMAT_VERSION, **self.get_summary(), **values}


FIELD_BY_KEY = {key: f.name for f in fields(Scores) if (key := f.metadata.get("key", f.name))}


def get_additional_scores_path(directory: Path, data_digest: str) -> Path:
    return directory / ADDITIONAL_SCORES_PATTERN.replace("*", data_digest[:12])


def get_results_path(scores_path: Path) -> Path:
    """Return the file with the answers that the scores in `scores_path` measured."""
    return scores_path.with_name(scores_path.name.replace("scores", "results").removesuffix(".gz"))


def delete_scores(scores_path: Path) -> None:
    """Delete a scores file and its results file, if they exist."""
    get_results_path(scores_path).unlink(missing_ok=True)
    scores_path.unlink(missing_ok=True)


def list_score_files(directory: Path) -> list[Path]:
    return [*directory.glob(SCORES_FILE), *sorted(directory.glob(ADDITIONAL_SCORES_PATTERN))]


def compute_data_digest(questions: Sequence[Question], file_hashes: Mapping[Path, str]) -> str:
    """Identify a scored table. Scores are compared only if their digests are equal."""
    types = [(infer_question_type(question), infer_answer_type(question)) for question in questions]
    return hash_json(hash_table(questions, SCORING_FIELDS, file_hashes), types)


def _read_scores_file(path: Path) -> bytes:
    if path.suffix != ".gz":
        return read_limited(path, MAX_SCORES_BYTES)
    with gzip.open(path) as file:
        return file.read(MAX_SCORES_BYTES)  # a longer one is truncated, and so fails to parse


def _round_values(accuracies: dict[str, float]) -> dict[str, float]:
    return {name: round(accuracy, 2) for name, accuracy in sorted(accuracies.items())}
