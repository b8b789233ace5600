"""Keep the cache within VQA_CACHE_GB, without deleting what a running command needs.

A command holds a lease, which is a locked file, on each backbone whose features it uses. The
operating system unlocks the file if the command is killed.
"""

import os
import time
import uuid
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from vqa_core.data.embedded_images import get_embedded_directory
from vqa_core.utils.errors import VqaError
from vqa_core.utils.files import delete_abandoned_partials, get_cache_directory

DEFAULT_LIMIT_GB = 100  # the paper preset's features of VQA's training images take 67 GB
MIN_IMAGE_AGE_SECONDS = 7 * 24 * 3600  # a running command may need an embedded image again
_PROCESS_ID = uuid.uuid4().hex  # unlike a PID, it is unique among machines that share the cache


def acquire_lease(cache_key: str) -> FileLock:
    """Protect the features under `cache_key` from other processes until the lock is released."""
    name = f"{cache_key}.{_PROCESS_ID}.{uuid.uuid4().hex}.lease"
    lease = FileLock(get_cache_directory() / "leases" / name, thread_local=False)
    with _create_eviction_lock():  # an eviction that has not seen this lease must finish first
        lease.acquire()
    return lease


def evict_cache_entries(keep: Collection[Path]) -> None:
    """Delete the oldest files to fit the limit, but not `keep`, leased ones or recent images."""
    try:
        limit = float(os.environ.get("VQA_CACHE_GB") or DEFAULT_LIMIT_GB) * 1e9
    except ValueError as error:
        raise VqaError("VQA_CACHE_GB must be a number of gigabytes.") from error
    entries = _list_entries()
    excess = sum(size for _, size, _ in entries) - limit
    with _create_eviction_lock():
        leased_keys = _find_leased_keys()
        for mtime, size, path in sorted(entries) if excess > 0 else ():
            file = Path(path)
            is_needed = file.parent.name in leased_keys or _is_recent_image(file, mtime)
            if excess > 0 and file not in keep and not is_needed:
                with suppress(OSError):  # on Windows, if another process has it open
                    file.unlink(missing_ok=True)
                    excess -= size


def _is_recent_image(file: Path, mtime: float) -> bool:
    return time.time() - mtime < MIN_IMAGE_AGE_SECONDS and file.parent == get_embedded_directory()


def _list_entries() -> list[tuple[float, int, str]]:
    """Return the modification time, size and path of each cached file."""
    entries, cache = [], get_cache_directory()
    for directory in [*cache.glob("features/*"), cache / "labels", get_embedded_directory()]:
        delete_abandoned_partials(directory)
        for file in os.scandir(directory) if directory.is_dir() else ():
            with suppress(FileNotFoundError):  # another process may be evicting too
                if not file.name.startswith("."):
                    entries.append((file.stat().st_mtime, file.stat().st_size, file.path))
    return entries


def _find_leased_keys() -> set[str]:
    """Return the cache keys that other processes lease, and delete expired leases."""
    keys = set()
    for path in get_cache_directory().glob("leases/*.lease"):
        cache_key, process_id, *_ = path.name.split(".")
        try:
            with FileLock(path, blocking=False):
                pass
            path.unlink()
        except (Timeout, PermissionError):  # the second is another user's lease
            keys |= {cache_key} if process_id != _PROCESS_ID else set()
    return keys


def _create_eviction_lock() -> FileLock:
    return FileLock(get_cache_directory() / "leases" / "eviction.lock")
