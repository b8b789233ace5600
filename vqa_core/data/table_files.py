"""Resolve a table's location to its files: one, or the shards of one split."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from vqa_core.data.hub_datasets import HubDataset, HubSnapshot
from vqa_core.data.limits import check_table_size
from vqa_core.data.rows import ReadOptions
from vqa_core.data.shards import Shards, is_hidden, select_shards
from vqa_core.data.split_names import infer_split
from vqa_core.data.table_formats import ROW_READERS, measure_table, read_rows
from vqa_core.utils.errors import VqaError
from vqa_core.utils.hub import REPO_PATTERN

logger = logging.getLogger(__name__)


class TableFiles(NamedTuple):
    paths: list[Path]
    is_one_split: bool = False  # whether the files' names have selected the split
    fetch_images: Callable[[], None] = lambda: None  # needed only if the rows name image files


def find_table_files(location: Path | HubDataset, options: ReadOptions) -> TableFiles:
    if isinstance(location, HubDataset):
        return _download_table(location, options)
    if os.path.isdir(location):  # noqa: PTH112 (on Python 3.12, Path.is_dir can raise)
        formats = select_shards(str(location), _list_files(location), options.split)
        return _combine_shards(location, formats, options)
    _suggest_hub_dataset(location)
    return TableFiles([location])


def contains_file(location: Path, split: str, path: Path) -> bool:
    """Whether the existing `path` is the table at `location`, or one of its shards."""
    if not location.is_dir():
        return location.exists() and location.samefile(path)
    try:
        shards = chain(*select_shards(str(location), _list_files(location), split))
    except VqaError:  # reading the table reports it
        return False
    return any(path.samefile(location / shard) for shard in shards)


def _list_files(directory: Path) -> Iterator[PurePosixPath]:
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if not is_hidden(name)]
        relative = PurePosixPath(Path(parent).relative_to(directory).as_posix())
        # Most files are images, and a path object for each would take seconds.
        suffixes = (*ROW_READERS, ".gz")
        yield from (relative / name for name in names if name.lower().endswith(suffixes))


def _download_table(dataset: HubDataset, options: ReadOptions) -> TableFiles:
    snapshot, root = HubSnapshot(dataset), PurePosixPath(dataset.path)
    if root in snapshot.sizes:
        snapshot.download_files([root])
        table, first_file = TableFiles([snapshot.directory / root]), root
    else:
        files = (path.relative_to(root) for path in snapshot.sizes if path.is_relative_to(root))
        formats = select_shards(str(dataset), files, options.split)
        snapshot.download_files(root / shard for shard in chain(*formats))
        table = _combine_shards(snapshot.directory / root, formats, options)
        first_file = root / formats[0][0]
    return table._replace(fetch_images=lambda: snapshot.download_images(first_file))


def _combine_shards(root: Path, formats: Sequence[Shards], options: ReadOptions) -> TableFiles:
    """Check the total size, and that any copies in other formats have the same rows."""
    paths, *copies = ([root / shard for shard in shards] for shards in formats)
    row_count = byte_count = 0
    for size in map(measure_table, paths):
        row_count, byte_count = row_count + size.row_count, byte_count + size.byte_count
        check_table_size(root, row_count, byte_count)
    for copy in copies:
        rows = ((row for p in files for _, row in read_rows(p, options)) for files in (paths, copy))
        if any(first != second for first, second in zip_longest(*rows)):
            raise VqaError(f"{paths[0]} and {copy[0]} have different rows. Pass one of them.")
    suffix = f" to {paths[-1].name}, {len(paths):,} shards" if len(paths) > 1 else ""
    logger.info("Reading %s%s.", paths[0], suffix)
    return TableFiles(paths, is_one_split=bool(infer_split(formats[0][0])))


def _suggest_hub_dataset(path: Path) -> None:
    has_suffix = path.suffix.lower() in (*ROW_READERS, ".gz", ".zip")
    if re.fullmatch(REPO_PATTERN, name := path.as_posix()) and not (has_suffix or path.exists()):
        raise VqaError(f"{path} does not exist. For the Hub data set, pass hf://datasets/{name}.")
