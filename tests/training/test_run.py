import errno
import json
import shutil
from itertools import combinations
from pathlib import Path

import pytest
import torch

import vqa_core
from tests.support.configs import SMALL_SETTINGS, build_test_config
from tests.support.datasets import write_rows
from vqa_core import VqaError
from vqa_core.config.variants import PAPER_VARIANTS
from vqa_core.data.question import Question
from vqa_core.data.tables import read_table
from vqa_core.evaluation.scoring import score_model
from vqa_core.metrics.scores import Scores
from vqa_core.serialization.checkpoint import load_checkpoint
from vqa_core.serving.batch_prediction import extract_model_features
from vqa_core.training import data_loader, temperature_scaling, trainer
from vqa_core.training.planning import plan_study
from vqa_core.training.splits import read_training_tables
from vqa_core.training.study import train_models
from vqa_core.training.temperature_scaling import fit_temperature
from vqa_core.training.word_vectors import initialize_word_vectors

CPU = torch.device("cpu")


def train_fasttext(tables, out, *settings, **options):
    config = build_test_config("fasttext", settings=[*SMALL_SETTINGS, "least_steps=20", *settings])
    train_models(plan_study({"fasttext": config}, tables, None, out, CPU, **options))
    return (out / "fasttext" / "weights.safetensors").read_bytes()


@pytest.fixture(scope="module")
def test_scores(trained_runs, shapes_directory):
    scores = vqa_core.evaluate(shapes_directory / "test.jsonl", trained_runs).comparison.scores
    return {item.model: item.get_summary()["perQuestionType"] for item in scores}


@pytest.mark.parametrize("name", PAPER_VARIANTS)
def test_every_variant_beats_question_only_baseline(test_scores, name):
    assert (
        test_scores["question-only"]["what color is"]
        == test_scores["commonest-answer"]["what color is"]
        == 33.33
    )
    assert min(test_scores[name]["what color is"], test_scores[name]["which"]) > 80


@pytest.mark.parametrize("name", PAPER_VARIANTS)
def test_only_fasttext_fails_word_order_questions(trained_runs, shapes_directory, name):
    predictor, correct = vqa_core.load(trained_runs / name, "cpu"), []
    for image in sorted(shapes_directory.glob("test-*.png"))[:6]:
        correct.append(
            predictor.ask(image, "Is the square left of the circle?")[name].answer == "yes"
        )
        correct.append(
            predictor.ask(image, "Is the circle left of the square?")[name].answer == "no"
        )
    assert sum(correct) == (6 if name.startswith("fasttext") else 12)


def test_recorded_score_matches_stored_weights(trained_runs, shapes_directory):
    model = load_checkpoint(trained_runs / "lstm", CPU)
    val = read_training_tables([shapes_directory / "train.jsonl"], None).split().val
    _, scores = score_model(model, val, extract_model_features(model, val))
    assert model.training_metadata["val_score"] == round(scores.overall, 2)
    assert str(shapes_directory) not in (trained_runs / "lstm" / "model.json").read_text()


def test_hold_out_is_disjoint_from_training_images(shapes_directory):
    data = read_training_tables([shapes_directory / "train.jsonl"], None).split()
    train, val = ({q.image for q in part} for part in (data.train, data.val))
    assert (len(train), len(val), train & val) == (108, 12, set())


