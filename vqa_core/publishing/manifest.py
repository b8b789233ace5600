"""The allowlist of files that go into a model repo or a Space.

This is the library's only reference to the `demo` package, whose files it copies.
"""

import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

import torch

from vqa_core.metrics.scores import SCORES_FILE, list_score_files
from vqa_core.plugins import load_plugins
from vqa_core.publishing.model_card import build_model_card
from vqa_core.publishing.space_runtime import RUNTIMES, build_entry_files
from vqa_core.reporting.gallery import build_gallery_files, select_examples
from vqa_core.serialization.checkpoint import load_checkpoint
from vqa_core.serialization.discovery import (
    BUNDLED_CHECKPOINT_DIRECTORY,
    find_directories_containing,
)
from vqa_core.serialization.metadata import (
    METADATA_FILE,
    WEIGHTS_FILE,
    find_weights,
    iter_checkpoint_scores,
    read_metadata,
    read_weights_hash,
)
from vqa_core.utils.errors import VqaError
from vqa_core.utils.files import Manifest
from vqa_core.utils.hub import REPO_PATTERN
from vqa_core.vision.registry import get_backbone_class

# By package: the files that the app needs at run time.
SOURCE_PATTERNS = {
    "vqa_core": ["**/*.py"],
    "demo": [
        "**/*.py",
        "templates/**/*.html",
        "static/**/*.css",
        "static/**/*.js",
        "static/**/*.svg",
    ],
}


def build_model_manifest(repo: str, checkpoint_root: Path | None) -> Manifest:
    _validate_repo_id(repo)
    directories = _find_publishable_checkpoints(checkpoint_root or BUNDLED_CHECKPOINT_DIRECTORY)
    card = build_model_card(repo, directories).encode()
    return {"README.md": card, **_list_checkpoint_files(directories, prefix="")}


def build_space_manifest(
    repo: str,
    hardware: str,
    checkpoint_root: Path | None,
    examples_directory: Path | None,
    plugin_paths: Sequence[Path],
) -> Manifest:
    _validate_repo_id(repo)
    load_plugins(plugin_paths)
    root = checkpoint_root or BUNDLED_CHECKPOINT_DIRECTORY
    directories = _find_publishable_checkpoints(root)
    # Load each model now: in the Space, a failure would show only after minutes of building.
    configs = [load_checkpoint(path, torch.device("cpu")).config for path in directories.values()]
    needs_opencv = not all(get_backbone_class(config.image).outputs_grid for config in configs)
    plugins = {f"plugins/{number}-{path.name}": path for number, path in enumerate(plugin_paths, 1)}
    bundled_examples = _get_package_directory("demo") / "examples"
    examples = select_examples(examples_directory, bundled_examples, bool(checkpoint_root))
    gallery = build_gallery_files(examples, strip_metadata=bool(examples_directory))
    scored = {path.name: path for path in find_directories_containing(SCORES_FILE, root)}
    return {
        **build_entry_files(repo.partition("/")[2], RUNTIMES[hardware], needs_opencv, plugins),
        **plugins,
        **_list_source_files(),
        **{f"demo/examples/{name}": content for name, content in gallery.items()},
        **_list_checkpoint_files(scored | directories, prefix="checkpoints/"),
    }


def _validate_repo_id(repo: str) -> None:
    if not re.fullmatch(REPO_PATTERN, repo, re.ASCII):
        raise VqaError(f"'{repo}' is not a repo ID, such as your-name/vqa-compare.")


def _find_publishable_checkpoints(root: Path) -> dict[str, Path]:
    directories = {path.name: path for path in find_directories_containing(METADATA_FILE, root)}
    if not directories:
        raise VqaError(f"There are no checkpoints in {root}.")
    for name, directory in directories.items():
        with read_metadata(directory) as metadata:
            sources = {key: metadata["config"].get(key, "") for key in ("backbone", "text_model")}
            find_weights(directory, metadata["weights_sha256"]).stat()
        for key, source in sources.items():
            if Path(source).is_absolute():
                raise VqaError(f"{name}'s {key}, {source}, is a local directory that others lack.")
    return directories


def _list_checkpoint_files(directories: Mapping[str, Path], prefix: str) -> Manifest:
    return {
        f"{prefix}{name}/{file_name}": path
        for name, directory in directories.items()
        for file_name, path in _list_checkpoint(directory).items()
    }


def _list_checkpoint(directory: Path) -> dict[str, Path]:
    if not (directory / METADATA_FILE).exists():  # the majority baseline has only scores
        return {path.name: path for path in list_score_files(directory)}
    files = {
        WEIGHTS_FILE: find_weights(directory, read_weights_hash(directory)),
        METADATA_FILE: directory / METADATA_FILE,
    }
    return files | {s.path.name: s.path for s in iter_checkpoint_scores(directory) if s.path}


def _list_source_files() -> Manifest:
    manifest = {}
    for package, patterns in SOURCE_PATTERNS.items():
        directory = _get_package_directory(package)
        for path in sorted(path for pattern in patterns for path in directory.glob(pattern)):
            manifest[path.relative_to(directory.parent).as_posix()] = path
    return manifest


def _get_package_directory(package: str) -> Path:
    """Resolve it next to this library: the working directory may have another `demo` package."""
    return Path(str(files("vqa_core"))).with_name(package)
