"""Downloads from the Hugging Face Hub. The client is slow to import, so it is imported on use."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from vqa_core.utils.errors import VqaError
from vqa_core.utils.hashing import hash_bytes

MODEL_FILES = ["config.json", "model.safetensors"]
TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json"]
REPO_PATTERN = r"\w[\w.-]*/\w[\w.-]*"
BLIP_MODEL_ID = "Salesforce/blip-vqa-base"
PINNED_REVISIONS = {"facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056"}


def download_pretrained_model(name: str, revision: str = "", with_tokenizer: bool = False) -> Path:
    """Return the directory of a local or Hub model. A cached model needs no network."""
    if is_local_model(name):
        return Path(name)
    _require_hub_id(name)
    from huggingface_hub import hf_hub_download

    def download_files(offline: bool) -> Path:
        pinned = revision or PINNED_REVISIONS.get(name)
        paths = [
            hf_hub_download(name, file, revision=pinned, local_files_only=offline)
            for file in MODEL_FILES + TOKENIZER_FILES * with_tokenizer
        ]
        return Path(paths[0]).parent

    with suppress(OSError, ValueError):
        return download_files(offline=True)
    with translate_errors(f"The pretrained model '{name}'"):
        return download_files(offline=False)


def download_model_file(name: str, revision: str, candidates: Sequence[str]) -> Path:
    """Return one of a local or Hub model's equivalent files. A cached one needs no network."""
    if is_local_model(name):
        path = next((Path(name, file) for file in candidates if Path(name, file).is_file()), None)
    else:
        _require_hub_id(name)
        pinned = revision or PINNED_REVISIONS.get(name)
        path = _download_first_file(name, pinned, candidates)
    if path is None:
        raise VqaError(f"The pretrained model '{name}' has no {' or '.join(candidates)}.")
    return path


def _download_first_file(repo: str, revision: str | None, candidates: Sequence[str]) -> Path | None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    for file in candidates:
        with suppress(OSError, ValueError):
            return Path(hf_hub_download(repo, file, revision=revision, local_files_only=True))
    for file in candidates:
        with (
            translate_errors(f"The pretrained model '{repo}'"),
            suppress(RemoteEntryNotFoundError),
        ):
            return Path(hf_hub_download(repo, file, revision=revision))
    return None


def download_snapshot(repo: str, revision: str | None, patterns: Sequence[str]) -> Path:
    """Download the files of `repo` that match `patterns`. Offline, return the cached copy."""
    from huggingface_hub import snapshot_download

    with translate_errors(f"The Hub repo {repo}{f' at revision {revision}' if revision else ''}"):
        return Path(snapshot_download(repo, revision=revision, allow_patterns=list(patterns)))


def download_file(repo: str, name: str, directory: Path) -> Path:
    """Download the file `name` of `repo` into `directory`."""
    from huggingface_hub import hf_hub_download

    with translate_errors(f"{name} of the Hub repo {repo}"):
        return Path(hf_hub_download(repo, name, local_dir=directory))


def get_revision(name: str, directory: Path, files: Sequence[str] = MODEL_FILES) -> str:
    """Identify a model's weights: by commit for a Hub model, and by hash for a local one."""
    if is_local_model(name):
        return hash_bytes(b"".join((directory / file).read_bytes() for file in files))
    return directory.name


def is_local_model(name: str) -> bool:
    return Path(name, MODEL_FILES[0]).is_file()


def _require_hub_id(name: str) -> None:
    if Path(name).is_absolute() or name.startswith("."):
        raise VqaError(f"The model directory {name} is missing or has no {MODEL_FILES[0]}.")


@contextmanager
def translate_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the Hub client also propagates its HTTP library's errors
        raise VqaError(
            f"{subject} can't be downloaded ({type(error).__name__}). Check the name and your"
            " connection to huggingface.co. A private repo needs `hf auth login`."
        ) from error
