"""The `vqa` command, with a module for each subcommand.

A subcommand imports the library inside its function. `__lazy_modules__` would not do: Python 3.12
ignores it, yet `vqa score` must run without torch, and ZeroGPU must import `spaces` before torch.
"""

import typer

from vqa_core.cli import (
    ask,
    download,
    evaluate,
    generate,
    label,
    models,
    predict,
    publish,
    score,
    shapes,
    train,
)
from vqa_core.cli.runner import run_app
from vqa_core.utils.memory import retain_freed_memory

app = typer.Typer(
    help="See what a text encoder does to a visual question answering model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("models")(models.list_models)
app.command("ask")(ask.ask_question)
app.command("predict")(predict.predict_table)
app.command("score")(score.score_results)
app.command("evaluate")(evaluate.evaluate_table)
app.command("train")(train.train_variants)
app.command("generate")(generate.generate_questions)
app.command("rephrase")(generate.rephrase_table)
app.command("label")(label.label_tables)
app.command("download")(download.download_data)
app.command("shapes")(shapes.generate_shapes)
app.add_typer(publish.app, name="publish")


def main() -> None:
    retain_freed_memory()
    run_app(app)