@pytest.mark.parametrize(("save_interval", "repeated_steps"), [(300, 5), (0, 0)])
def test_resumed_run_matches_uninterrupted_run(
    shapes_directory, tmp_path, monkeypatch, save_interval, repeated_steps
):
    tables, steps, step = [shapes_directory / "train.jsonl"], [], trainer.train_step
    settings = ("dropout=0.2", "sample_answers=true", "encoder=inception")
    uninterrupted_weights = train_fasttext(tables, tmp_path / "a", *settings)
    assert train_fasttext(tables, tmp_path / "b", "seed=1", *settings) != uninterrupted_weights

    def interrupt_second_epoch(*arguments):
        steps.append(1)
        if len(steps) == 13 + 6:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(trainer, "train_step", interrupt_second_epoch)
    monkeypatch.setattr(trainer, "SAVE_INTERVAL_SECONDS", save_interval)
    with pytest.raises(KeyboardInterrupt):
        train_fasttext(tables, tmp_path / "c", *settings)
    assert train_fasttext(tables, tmp_path / "c", *settings) == uninterrupted_weights
    assert len(steps) == 2 * 13 + 1 + repeated_steps


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
@pytest.mark.parametrize("rename_count", range(6))  # two states, weights twice, metadata, scores
def test_failed_save_leaves_complete_checkpoint(
    shapes_directory, tmp_path, monkeypatch, failure, rename_count
):
    tables, rename, renamed = [shapes_directory / "train.jsonl"], Path.replace, []
    old = train_fasttext(tables, tmp_path, "seed=1")
    new = train_fasttext(tables, tmp_path / "unbroken")
    complete_models = [
        load_checkpoint(out / "fasttext", CPU) for out in (tmp_path, tmp_path / "unbroken")
    ]

    def fail_to_rename(source, target):
        renamed.append(target)
        if len(renamed) > rename_count:
            raise failure
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", fail_to_rename)
        with pytest.raises((KeyboardInterrupt, VqaError, OSError)):
            train_fasttext(tables, tmp_path, overwrite=True)
    stored = load_checkpoint(tmp_path / "fasttext", CPU)
    assert torch.equal(
        stored.network.classifier.bias,
        complete_models[1 - stored.config.seed].network.classifier.bias,
    )
    assert train_fasttext(tables, tmp_path, overwrite=True) == new != old
    names = sorted(path.name for path in (tmp_path / "fasttext").iterdir())
    assert names == ["curves.csv", "curves.png", "model.json", "scores.json", "weights.safetensors"]


def test_changed_image_changes_run_id(shapes_directory, tmp_path):
    data = shutil.copytree(shapes_directory, tmp_path / "data")
    train_fasttext([data / "train.jsonl"], tmp_path)
    shutil.copy(data / "train-1.png", data / "train-0.png")
    with pytest.raises(VqaError, match="contains another model"):
        train_fasttext([data / "train.jsonl"], tmp_path)


def test_early_stopping_ends_run_without_improvement(shapes_directory, tmp_path):
    train_fasttext(
        [shapes_directory / "train.jsonl"],
        tmp_path,
        "epochs=9",
        "patience=2",
        "learning_rate=1e-30",
    )
    assert len(load_checkpoint(tmp_path / "fasttext", CPU).training_metadata["epochs"]) == 3


def test_finished_model_is_replaced_only_with_overwrite(shapes_directory, tmp_path):
    first = train_fasttext([shapes_directory / "train.jsonl"], tmp_path)
    with pytest.raises(VqaError, match="--overwrite"):
        train_fasttext([shapes_directory / "train.jsonl"], tmp_path, "seed=1")
    assert (
        train_fasttext([shapes_directory / "train.jsonl"], tmp_path, "seed=1", overwrite=True)
        != first
    )


def test_best_seed_is_selected_and_finished_runs_are_kept(shapes_directory, tmp_path, monkeypatch):
    tables, directory = [shapes_directory / "train.jsonl"], tmp_path / "fasttext"
    weights = train_fasttext(tables, tmp_path, "least_steps=0", seed_count=3)
    seeds = [load_checkpoint(directory / f"seed-{seed}", CPU) for seed in range(3)]
    best = max(seeds, key=lambda model: model.training_metadata["val_score"])
    assert load_checkpoint(directory, CPU).config.seed == best.config.seed
    scores, _ = vqa_core.evaluate(shapes_directory / "test.jsonl", directory).comparison.scores
    answers = [
        vqa_core.load(seed.directory).predict(shapes_directory / "test.jsonl")["answer"]
        for seed in seeds
    ]
    rates = [100 * (first != second).mean() for first, second in combinations(answers, 2)]
    assert scores.seed_disagreement == pytest.approx(sum(rates) / 3, abs=0.01)
    assert len(scores.seed_scores) == 3
    assert round(scores.overall, 2) in scores.seed_scores

    monkeypatch.delattr(trainer, "train_step")
    scores.save(directory)  # as `vqa evaluate --out` into the same directory does
    assert train_fasttext(tables, tmp_path, "least_steps=0", seed_count=3) == weights
    assert Scores.load(directory) == scores


