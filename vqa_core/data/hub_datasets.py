"""Data sets on the Hugging Face Hub. The client is slow to import, so it is imported on use."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from vqa_core.data.image_directories import IMAGE_SUFFIXES
from vqa_core.data.split_names import find_standard_splits
from vqa_core.utils.console import track_progress
from vqa_core.utils.errors import VqaError
from vqa_core.utils.files import check_free_space
from vqa_core.utils.hub import REPO_PATTERN, translate_errors

# As a Path, the URI has only one slash after the colon.
HUB_URI = re.compile(
    rf"hf:/+datasets/(?P<repo>{REPO_PATTERN})(?:@(?P<revision>[^/]+))?(?:/(?P<path>.+))?"
)
DOWNLOAD_THREAD_COUNT = 8


@dataclass(frozen=True)
class HubDataset:
    repo: str
    revision: str = ""
    path: str = ""  # a file or a directory in the repo, such as a subset's

    def __str__(self) -> str:
        revision = f"@{self.revision}" if self.revision else ""
        return f"hf://datasets/{self.repo}{revision}/{self.path}".removesuffix("/")


def parse_hub_dataset(location: Path) -> HubDataset | None:
    """Only the prefix `hf:` selects the Hub, so a mistyped path never becomes a download."""
    if not (text := location.as_posix()).startswith("hf:/"):
        return None
    if not (match := HUB_URI.fullmatch(text)):
        raise VqaError(f"Write a Hub data set as hf://datasets/OWNER/NAME, and not as {text}.")
    return HubDataset(**match.groupdict(""))


class HubSnapshot:
    """One commit of a data set in the Hub's cache. Files are downloaded only on request."""

    def __init__(self, dataset: HubDataset) -> None:
        from huggingface_hub import get_cached_repo_tree, snapshot_download

        self.dataset = dataset
        with self._translate_errors():
            # This caches the list of files too, so a later run needs no network.
            revision = dataset.revision or None
            self.directory = Path(
                snapshot_download(
                    dataset.repo, repo_type="dataset", revision=revision, allow_patterns="README.md"
                )
            )
            files = get_cached_repo_tree(dataset.repo, repo_type="dataset", revision=self.commit)
        self.sizes = {PurePosixPath(file.path): file.size for file in files}

    @property
    def commit(self) -> str:
        return self.directory.name

    def download_files(self, paths: Iterable[PurePosixPath]) -> None:
        from huggingface_hub import hf_hub_download

        missing = [path for path in paths if not (self.directory / path).exists()]
        byte_count = sum(self.sizes[path] for path in missing)
        check_free_space(self.directory, byte_count, f"The download of {self.dataset}")
        download = partial(
            hf_hub_download, self.dataset.repo, repo_type="dataset", revision=self.commit
        )
        # snapshot_download would match every file against every pattern, in quadratic time.
        with self._translate_errors(), ThreadPoolExecutor(DOWNLOAD_THREAD_COUNT) as pool:
            list(track_progress(pool.map(download, map(str, missing)), "Downloading", len(missing)))

    def download_images(self, table: PurePosixPath) -> None:
        """Download the images and zips, without other splits' if `table` has its own."""
        suffixes, splits = {*IMAGE_SUFFIXES, ".zip"}, find_standard_splits(*table.parts)
        files = {p: _find_image_splits(p) for p in self.sizes if p.suffix.lower() in suffixes}
        has_own = any(splits & image_splits for image_splits in files.values())
        self.download_files(p for p, s in files.items() if not (has_own and s) or s & splits)

    def _translate_errors(self) -> AbstractContextManager[None]:
        return translate_errors(f"The data set {self.dataset}")


def _find_image_splits(path: PurePosixPath) -> set[str]:
    """An image's own name says nothing about its split, as in train.jpg."""
    return find_standard_splits(*(path if path.suffix.lower() == ".zip" else path.parent).parts)
