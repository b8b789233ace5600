"""Grouping, counting and prefetching."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Executor, Future


def group_by[K: Hashable, V](keys: Iterable[K], values: Iterable[V]) -> dict[K, list[V]]:
    """Collect `values` under their `keys`, in order of first appearance."""
    groups: defaultdict[K, list[V]] = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    return groups


def get_most_common(items: Iterable[str], limit: int | None = None) -> list[str]:
    """Rank items by frequency. Ties are sorted alphabetically, so input order has no effect."""
    counts = Counter(items)
    return sorted(counts, key=lambda item: (-counts[item], item))[:limit]


def map_buffered[T, R](
    pool: Executor, function: Callable[[T], R], items: Iterable[T], buffer_size: int
) -> Iterator[R]:
    """`pool.map(function, items, buffersize=buffer_size)`, which Python 3.12 lacks."""
    pending: deque[Future[R]] = deque()
    for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) > buffer_size:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
