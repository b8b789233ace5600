"""The files that `vqa evaluate` writes, and what it must not replace."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from vqa_core.data.question import Question
from vqa_core.evaluation.scoring import ScoredPredictions
from vqa_core.metrics.results_file import write_results
from vqa_core.metrics.scores import (
    ADDITIONAL_SCORES_PATTERN,
    SCORES_FILE,
    Scores,
    delete_scores,
    get_additional_scores_path,
    get_results_path,
)
from vqa_core.reporting.question_files import write_question_files
from vqa_core.reporting.report import Report
from vqa_core.serialization.metadata import METADATA_FILE, read_weights_hash
from vqa_core.utils.errors import VqaError
from vqa_core.utils.files import write_atomic
from vqa_core.utils.locks import lock_directories

PLOT_NAMES = {"answer_type": "answer-types", "question_type": "question-types"}


@dataclass(frozen=True)
class OutputOptions:
    directory: Path
    append: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.append and self.overwrite:
            raise VqaError("--append and --overwrite exclude each other. Pass one.")


@dataclass
class OutputWriter:
    options: OutputOptions
    data_digests: Sequence[str]  # of the table: the current one, and then format 1's
    input_paths: Sequence[Path]  # results files that are being scored, and must stay as they are
    scores_paths: dict[str, Path] = field(default_factory=dict)

    @contextmanager
    def claim(self, weights_by_model: Mapping[str, str]) -> Iterator[None]:
        """Lock each model's directory, and choose its file, or raise VqaError to keep work."""
        directories = assign_directories(weights_by_model, self.options.directory)
        with lock_directories(directories.values()):
            for name, directory in directories.items():
                _check_no_other_checkpoint(directory, weights_by_model[name])
                self.scores_paths[name] = self._select_scores_path(directory)
            yield

    def write(
        self,
        questions: Sequence[Question],
        results: Mapping[str, ScoredPredictions],
        report: Report,
    ) -> None:
        digest = self.data_digests[0]
        write_question_files(self.options.directory, digest, questions, report.comparison.columns)
        for name, (predictions, scores) in results.items():
            path = self.scores_paths[name]
            if (results_path := get_results_path(path)).resolve() not in map(
                Path.resolve, self.input_paths
            ):
                write_results(results_path, questions, predictions)
            scores.save(path.parent, path.name)
            if path.name == SCORES_FILE:
                self._delete_replaced_scores(path.parent)
        self._write_plots(report)

    def _select_scores_path(self, directory: Path) -> Path:
        path = directory / SCORES_FILE
        if self.options.overwrite or not path.exists():
            return path
        try:
            scores = Scores.load(directory)
        except VqaError as error:
            raise VqaError(f"{error} Pass --overwrite to replace them.") from error
        if scores.data_digest in self.data_digests:
            return path
        additional = get_additional_scores_path(directory, self.data_digests[0])
        if self.options.append or additional.exists():
            return additional
        raise VqaError(
            f"{directory} contains the scores of another table, or of another version of it"
            f" ({scores.data}). Pass a different --out, --append to keep both, or --overwrite."
        )

    def _delete_replaced_scores(self, directory: Path) -> None:
        own_name = get_additional_scores_path(directory, self.data_digests[0]).name
        for path in directory.glob(
            ADDITIONAL_SCORES_PATTERN if self.options.overwrite else own_name
        ):
            delete_scores(path)

    def _write_plots(self, report: Report) -> None:
        """An additional table's plots have its digest in their names, as its scores do."""
        from vqa_core.reporting.plots import render_figure  # matplotlib is slow to import

        directory = self.options.directory
        is_additional = any(path.name != SCORES_FILE for path in self.scores_paths.values())
        suffix = f"-{self.data_digests[0][:12]}" if is_additional else ""
        for column, name in PLOT_NAMES.items():
            for path in directory.glob(f"{name}-{'[0-9a-f]' * 12}.png"):
                scores_name = get_additional_scores_path(directory, path.stem[-12:]).name
                if not any(directory.glob(f"*/{scores_name}")):
                    path.unlink()
            write_atomic(directory / f"{name}{suffix}.png", render_figure(report.plot(column)))


def assign_directories(names: Iterable[str], root: Path) -> dict[str, Path]:
    """Give each model a directory, even if its name is a path or differs only in case."""
    stems = {name: re.sub(r"[/\\:]+", "-", name).lstrip(".-") for name in names}
    directories: dict[str, Path] = {}
    for name in sorted(stems, key=lambda name: name != stems[name]):  # "lstm" before "./lstm"
        used_names = {directory.name.casefold() for directory in directories.values()}
        candidates = (stems[name] + (f"-{number}" if number > 1 else "") for number in count(1))
        directories[name] = root / next(c for c in candidates if c.casefold() not in used_names)
    return directories


def _check_no_other_checkpoint(directory: Path, weights_sha256: str) -> None:
    if (directory / METADATA_FILE).exists() and read_weights_hash(directory) != weights_sha256:
        raise VqaError(
            f"{directory} contains a checkpoint other than the one being scored."
            " Pass a different --out."
        )
