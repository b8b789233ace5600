"""A score belongs to the weights, the table and the predictions that produced it."""

import json
import math
import shutil

import pytest

from demo import catalog
from tests.support.datasets import write_rows
from tests.support.scores import load_comparisons
from vqa_core import VqaError
from vqa_core.config.variants import GROUPS
from vqa_core.metrics.scores import Scores
from vqa_core.reporting.prediction_table import PredictionTable
from vqa_core.reporting.summaries import describe_data
from vqa_core.serialization.discovery import BUNDLED_CHECKPOINT_DIRECTORY


@pytest.fixture
def rows(shapes_directory):
    lines = (shapes_directory / "test.jsonl").read_text().splitlines()[:18]
    return [row | {"image": str(shapes_directory / row["image"])} for row in map(json.loads, lines)]


@pytest.fixture
def run_evaluate(run_cli, trained_runs, tmp_path):
    def run(rows, *options, model=trained_runs / "cnn", out=tmp_path / "results", error=None):
        table = write_rows(tmp_path / "t.jsonl", rows)
        return run_cli("evaluate", table, "--model", model, "--out", out, *options, error=error)

    return run


@pytest.fixture
def user_runs(trained_runs, tmp_path):
    return shutil.copytree(trained_runs / "lstm", tmp_path / "runs" / "lstm").parent


@pytest.mark.parametrize(
    "edit", [{"answer": "other"}, {"question_type": "mine"}, {"answer_type": "mine"}]
)
def test_another_table_replaces_results_only_with_overwrite(run_evaluate, rows, tmp_path, edit):
    run_evaluate(rows)
    run_evaluate(rows)
    first = Scores.load(tmp_path / "results/cnn")
    rows[0] |= edit
    run_evaluate(rows, error="scores of another table")
    assert Scores.load(tmp_path / "results/cnn") == first
    run_evaluate(rows, "--overwrite")
    assert Scores.load(tmp_path / "results/cnn").data_digest != first.data_digest


def test_appended_table_never_replaces_the_first_one_s_files(run_evaluate, rows, tmp_path):
    run_evaluate(rows)
    first = {path: path.read_bytes() for path in tmp_path.glob("results/**/*.*")}
    run_evaluate(rows[:9], "--append")
    run_evaluate(rows[:9])
    assert first == {path: path.read_bytes() for path in first}
    assert len(list(tmp_path.glob("results/*.png"))) == 4
    tables = map(PredictionTable.load, load_comparisons(tmp_path / "results"))
    assert [len(table.predictions["cnn"]) for table in tables] == [18, 9]
    run_evaluate(rows, "--overwrite")
    assert (
        len(list(tmp_path.glob("results/*.png")))
        == len(list(tmp_path.glob("results/cnn/*.json*")))
        == 2
    )


def test_scores_are_never_written_beside_other_weights(run_evaluate, rows, user_runs):
    run_evaluate(rows, "--overwrite", model="lstm", out=user_runs, error="checkpoint other than")


def test_open_scores_are_not_joined_with_later_predictions(run_evaluate, rows, tmp_path):
    run_evaluate(rows)
    [comparison] = load_comparisons(tmp_path / "results")
    assert PredictionTable.load(comparison).predictions["cnn"][0] == rows[0]["answer"]
    run_evaluate(rows[::-1], "--overwrite")
    with pytest.raises(VqaError, match="changed on disk"):
        PredictionTable.load(comparison)


def test_predictions_of_an_interrupted_evaluation_are_not_joined(run_evaluate, rows, tmp_path):
    run_evaluate(rows)
    path = tmp_path / "results/cnn/results.json"
    path.write_text(path.read_text().replace("red", "blue"))
    with pytest.raises(VqaError, match="changed on disk"):
        PredictionTable.load(*load_comparisons(tmp_path / "results"))


def test_evaluate_reports_training_images(run_evaluate, rows, shapes_directory, tmp_path):
    assert "was trained on" not in run_evaluate(rows).stderr
    rows[0]["image"] = str(shutil.copy(shapes_directory / "train-0.png", tmp_path / "renamed.png"))
    stderr = run_evaluate(rows, "--overwrite").stderr
    assert "cnn was trained on 1 of this table's 7 images" in stderr
    assert f"by at most {math.ceil(10_000 / len(rows)) / 100:g} points" in stderr
    [comparison] = load_comparisons(tmp_path / "results")
    assert "Each of CNN, Question only was trained on 1 of" in describe_data(comparison)


@pytest.mark.parametrize("from_checkpoints_option", [True, False])
def test_each_offered_model_has_its_own_scores(user_runs, from_checkpoints_option):
    arguments = (
        (user_runs, ["encoders"])
        if from_checkpoints_option
        else (BUNDLED_CHECKPOINT_DIRECTORY, [str(user_runs / "lstm"), "cnn"])
    )
    models, shown = catalog.select_models(*arguments)
    assert shown == (list(GROUPS["encoders"]) if from_checkpoints_option else ["lstm", "cnn"])
    assert (models["lstm"], models["cnn"]) == (
        user_runs / "lstm",
        BUNDLED_CHECKPOINT_DIRECTORY / "cnn",
    )
    scores = {item.model: item for item in reversed(catalog.load_scores(models))}
    assert scores["lstm"] == Scores.load(user_runs / "lstm")
    assert scores["cnn"] == Scores.load(BUNDLED_CHECKPOINT_DIRECTORY / "cnn")
    assert scores["commonest-answer"].table_key == scores["cnn"].table_key


def test_scores_left_by_earlier_weights_are_not_shown(user_runs, trained_runs):
    shutil.copy(trained_runs / "cnn/scores.json", user_runs / "lstm")
    assert catalog.load_scores({"lstm": user_runs / "lstm"}) == []


@pytest.mark.parametrize("format_version", [1, 2])
def test_evaluation_of_other_weights_is_renamed(
    run_evaluate, rows, user_runs, tmp_path, format_version
):
    run_evaluate(rows, model=user_runs)
    if format_version == 1:
        path = tmp_path / "results/lstm/scores.json"
        path.write_text(path.read_text().replace("weights_sha256", "unknown_key"))
    for parent, expected in (
        (user_runs, "lstm"),
        (BUNDLED_CHECKPOINT_DIRECTORY, "LSTM (other weights)"),
    ):
        scores = catalog.load_scores({"lstm": parent / "lstm"}, tmp_path / "results")
        assert [item.model for item in scores] == [expected, "commonest-answer"]