def test_text_only_and_pseudo_labeled_rows_are_learned_and_recorded(shapes_directory, tmp_path):
    sky = [{"question": "Where is the sky?", "answer": "up"}] * 200
    label = {"question": "Where is it?", "answers": ["up"], "weights": [0.9], "labelled_by": "blip"}
    labels = [
        {"image": str(q.image), **label} for q in read_table(shapes_directory / "train.jsonl")
    ]
    tables = [
        write_rows(tmp_path / "sky.jsonl", sky),
        write_rows(tmp_path / "labels.jsonl", labels),
    ]
    train_fasttext([shapes_directory / "train.jsonl", *tables], tmp_path, "least_steps=80")
    model = load_checkpoint(tmp_path / "fasttext", CPU)
    assert (
        model.answers[
            model.network(None, model.encode_questions([["where", "is", "the", "sky"]])).argmax()
        ]
        == "up"
    )
    assert len(model.training_metadata["epochs"]) == 2 + model.config.finishing_epochs
    scores = json.loads((tmp_path / "fasttext" / "scores.json").read_text())
    assert "model-labelled, by blip" in scores["model_note"]


def test_temperature_matches_confidence_to_accuracy(trained_runs, monkeypatch):
    model = load_checkpoint(trained_runs / "lstm", CPU)
    val = [Question(n, "?", answers=(model.answers[n // 3],)) for n in range(4)]
    logits = torch.tensor([[9.0, 1.0]] * 4).log()  # 90% sure, and right 3 times in 4
    monkeypatch.setattr(
        temperature_scaling, "iter_batch_logits", lambda *_: [(torch.arange(4), logits)]
    )
    assert fit_temperature(model, val, None) == 2


def test_pretrained_vectors_of_related_words_are_nearest():
    words = ("dog", "puppy", "red", "blue", "bus", "truck", "pizza")
    initialize_word_vectors(table := torch.zeros(7, 16), words, build_test_config("lstm"))
    vectors = torch.nn.functional.normalize(table)
    assert (vectors @ vectors.T).fill_diagonal_(-1).argmax(dim=1).tolist()[:6] == [1, 0, 3, 2, 5, 4]


def test_conflict_error_names_the_different_setting(shapes_directory, tmp_path):
    train_fasttext([shapes_directory / "test.jsonl"], tmp_path)
    with pytest.raises(VqaError, match=r"\(epochs: stored 2, requested 6\)"):
        train_fasttext([shapes_directory / "test.jsonl"], tmp_path, "epochs=6")


def test_training_replaces_evaluation_output_only_with_overwrite(
    shapes_directory, trained_runs, tmp_path
):
    table = shapes_directory / "test.jsonl"
    vqa_core.evaluate(table, trained_runs / "fasttext", output_directory=tmp_path)
    with pytest.raises(VqaError, match="output of `vqa evaluate`"):
        train_fasttext([table], tmp_path)
    train_fasttext([table], tmp_path, overwrite=True)
    assert not (tmp_path / "fasttext/results.json").exists()


def test_resident_features_train_the_same_weights(shapes_directory, tmp_path, monkeypatch):
    """A GPU keeps all features in its memory. Here the CPU takes that path."""
    tables = [shapes_directory / "test.jsonl"]
    streamed = train_fasttext(tables, tmp_path / "a")
    monkeypatch.setattr(data_loader, "fits_on_gpu", lambda *_: True)
    monkeypatch.delattr(data_loader, "ThreadPoolExecutor")
    assert train_fasttext(tables, tmp_path / "b") == streamed
