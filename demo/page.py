"""The page: its HTML with the first example answered, its scripts, and its channels."""

from collections.abc import Sequence

import gradio as gr

from demo.channels import add_channel
from demo.rendering.selection import AccuracyRequest
from demo.rendering.templates import STATIC_DIRECTORY, render_template
from demo.tabs.accuracy import AccuracyTab, DownloadRequest
from demo.tabs.compare import CompareRequest, CompareTab, LoadRequest, UploadRequest
from demo.wordings import DEFAULT_PRESET
from vqa_core.config.variants import (
    BOLANOS_GROUP,
    VARIANTS,
    WANG_JI_GROUP,
    get_sort_key,
)
from vqa_core.data.limits import MAX_IMAGE_BYTES
from vqa_core.reporting.gallery import DEFAULT_QUESTION
from vqa_core.utils.iterables import group_by

# They share one scope, in this order.
SCRIPT_NAMES = ("state", "channel", "photo", "compare", "accuracy", "models", "start")
GROUP_TITLES = {WANG_JI_GROUP: "Wang and Ji's encoders", BOLANOS_GROUP: "VIBIKNet and its variants"}


def build_page(compare: CompareTab, accuracy: AccuracyTab) -> None:
    scripts = (STATIC_DIRECTORY / "scripts" / f"{name}.js" for name in SCRIPT_NAMES)
    page = gr.HTML(
        render_page(compare, accuracy),
        js_on_load="\n".join(path.read_text("utf-8") for path in scripts),
        apply_default_css=False,
        elem_id="page",
    )
    add_channel(page, "photo", UploadRequest, compare.prepare_upload)
    add_channel(page, "loading", LoadRequest, compare.load_model)
    add_channel(page, "answers", CompareRequest, compare.answer_question)
    add_channel(page, "details", CompareRequest, compare.render_details)
    add_channel(page, "blip", CompareRequest, compare.ask_blip)
    add_channel(page, "accuracy", AccuracyRequest, accuracy.render_view)
    add_channel(page, "export", DownloadRequest, accuracy.export_file)


def render_page(compare: CompareTab, accuracy: AccuracyTab) -> str:
    served = compare.service.names
    selected = list(
        dict.fromkeys([*compare.service.default_models, *accuracy.list_default_models()])
    )
    examples = list(map(compare.get_example_state, range(1, len(compare.examples) + 1)))
    first = CompareRequest(**examples[0], models=[name for name in selected if name in served])
    settings = {
        "examples": examples,
        "defaultModels": selected,
        "servedModels": served,
        "downloadedModels": [
            name for name in compare.service.download_notes if name not in selected
        ],
        "defaultWording": {"preset": DEFAULT_PRESET, "second_question": ""},
        "defaultQuestion": DEFAULT_QUESTION,
        "maxImageBytes": MAX_IMAGE_BYTES,
    }
    return render_template(
        "page.html",
        settings=settings,
        compare=compare,
        accuracy=accuracy,
        first_answers=compare.answer_question(first),
        model_groups=_group_models(served, accuracy.list_models()),
    )


def _group_models(served: Sequence[str], scored: Sequence[str]) -> dict[str, list[str]]:
    def get_title(name: str) -> str:
        if name not in served:
            return "On the Accuracy tab only"
        if name not in VARIANTS:
            return "Other models"
        return GROUP_TITLES.get(VARIANTS[name].group or "", "In neither paper")

    names = sorted(dict.fromkeys([*served, *scored]), key=get_sort_key)
    return group_by(map(get_title, names), names)
