"""Rewrite an English question as people also phrase it, without changing its answer."""

import random
import re

BRITISH_SPELLINGS = {
    "color": "colour", "colors": "colours", "colored": "coloured", "colorful": "colourful",
    "gray": "grey", "center": "centre", "favorite": "favourite", "flavor": "flavour",
    "harbor": "harbour", "neighborhood": "neighbourhood", "theater": "theatre", "tire": "tyre",
    "tires": "tyres", "airplane": "aeroplane", "airplanes": "aeroplanes", "donut": "doughnut",
    "donuts": "doughnuts", "mustache": "moustache", "jewelry": "jewellery", "pajamas": "pyjamas",
    "traveling": "travelling", "license": "licence", "curb": "kerb",
}  # fmt: skip
# An opening takes an indirect question: "Can you tell me what color the cat is?" It joins one entry
# from each column of a row. With only a few fixed openings, a CNN memorizes their phrases, and
# takes any new one that starts with "Do you" for a yes/no question.
ADVERBS = (
    "", "", "", "please", "perhaps", "maybe", "possibly", "just", "quickly", "briefly", "also",
    "actually", "by any chance", "try to", "have a look and", "somehow",
)  # fmt: skip
REQUESTS = (
    "tell me", "tell me", "tell us", "say", "show me", "let me know", "find out", "work out",
    "figure out", "check", "guess", "determine", "describe", "identify", "clarify", "point out",
)  # fmt: skip
OPENING_GRAMMAR = (
    (("Can you", "Could you", "Would you", "Will you", "Might you", "Can we"), ADVERBS, REQUESTS),
    (
        ("", "", "Please", "Now", "Just", "Try to", "Be nice and", "Go ahead and", "Simply"),
        REQUESTS,
    ),
    (
        ("Do you", "Do you", "Did you", "Would you", "Do they", "Do we"),
        ("", "", "maybe", "perhaps", "actually", "even", "by chance", "seem to", "manage to"),
        ("know", "know", "remember", "notice", "understand", "have any idea", "have a clue"),
    ),
    (
        ("I want", "I need", "I would like", "I'd love", "I was hoping", "I am trying", "We have"),
        ("to know", "to ask", "to find out", "to hear", "to learn", "you to say"),
    ),
    (
        ("I", "I just", "I really"),
        ("wonder", "wondered", "have to ask", "was thinking", "can't tell"),
    ),
    (("I'm curious", "May I ask", "Any idea", "My question is", "Is it possible to say"),),
)  # fmt: skip
# Never used for training, so that they measure how a model handles an opening that is new to it.
HELD_OUT_OPENINGS = (
    "Would you mind telling me", "I was wondering", "Kindly explain", "Do you happen to know",
)  # fmt: skip
INTERJECTIONS = (
    "Please,", "Hi,", "Hello!", "Hey,", "Excuse me,", "Sorry,", "OK, so", "Quick question:",
    "In this picture,", "In the photo,", "Look at this image.", "If you don't mind,",
)  # fmt: skip
LOCATIONS = ("in this picture", "in the picture", "in this photo", "in this image", "here")
CLOSINGS = (", please?", "? Thanks.", "? Thank you!")
LOCATION_WORDS = re.compile(r"\b(picture|photo|image|here)\b")
# Each direct form whose word order differs in an indirect question.
INDIRECT_FORMS = (
    (r"(what (?:colou?r )?|where |who )(is|are) (the \w+|this|that|these)", r"\1\3 \2"),
    (r"(how many .+) (are) (there)", r"\1 \3 \2"),
    (r"(is|are) (there|this|it|that|he|she) (an? .+|any .+)", r"if \2 \1 \3"),
)


def convert_to_british(question: str) -> str:
    """Quoted text is matched whole, and so stays as it is."""
    return re.sub(
        r'"[^"]*"|\w+', lambda match: BRITISH_SPELLINGS.get(match[0].lower(), match[0]), question
    )


def sample_opening(rng: random.Random) -> str:
    words = " ".join(filter(None, map(rng.choice, rng.choice(OPENING_GRAMMAR))))
    return words[0].upper() + words[1:]


def add_opening(question: str, opening: str) -> str:
    """Make `question` indirect after `opening`, or keep its word order if no rule applies."""
    clause = _lower_first_letter(question).rstrip("?. ")
    for pattern, replacement in INDIRECT_FORMS:
        if match := re.fullmatch(pattern, clause):
            return f"{opening} {match.expand(replacement)}?"
    return f"{opening}, {clause}?"


def rephrase_politely(question: str) -> str:
    """Add an opening that no model was trained on. A question always gets the same one."""
    return add_opening(question, random.Random(question).choice(HELD_OUT_OPENINGS))


def rephrase_question(question: str, rng: random.Random) -> str:
    """Return `question` with at least one change of wording, chosen at random."""
    text = question
    if rng.random() < 0.5:
        text = convert_to_british(text)
    if rng.random() < 0.3:
        text = re.sub(r"^(What|Where|Who) is\b", r"\1's", text)
    if rng.random() < 0.25 and not LOCATION_WORDS.search(text):
        text = f"{text.rstrip('?. ')} {rng.choice(LOCATIONS)}?"
    if text != question and rng.random() < 0.5:
        return text
    if (choice := rng.random()) < 0.6:
        return add_opening(text, sample_opening(rng))
    if choice < 0.85:
        return f"{rng.choice(INTERJECTIONS)} {_lower_first_letter(text)}"
    return text.rstrip("?. ") + rng.choice(CLOSINGS)


def _lower_first_letter(text: str) -> str:
    return text[:1].lower() + text[1:]
