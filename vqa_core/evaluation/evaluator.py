"""Score several models and two baselines on one table."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import torch

from vqa_core.config.variants import MAJORITY_BASELINE, QUESTION_ONLY_BASELINE
from vqa_core.data.provenance import SCORING_FIELDS, hash_table
from vqa_core.data.question import Question
from vqa_core.data.table_source import TableSource
from vqa_core.data.tables import read_table
from vqa_core.data.validation import ImageHashes, hash_images
from vqa_core.evaluation import external
from vqa_core.evaluation.disagreement import compute_disagreement, record_disagreements
from vqa_core.evaluation.outputs import OutputOptions, OutputWriter
from vqa_core.evaluation.overlap import find_overlaps, has_image_hashes
from vqa_core.evaluation.profiling import profile_model
from vqa_core.evaluation.robustness import measure_robustness, perturb_questions
from vqa_core.evaluation.scoring import ScoredPredictions, score_majority_baseline, score_model
from vqa_core.metrics.results_file import hash_predictions
from vqa_core.metrics.scores import compute_data_digest
from vqa_core.models.model import VqaModel
from vqa_core.reporting.comparison import Comparison
from vqa_core.reporting.question_files import collect_columns
from vqa_core.reporting.report import Report
from vqa_core.serialization.checkpoint import load_checkpoint
from vqa_core.serialization.discovery import find_checkpoints
from vqa_core.serialization.metadata import METADATA_FILE, get_seed_directory
from vqa_core.serving.batch_prediction import iter_model_features
from vqa_core.utils.distributed import SINGLE_PROCESS, DistributedContext
from vqa_core.utils.errors import VqaError
from vqa_core.vision.feature_store import FeatureStore


def evaluate_models(
    source: TableSource,
    names: Sequence[str | Path],
    device: torch.device,
    outputs: OutputOptions | None = None,
    *,
    results_paths: Sequence[Path] = (),
    description: str | None = None,
    perturb: bool = False,
    distributed: DistributedContext = SINGLE_PROCESS,
) -> Report:
    """With `outputs`, each model's answers and scores are stored in a directory of its name."""
    questions = read_table(source)
    models = _load_models([name for name in names if name != external.BLIP_NAME], device)
    all_names = _list_names(models, external.BLIP_NAME in names, results_paths)
    others = {
        external.get_results_name(p): external.score_results_file(p, questions)
        for p in results_paths
    }
    hashes = hash_images(questions, decode=any(map(has_image_hashes, models.values())))
    digest, writer = compute_data_digest(questions, hashes.file), None
    if outputs:
        format_1_digest = hash_table(questions, SCORING_FIELDS, hashes.file)
        writer = OutputWriter(outputs, (digest, format_1_digest), results_paths)
    with ExitStack() as stack:
        if writer:
            weights = {
                name: models[name].weights_sha256 if name in models else "" for name in all_names
            }
            distributed.run_on_main_process(lambda: stack.enter_context(writer.claim(weights)))
        results = _score_models(models, questions, hashes, distributed, perturb) | others
        if external.BLIP_NAME in names:
            results[external.BLIP_NAME] = external.score_blip(questions, device, distributed)
        for name, (predictions, scores) in results.items():
            scores.model, scores.data_digest = name, digest
            scores.data = description or source.name
            scores.predictions_digest = hash_predictions(predictions)
        report = Report(Comparison([results[name].scores for name in all_names]))
        report.comparison.columns = collect_columns(questions)
        if writer and distributed.is_main_process:
            writer.write(questions, results, report)
    return report


def _load_models(names: Sequence[str | Path], device: torch.device) -> dict[str, VqaModel]:
    """Load `names`, and the question-only baseline if one is stored next to the first."""
    if not (directories := find_checkpoints(names)):
        return {}
    baseline = next(iter(directories.values())).parent / QUESTION_ONLY_BASELINE
    if (baseline / METADATA_FILE).exists():
        directories.setdefault(QUESTION_ONLY_BASELINE, baseline)
    return {name: load_checkpoint(directory, device) for name, directory in directories.items()}


def _list_names(
    models: Mapping[str, VqaModel], has_blip: bool, results_paths: Sequence[Path]
) -> list[str]:
    if not (models or has_blip or results_paths):
        raise VqaError("Name at least one model or results file to score.")
    names = [*models, *[MAJORITY_BASELINE] * bool(models), *[external.BLIP_NAME] * has_blip]
    for path in results_paths:
        if (name := external.get_results_name(path)) in names:
            raise VqaError(f"{path} would be called '{name}', as another model is. Rename it.")
        names.append(name)
    return names


def _score_models(
    models: Mapping[str, VqaModel],
    questions: Sequence[Question],
    hashes: ImageHashes,
    distributed: DistributedContext,
    perturb: bool,
) -> dict[str, ScoredPredictions]:
    """Score each model, and the majority baseline of the first model's training data."""
    overlaps, results = find_overlaps(models, questions, hashes), {}
    perturbed = perturb_questions(questions) if perturb else {}
    for name, model, features in iter_model_features(models, questions, distributed, hashes.file):
        _, scores = results[name] = _score_with_seeds(model, questions, features, distributed)
        scores.overlap_note = overlaps.get(name, "")
        if perturb:
            scores.robustness = measure_robustness(
                model, questions, perturbed, features, scores, distributed
            )
    record_disagreements(results.values())
    if first := next(iter(models.values()), None):
        answer_by_type = first.training_metadata["commonest_answers"]
        results[MAJORITY_BASELINE] = score_majority_baseline(answer_by_type, questions)
    return results


def _score_with_seeds(
    model: VqaModel,
    questions: Sequence[Question],
    features: FeatureStore | None,
    distributed: DistributedContext,
) -> ScoredPredictions:
    result, *others = results = [
        score_model(seed, questions, features, distributed)
        for seed in (model, *_load_other_seeds(model))
    ]
    profile_model(model, questions, features, result.scores)
    if others:
        result.scores.seed_scores = sorted(round(r.scores.overall, 2) for r in results)
        result.scores.seed_disagreement = compute_disagreement(r.predictions for r in results)
    return result


def _load_other_seeds(model: VqaModel) -> list[VqaModel]:
    """Load the runs that `vqa train --seeds` did not select, if they are still stored."""
    seeds = set(model.training_metadata.get("seeds", ())) - {str(model.config.training.seed)}
    directories = [get_seed_directory(model.directory, s) for s in sorted(seeds) if model.directory]
    return [load_checkpoint(path, model.device) for path in directories if path.exists()]
