"""Latency of each interface: commands from a cold start, large inputs, and the app in Chromium."""

import os
import shutil
import tempfile
import time
from pathlib import Path

from commands import time_command
from harness import (
    OBJECTS,
    QUESTIONS,
    parse_arguments,
    print_report,
    time_interleaved,
    write_images,
    write_table,
)
from playwright.sync_api import sync_playwright

import vqa_core
from tests.support.server import run_demo_app

# Runs in the page: from the click until the frame that shows the new question's answers.
CLICK_TO_PAINT = """async ([button, question]) => {
    const started = performance.now(), field = document.querySelector('#question');
    field.value = question;
    field.dispatchEvent(new Event('input', {bubbles: true}));
    button.click();
    do await new Promise(requestAnimationFrame);
    while (document.querySelector('.asked')?.textContent !== question);
    return (performance.now() - started) / 1000;
}"""


def time_tables(directory: Path, images: list[Path], count: int, device: str) -> dict[str, float]:
    table, results = write_table(directory, images, count), directory / "results.json"
    predict = time_command(
        "predict", table, "--model=inception-gate", "--out", results, "--device", device
    )
    return {f"predict_{count}": predict, f"score_{count}": time_command("score", results, table)}


def time_app(image: Path, device: str) -> dict[str, float]:
    start_time = time.perf_counter()
    with run_demo_app("--device", device) as (app_url, _):
        return {"app_start": time.perf_counter() - start_time, "click": time_click(app_url, image)}


def time_click(app_url: str, image: Path) -> float:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(app_url)
        page.locator("#photo-file").set_input_files(image)
        page.locator("#board .asked", has_text="in the picture").wait_for()
        button, seconds = page.get_by_role("button", name="Ask", exact=True).element_handle(), []
        for question in map(QUESTIONS[0].format, OBJECTS[:7]):
            page.wait_for_timeout(300)  # a visitor doesn't click at once either
            seconds.append(float(page.evaluate(CLICK_TO_PAINT, [button, question])))
    return sorted(seconds)[len(seconds) // 2]


def main() -> None:
    arguments = parse_arguments(__doc__, questions=20_000)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        os.environ["VQA_CACHE"] = str(directory / "cache")
        images, large_images = write_images(directory, 50), write_images(directory, 3, (8000, 6000))
        predictor = vqa_core.load(device=arguments.device)
        tasks = {
            "help": lambda _: time_command("--help"),
            "cold_ask": lambda _: time_command(
                "ask", images[0], "What is it?", "--device", arguments.device
            ),
            "48_megapixels": lambda n: predictor.ask(large_images[n], "What is it?"),
        }
        metrics = time_interleaved(tasks, round_count=2) | time_app(images[0], arguments.device)
        for count in arguments.questions, 10 * arguments.questions:
            metrics |= time_tables(directory, images, count, arguments.device)
    print_report(metrics, arguments.json)


if __name__ == "__main__":
    main()
