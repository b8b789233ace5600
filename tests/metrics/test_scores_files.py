import gzip
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqa_core import VqaError
from vqa_core.metrics.question_types import QUESTION_TYPES
from vqa_core.metrics.scores import Scores

COMPACT_FILE = "scores-0.json.gz"
ROWS = st.tuples(st.floats(0, 1), st.text(max_size=3), st.text(max_size=1), st.integers(0, 9))


@pytest.mark.parametrize("file_name", ["scores.json", COMPACT_FILE])
@given(rows=st.lists(ROWS, min_size=1, max_size=20))
def test_saved_scores_load_unchanged(tmp_path_factory, file_name, rows):
    scores, directory = Scores(*map(list, zip(*rows, strict=True))), tmp_path_factory.mktemp("s")
    scores.save(directory, file_name)
    assert Scores.load(directory, file_name) == scores


def test_compact_file_takes_under_two_bytes_a_question(tmp_path):
    count, rng = 20_000, random.Random(0)
    columns = ([0.0, 1.0], sorted(QUESTION_TYPES), ["yes/no", "number", "other"])
    scores = Scores(*(rng.choices(x, k=count) for x in columns), [n // 3 for n in range(count)])
    scores.save(tmp_path, COMPACT_FILE)
    assert (tmp_path / COMPACT_FILE).stat().st_size < 2 * count


@pytest.mark.parametrize(
    "edit",
    [
        {"accuracies": {"values": [1.0], "indices": [0, 1]}},
        {"accuracies": {"values": ["1"], "indices": [0, 0]}},
        {"answer_types": {"values": [3], "indices": [0, 0]}},
        {"question_types": {"indices": [0, 0]}},
        {"photos": {"deltas": [0]}},
    ],
)
def test_invalid_column_is_reported_as_corruption(tmp_path, edit):
    Scores([1.0, 0.0], ["a", "b"], ["c", "c"], [0, 1]).save(tmp_path, COMPACT_FILE)
    content = json.loads(gzip.decompress((tmp_path / COMPACT_FILE).read_bytes()))
    (tmp_path / COMPACT_FILE).write_bytes(gzip.compress(json.dumps(content | edit).encode()))
    with pytest.raises(VqaError, match="are corrupt"):
        Scores.load(tmp_path, COMPACT_FILE)
