"""Whole epochs of `demo` training, with their validation, against those of release 0.1.0.

The words of the questions follow Zipf's law, and hardly any question repeats.
"""

import json
import random
import tempfile
from itertools import accumulate
from pathlib import Path

from commands import time_command, unpack_release
from harness import ROOT, parse_arguments, print_report, write_images

from vqa_core.config.presets import DEMO
from vqa_core.config.variants import DEFAULT_MODELS


def write_zipf_table(path: Path, images: list[Path], row_count: int) -> None:
    rng, words = random.Random(0), [f"w{rank}" for rank in range(DEMO.words)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    with path.open("w", encoding="utf-8") as file:
        for _ in range(row_count):
            length = min(DEMO.max_words, 3 + int(rng.expovariate(0.27)))  # VQA's mean is 6.2
            question = " ".join(rng.choices(words, cum_weights=weights, k=length))
            row = {"image": rng.choice(images).name, "question": question}
            print(json.dumps(row | {"answer": f"a{rng.randrange(DEMO.answers)}"}), file=file)


def measure_throughput(code: Path, table: Path, output: Path, device: str) -> dict[str, float]:
    """Return each model's rows a second. Both versions take the same steps."""
    settings = ["least_steps=0", "word_vectors=", *["no_image_fraction=0"] * (code == ROOT)]
    options = ["--train", table, "--out", output, "--device", device]
    options += [f"--set={setting}" for setting in settings]
    cache = str(output.with_name("cache"))
    time_command("train", *DEFAULT_MODELS, *options, code=code, VQA_CACHE=cache)
    throughput = {}
    for name in DEFAULT_MODELS:
        epochs = json.loads((output / name / "model.json").read_bytes())["training"]["epochs"]
        row_count = DEMO.batch_size * sum(epoch["steps"] for epoch in epochs)
        throughput[name] = row_count / sum(epoch["seconds"] for epoch in epochs)
    return throughput


def main() -> None:
    arguments = parse_arguments(__doc__, images=300, questions=12000)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        images, table = write_images(directory, arguments.images, (64, 64)), directory / "t.jsonl"
        write_zipf_table(table, images, arguments.questions)
        old, new = (
            measure_throughput(code, table, directory / output, arguments.device)
            for code, output in ((unpack_release(directory), "old"), (ROOT, "new"))
        )
    metrics = {f"{name}_speedup": new[name] / old[name] for name in new}
    print_report(metrics | {f"{name}_rows_per_second": new[name] for name in new}, arguments.json)


if __name__ == "__main__":
    main()
