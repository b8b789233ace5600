"""One run: from the training data to a checkpoint."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from vqa_core.config.schema import Config
from vqa_core.data.provenance import pack_image_hashes
from vqa_core.data.tokenizer import SPECIAL_TOKENS
from vqa_core.evaluation.profiling import profile_model
from vqa_core.evaluation.robustness import measure_robustness
from vqa_core.evaluation.scoring import fit_majority_baseline, score_model
from vqa_core.metrics.scores import (
    SCORES_FILE,
    Scores,
    compute_data_digest,
    delete_scores,
    list_score_files,
)
from vqa_core.models.model import VqaModel
from vqa_core.models.network import VqaNetwork
from vqa_core.models.registry import PLUGIN_SOURCE_HASHES
from vqa_core.reporting.curves import CURVES_PLOT_FILE, plot_curves, read_curves
from vqa_core.reporting.plots import render_figure
from vqa_core.serialization.checkpoint import save_checkpoint
from vqa_core.serialization.migrations import omit_added_keys
from vqa_core.serialization.quantization import dequantize_state_dict, quantize_state_dict
from vqa_core.serving.batch_prediction import warn_about_unread_questions
from vqa_core.training.data_loader import BatchLoader
from vqa_core.training.dataset import TrainingData
from vqa_core.training.fine_tuning import copy_parent_weights, extend_vocabularies
from vqa_core.training.sampler import BatchSampler
from vqa_core.training.temperature_scaling import fit_temperature
from vqa_core.training.tracking import open_curve_writer
from vqa_core.training.trainer import Trainer
from vqa_core.training.validation import Validator
from vqa_core.training.word_vectors import initialize_word_vectors
from vqa_core.utils.distributed import SINGLE_PROCESS, DistributedContext
from vqa_core.utils.files import write_atomic
from vqa_core.utils.hashing import hash_json
from vqa_core.vision.feature_store import FeatureStore

MAX_FIT_IMAGES = 4096  # the sample that an image representation is fitted on


@dataclass
class Run:
    name: str
    config: Config
    data: TrainingData
    directory: Path
    parent: VqaModel | None = None  # the checkpoint that it fine-tunes

    @cached_property
    def id(self) -> str:
        """A hash of the settings, the data and a plugin's source. Only an equal run is resumed."""
        parts = self.config.model.encoder, self.config.model.fusion
        source_hash = "".join(PLUGIN_SOURCE_HASHES.get(name, "") for name in parts)
        parent_hash = [self.parent.weights_sha256] if self.parent else []
        values = omit_added_keys(self.config)
        return hash_json(values, self.data.provenance, source_hash, *parent_hash)

    @property
    def state_path(self) -> Path:
        return self.directory / f"unfinished-{self.id}"


def execute_run(
    run: Run,
    features: FeatureStore | None,
    device: torch.device,
    distributed: DistributedContext = SINGLE_PROCESS,
    tracker: str | None = None,
) -> None:
    """Train or resume `run`, and write its checkpoint and scores."""
    data, on_main_process = run.data, distributed.run_on_main_process
    model = create_model(
        run.name, run.config, data, features.shape[1] if features else 0, run.parent
    )
    warn_about_unread_questions(model, data.tokenize(model.tokenizer_version))
    if run.parent:
        copy_parent_weights(run.parent, model)
    elif not on_main_process(run.state_path.exists):  # a stored state has the fitted values
        model.network.load_state_dict(
            on_main_process(lambda: _initialize_weights(model, data, features))
        )
    model.network.to(device)
    parts = BatchSampler(model, data), BatchLoader(model, data, features, distributed)
    validate = Validator(model, data, features, distributed)
    writer = open_curve_writer(run.directory, run.name, tracker)
    with writer if distributed.is_main_process else nullcontext(lambda _: None) as write_curves:
        trainer = Trainer(*parts, validate, run.state_path, write_curves)
        history = trainer.train(validate_first=bool(run.parent))
    model.training_metadata = _build_training_metadata(run, history)
    on_main_process(lambda: _finalize_run(model, run, features))


