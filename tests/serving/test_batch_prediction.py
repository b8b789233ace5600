import pytest
import torch
from torch.testing import assert_close

from vqa_core.data.tables import read_table
from vqa_core.serialization.checkpoint import load_checkpoint
from vqa_core.serving import batch_prediction


@pytest.mark.parametrize("name", ["lstm", "inception-char", "vibiknet", "question-only"])
@torch.no_grad()
def test_parallel_windows_match_single_questions(name, trained_runs, shapes_directory, monkeypatch):
    monkeypatch.setattr(batch_prediction, "MAX_WINDOW_ROWS", 7)
    monkeypatch.setattr(batch_prediction, "CPU_BATCH_TOKENS", 20)
    model = load_checkpoint(trained_runs / name, torch.device("cpu"))
    questions, thread_count = read_table(shapes_directory / "test.jsonl"), torch.get_num_threads()
    questions = questions[::2] + questions[1::2]  # an image's questions are not adjacent
    features = batch_prediction.extract_model_features(model, questions)
    windows = list(batch_prediction.iter_batch_logits(model, questions, features))
    rows, logits = map(torch.cat, zip(*windows, strict=True))
    assert sorted(rows.tolist()) == list(range(len(questions)))
    assert torch.get_num_threads() == thread_count
    for row, actual in zip(rows.tolist(), logits, strict=True):
        question, image = questions[row], None
        if features:
            index = features.index_by_path[question.image]
            image = model.network.representation(features.read([index]))
        [expected] = model.network(image, model.encode_questions([model.tokenize(question.text)]))
        assert_close(actual, expected, atol=1e-3, rtol=1e-3)
