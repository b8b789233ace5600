import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqa_core.data import rephrasing
from vqa_core.data.tokenizer import tokenize


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What color is the cat?", "Tell me what color the cat is?"),
        ("How many dogs are there?", "Tell me how many dogs there are?"),
        ("Is there a zebra?", "Tell me if there is a zebra?"),
        ("What is the man holding?", "Tell me, what is the man holding?"),
    ],
)
def test_opening_makes_a_question_indirect(question, expected):
    assert rephrasing.add_opening(question, "Tell me") == expected


def test_british_spelling_replaces_whole_words():
    assert (
        rephrasing.convert_to_british("Color of the entire tire?") == "colour of the entire tyre?"
    )


@given(st.integers(0, 10**6))
def test_rephrasing_keeps_content_words_and_never_uses_a_held_out_opening(seed):
    text = rephrasing.rephrase_question("What is left of the red bus?", random.Random(seed))
    assert "left of the red bus" in " ".join(tokenize(text))
    assert not text.startswith(rephrasing.HELD_OUT_OPENINGS)


def test_training_openings_lack_the_distinctive_words_of_held_out_openings():
    words = set(tokenize(str(rephrasing.OPENING_GRAMMAR)))
    assert not words & {"mind", "telling", "wondering", "kindly", "explain", "happen"}
    rng = random.Random(0)
    assert len({rephrasing.sample_opening(rng) for _ in range(2000)}) > 400