def create_model(
    name: str,
    config: Config,
    data: TrainingData,
    channel_count: int,
    parent: VqaModel | None = None,
) -> VqaModel:
    """Build a model with random weights, and vocabularies from `data.train` and `parent`."""
    if parent:
        vocabulary, answers = extend_vocabularies(parent, config, data)
    else:
        vocabulary, answers = (
            data.build_vocabulary(config.model),
            data.get_answers(config.model.answers),
        )
    torch.manual_seed(config.training.seed)
    network = VqaNetwork(config, len(vocabulary), len(answers), channel_count)
    return VqaModel(name, config, vocabulary, answers, network)


def save_model_with_scores(model: VqaModel, scores: Scores, directory: Path) -> None:
    """Replace a checkpoint. The previous weights' results go first, in case of an interruption."""
    for path in directory / SCORES_FILE, *list_score_files(directory):
        delete_scores(path)
    save_checkpoint(model, directory)
    scores.weights_sha256 = model.weights_sha256
    scores.save(directory)


def _initialize_weights(
    model: VqaModel, data: TrainingData, features: FeatureStore | None
) -> dict[str, torch.Tensor]:
    """Fit the image representation to training images, and apply the configured initialization."""
    network = model.network
    if features:
        indices = features.get_image_indices(data.train).unique()
        indices = indices[indices >= 0]
        sample = indices[torch.randperm(len(indices))[:MAX_FIT_IMAGES]].tolist()
        network.representation.fit(lambda: features.iter_batches(sample))
    network.classifier.weight.data *= model.config.training.classifier_init_scale
    if model.config.training.word_vectors and model.vocabulary.words:
        weight = network.embedding.get_parameter("words.weight").data[len(SPECIAL_TOKENS) :]
        initialize_word_vectors(weight, model.vocabulary.words, model.config)
    return network.state_dict()


def _build_training_metadata(run: Run, history: list[dict[str, Any]]) -> dict[str, Any]:
    """A fine-tuned model has also seen its parent's tables and images."""
    data, inherited = run.data, run.parent.training_metadata if run.parent else {}
    pixel_hashes = (data.image_hashes.pixel[q.image] for q in data.train if q.image)
    tables = [*inherited.get("data", {}).get("train", ()), *data.provenance["train"]]
    metadata = {
        "run": run.id,
        "data": data.provenance | {"train": tables},
        "epochs": history,
        "commonest_answers": fit_majority_baseline(data.train),
        "image_hashes": pack_image_hashes(pixel_hashes, inherited.get("image_hashes", "")),
    }
    if run.parent:
        metadata["initialized_from"] = {
            "model": run.parent.name,
            "weights_sha256": run.parent.weights_sha256,
        }
    return metadata


def _finalize_run(model: VqaModel, run: Run, features: FeatureStore | None) -> None:
    # Round the weights to int8 first, so that the temperature and scores are the stored weights'.
    network, data = model.network, run.data
    network.load_stored_state(
        dequantize_state_dict(quantize_state_dict(network.get_stored_state()))
    )
    model.temperature = fit_temperature(model, data.val, features)
    scores = score_model(model, data.report_split, features).scores
    scores.data = data.provenance["reported"]["file"]
    scores.data_digest = compute_data_digest(data.report_split, data.image_hashes.file)
    profile_model(model, data.report_split, features, scores)
    # With no changed questions, this scores the baseline without the image.
    scores.robustness = measure_robustness(
        model, data.report_split, {}, features, scores, SINGLE_PROCESS
    )
    is_val = data.report_split is data.val
    val_score = round(scores.overall, 2) if is_val else Validator(model, data, features)().accuracy
    model.training_metadata["val_score"] = val_score
    if (source := model.config.training.word_vectors) and Path(source).exists():
        model.config = model.config.replace(word_vectors=Path(source).name)  # paths are private
    figure = plot_curves(read_curves(run.directory), run.name)
    write_atomic(run.directory / CURVES_PLOT_FILE, render_figure(figure))
    save_model_with_scores(model, scores, run.directory)
    run.state_path.unlink()  # last, since the run counts as unfinished while this file exists
