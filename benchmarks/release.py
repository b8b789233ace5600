"""`vqa predict` on new images, and `vqa evaluate` on their cached features, against release 0.1.0.

Both versions run the release's checkpoints, so the work is the same.
"""

import tempfile
from pathlib import Path

from commands import time_command, unpack_release
from harness import ROOT, parse_arguments, print_report, write_images, write_table


def time_commands(
    code: Path, checkpoints: Path, table: Path, output: Path, device: str
) -> dict[str, float]:
    def time_with_model(command: str, model: Path, name: str) -> float:
        options = "--model", model, "--out", output / name, "--device", device
        return time_command(command, table, *options, code=code, VQA_CACHE=str(output / "cache"))

    return {
        "predict": time_with_model("predict", checkpoints / "lstm", "results.json"),
        "evaluate": time_with_model("evaluate", checkpoints, "scores"),
    }


def main() -> None:
    arguments = parse_arguments(__doc__, images=300, questions=2000)
    with tempfile.TemporaryDirectory() as name:
        release, images = unpack_release(Path(name)), write_images(Path(name), arguments.images)
        table = write_table(Path(name), images, arguments.questions)
        old, new = (
            time_commands(
                code, release / "checkpoints", table, Path(name, output), arguments.device
            )
            for code, output in ((release, "old"), (ROOT, "new"))
        )
    metrics = {f"{task}_speedup": old[task] / new[task] for task in new}
    print_report(
        metrics | {f"{task}_seconds": value for task, value in new.items()}, arguments.json
    )


if __name__ == "__main__":
    main()
