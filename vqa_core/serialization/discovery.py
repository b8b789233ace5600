"""Resolve a model's name, directory or Hub ID to checkpoint directories."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

from vqa_core.config.variants import BASELINES, expand_groups, get_sort_key
from vqa_core.metrics.scores import ADDITIONAL_SCORES_PATTERN, SCORES_FILE
from vqa_core.serialization.metadata import METADATA_FILE, WEIGHTS_FILE, create_corruption_error
from vqa_core.utils.errors import VqaError
from vqa_core.utils.hub import REPO_PATTERN, download_snapshot
from vqa_core.utils.text import format_model_names

HUB_ID_PATTERN = re.compile(
    rf"(?P<repo>{REPO_PATTERN})(?:/(?P<name>\w[\w.-]*))?(?:@(?P<revision>.+))?"
)
_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel has the bundled checkpoints inside the package, and a clone has them next to it.
BUNDLED_CHECKPOINT_DIRECTORY = (
    _PACKAGE if (_PACKAGE / "checkpoints").is_dir() else _PACKAGE.parent
) / "checkpoints"

logger = logging.getLogger(__name__)


def find_directories_containing(file_name: str, root: Path) -> list[Path]:
    """Return `root` if it contains `file_name`, or else its sorted subdirectories that do."""
    if (root / file_name).exists():
        return [root.resolve()]
    directories = (path.parent for path in root.glob(f"*/{file_name}"))
    return sorted(directories, key=lambda directory: get_sort_key(directory.name))


def find_checkpoints(models: Iterable[str | Path]) -> dict[str, Path]:
    """Name each checkpoint after its directory or, if two would collide, after the argument."""
    names: dict[Path, tuple[str, str]] = {}
    for model in expand_groups(models):
        for name, directory in (checkpoints := _resolve_model(model)).items():
            full_name = str(model) if len(checkpoints) == 1 else f"{model}/{name}"
            names[directory.absolute()] = name, full_name
    if bundled := [path.name for path in names if path.parent == BUNDLED_CHECKPOINT_DIRECTORY]:
        logger.info("Bundled: %s", format_model_names(bundled))
    short_names = [name for name, _ in names.values()]
    return {
        name if short_names.count(name) == 1 else full_name: directory
        for directory, (name, full_name) in names.items()
    }


def find_checkpoint(model: str | Path) -> Path:
    checkpoints = find_checkpoints([model])
    if len(checkpoints) > 1:
        raise VqaError(f"'{model}' is several models, and one is needed: {', '.join(checkpoints)}.")
    return next(iter(checkpoints.values()))


def _resolve_model(model: str | Path) -> dict[str, Path]:
    """A bare name is tried as a bundled model first. "./lstm" is always a directory."""
    is_bare_name = isinstance(model, str) and Path(model).name == model
    if is_bare_name and (checkpoints := _list_checkpoints(BUNDLED_CHECKPOINT_DIRECTORY / model)):
        return checkpoints
    if checkpoints := _list_checkpoints(Path(model)):
        if not Path(model).absolute().is_relative_to(BUNDLED_CHECKPOINT_DIRECTORY):
            logger.info("%s: from the directory %s", model, Path(model).absolute())
        return checkpoints
    if isinstance(model, str) and (hub_id := HUB_ID_PATTERN.fullmatch(model)):
        try:
            checkpoints = _download_checkpoints(**hub_id.groupdict())
        except VqaError as error:
            raise VqaError(f"There is no directory {model} with a checkpoint. {error}") from error
        logger.warning(
            "There is no directory %s, so this is the Hugging Face Hub repo %s.",
            model,
            hub_id["repo"],
        )
        return checkpoints
    bundled = find_directories_containing(METADATA_FILE, BUNDLED_CHECKPOINT_DIRECTORY)
    raise VqaError(
        f"There is no model '{model}', and no directory of that name with a checkpoint. Pass a"
        f" directory, a Hub repo, or one of: {', '.join(path.name for path in bundled)}."
    )


def _list_checkpoints(root: Path) -> dict[str, Path]:
    """Return the checkpoints in `root`, without the baselines unless there are no others."""
    if (root / WEIGHTS_FILE).is_file() and not (root / METADATA_FILE).is_file():
        raise create_corruption_error(root, f"{METADATA_FILE} is missing")
    checkpoints = {path.name: path for path in find_directories_containing(METADATA_FILE, root)}
    return {
        name: path for name, path in checkpoints.items() if name not in BASELINES
    } or checkpoints


def _download_checkpoints(repo: str, name: str | None, revision: str | None) -> dict[str, Path]:
    owner, _, repo_name = repo.partition("/")
    if Path(owner).exists():  # a typo in runs/lstm must not become a download
        raise VqaError(
            f"It is not read as the Hub repo {repo}, because {owner} exists here."
            " Correct the path, or run from another directory."
        )
    prefix = f"{name}/" if name else "*"
    files = METADATA_FILE, WEIGHTS_FILE, SCORES_FILE, ADDITIONAL_SCORES_PATTERN
    patterns = [prefix + file for file in files]
    snapshot = download_snapshot(repo, revision, patterns)
    if (snapshot / METADATA_FILE).exists() and not name:
        return {repo_name: snapshot}
    if checkpoints := _list_checkpoints(snapshot / (name or "")):
        return checkpoints
    raise VqaError(f"The Hub repo {repo} has no checkpoint{f' named {name}' if name else ''}.")
