import os
import shutil

import pytest
import torch
from filelock import FileLock
from hypothesis import settings

import vqa_core
from tests.support.commands import CommandResult
from tests.support.configs import SMALL_SETTINGS, build_test_config
from tests.support.datasets import write_shapes
from tests.support.paths import ROOT
from tests.support.server import run_demo_app
from vqa_core import cli
from vqa_core.cli.runner import run_app
from vqa_core.config.variants import VARIANTS
from vqa_core.models.registry import ENCODERS, FUSIONS, PLUGIN_SOURCE_HASHES
from vqa_core.training.planning import plan_study
from vqa_core.training.study import train_models
from vqa_core.utils.memory import retain_freed_memory

REGISTRIES = ENCODERS, FUSIONS, VARIANTS, PLUGIN_SOURCE_HASHES

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
retain_freed_memory()  # as `vqa` does; training in the tests is otherwise slowed by page faults


@pytest.fixture(scope="session", autouse=True)
def isolate_cache(tmp_path_factory):
    """Tests neither read nor fill the user's feature cache."""
    os.environ["VQA_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def cat_image_path():
    return ROOT / "demo/examples/cat.jpg"


@pytest.fixture(scope="session")
def predictor():
    """The default models."""
    return vqa_core.load(device="cpu")


@pytest.fixture(scope="session")
def shapes_directory(tmp_path_factory):
    """A directory of generated images, with `train.jsonl` and `test.jsonl`."""
    directory = tmp_path_factory.mktemp("shapes")
    write_shapes(directory / "train.jsonl", images=120, seed=0)
    write_shapes(directory / "test.jsonl", images=36, seed=1)
    return directory


@pytest.fixture(scope="session")
def trained_runs(shapes_directory, tmp_path_factory):
    """Every variant, trained on the shapes. Each of pytest's workers starts on another half."""
    worker, root = os.environ.get("PYTEST_XDIST_WORKER"), tmp_path_factory.getbasetemp()
    out = (root.parent if worker else root) / "runs"
    for half in (1, 0) if worker == "gw1" else (0, 1):
        configs = {
            name: build_test_config(name, settings=SMALL_SETTINGS)
            for name in list(VARIANTS)[half::2]
        }
        with FileLock(out.with_name(f"runs-{half}.lock")):
            if not (marker := out.with_name(f"runs-{half}.done")).exists():
                table = shapes_directory / "train.jsonl"
                train_models(plan_study(configs, [table], None, out, torch.device("cpu")))
                marker.touch()
    return out


@pytest.fixture
def run_cli(capsys):
    """Run `vqa` in this process. It must succeed, or fail with the message `error`."""

    def run(*arguments, error=None):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            run_app(cli.app, list(map(str, arguments)))
        stdout, stderr = capsys.readouterr()
        code = stop.value.code or 0
        if isinstance(code, str):  # as the interpreter treats sys.exit(message)
            code, stderr = 1, stderr + code
        return CommandResult(code, stdout, stderr).check(error)

    return run


@pytest.fixture(autouse=True)
def restore_registries():
    before = [dict(registry) for registry in REGISTRIES]
    yield
    for registry, entries in zip(REGISTRIES, before, strict=True):
        registry.clear()
        registry.update(entries)


@pytest.fixture(scope="session")
def app_url(tmp_path_factory):
    """The app with its defaults, started away from the clone."""
    with run_demo_app("--device", "cpu", directory=tmp_path_factory.mktemp("cwd")) as (app_url, _):
        yield app_url


@pytest.fixture(scope="module")
def browser():
    # Imported here, so that the CUDA tests run on a machine that has no Playwright.
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, app_url):
    with browser.new_page() as page:
        page.goto(app_url)
        page.locator("#board[aria-busy]").wait_for()
        yield page
