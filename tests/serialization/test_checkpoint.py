import json
import shutil

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import vqa_core
from vqa_core import VqaError
from vqa_core.config.variants import (
    DEFAULT_MODELS,
    PAPER_VARIANTS,
    QUESTION_ONLY_BASELINE,
    VARIANTS,
)
from vqa_core.data.tables import read_table
from vqa_core.serialization.checkpoint import load_checkpoint, save_checkpoint
from vqa_core.serialization.discovery import BUNDLED_CHECKPOINT_DIRECTORY
from vqa_core.serialization.metadata import iter_checkpoint_scores
from vqa_core.serialization.quantization import dequantize_state_dict, quantize_state_dict
from vqa_core.serving.batch_prediction import extract_model_features, predict_answers

CPU = torch.device("cpu")


@pytest.mark.parametrize("name", [*PAPER_VARIANTS, "minilm", QUESTION_ONLY_BASELINE])
def test_bundled_checkpoint_is_small_and_has_scores(name):
    directory = BUNDLED_CHECKPOINT_DIRECTORY / name
    assert sum((directory / f).stat().st_size for f in ("model.json", "weights.safetensors")) <= 5e6
    is_full_size = name in (*DEFAULT_MODELS, "cnn", "inception", "minilm", QUESTION_ONLY_BASELINE)
    row_counts = sorted(len(scores.accuracies) for scores in iter_checkpoint_scores(directory))
    assert row_counts == ([16_427, 28_156, 42_834, 104_487] if is_full_size else [7839])
    assert json.loads((directory / "model.json").read_bytes())["variant"] == name


@pytest.mark.parametrize("name", VARIANTS)
def test_reloaded_checkpoint_matches_batch_prediction(
    trained_runs, shapes_directory, tmp_path, name
):
    model = load_checkpoint(trained_runs / name, CPU)
    questions = read_table(shapes_directory / "test.jsonl")[:6]
    answers, confidences = predict_answers(
        model, questions, extract_model_features(model, questions)
    )
    save_checkpoint(model, tmp_path / "copy")
    copy = vqa_core.load(tmp_path / "copy", "cpu")
    best = [copy.ask(q.image, q.text)["copy"].answers[0] for q in questions]
    assert [item.answer for item in best] == answers
    assert [item.probability for item in best] == pytest.approx(confidences, abs=1e-3)


@given(st.floats(1e-6, 1e6))
def test_quantization_error_is_at_most_half_a_step(scale):
    weight = torch.randn(200, 100, generator=torch.manual_seed(0)) * torch.arange(200)[:, None]
    stored = quantize_state_dict({"w": weight * scale})
    error = (dequantize_state_dict(stored)["w"] / scale - weight).abs().amax(dim=1)
    assert stored["w"].dtype == torch.int8
    assert (error <= weight.abs().amax(dim=1) / 253).all()


def edit_metadata(**changes):
    return lambda content: json.dumps(json.loads(content) | changes).encode()


def edit_field(key, transform):
    return lambda content: edit_metadata(**{key: transform(json.loads(content)[key])})(content)


@pytest.mark.parametrize(
    ("file", "corrupt", "expected_error"),
    [
        ("weights.safetensors", lambda content: content[:-9], "corrupt"),
        ("weights.safetensors", lambda content: content[:-9] + b"123456789", "corrupt"),
        ("model.json", lambda content: content[:99], "corrupt"),
        ("model.json", lambda content: b"[]", "corrupt"),
        ("model.json", edit_metadata(answers=["one"]), "corrupt"),
        ("model.json", edit_metadata(format_version=3), "newer"),
        ("model.json", edit_metadata(preprocessing_version=2), "newer"),
        ("model.json", edit_metadata(temperature=0), "temperature must be above 0, not 0"),
        ("model.json", edit_metadata(temperature=float("nan")), "temperature must be above 0"),
        ("model.json", edit_metadata(temperature=7), "has been edited"),
        ("model.json", edit_field("answers", lambda answers: answers[::-1]), "has been edited"),
        ("model.json", edit_field("words", lambda words: words[::-1]), "has been edited"),
        ("model.json", edit_field("words", lambda words: words[:1] * len(words)), "distinct"),
        ("model.json", edit_field("config", lambda config: config | {"mcb_gain": 1}), "edited"),
    ],
)
def test_corrupt_checkpoint_is_rejected(trained_runs, tmp_path, file, corrupt, expected_error):
    directory = shutil.copytree(trained_runs / "lstm", tmp_path / "lstm")
    (directory / file).write_bytes(corrupt((directory / file).read_bytes()))
    with pytest.raises(VqaError, match=expected_error):
        vqa_core.load(directory)


def test_reformatted_metadata_is_not_an_edit(trained_runs, tmp_path, cat_image_path):
    path = shutil.copytree(trained_runs / "lstm", tmp_path / "lstm") / "model.json"
    text = json.dumps(json.loads(path.read_bytes()), sort_keys=True).replace(".0,", ",")
    path.write_text(text, "utf-8-sig")
    original, reformatted = (vqa_core.load(root / "lstm") for root in (trained_runs, tmp_path))
    assert reformatted.ask(cat_image_path, "What?") == original.ask(cat_image_path, "What?")


def test_bundled_checkpoint_with_reordered_answers_is_rejected(tmp_path):
    path = (
        shutil.copytree(BUNDLED_CHECKPOINT_DIRECTORY / "fasttext", tmp_path / "fasttext")
        / "model.json"
    )
    path.write_bytes(edit_field("answers", sorted)(path.read_bytes()))
    with pytest.raises(VqaError, match="has been edited"):
        vqa_core.load(path.parent)
