"""95% confidence intervals from a paired cluster bootstrap.

Questions about one image are not independent, so whole images are resampled. Every model gets the
same resamples, which makes the interval of a difference a paired one.
"""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from itertools import batched

import numpy as np
from numpy.typing import NDArray

RESAMPLE_COUNT, RESAMPLE_CHUNK_SIZE = 1000, 50
MIN_IMAGE_COUNT = 5  # a group with fewer images gets no interval

type FloatArray = NDArray[np.float64]


def bootstrap_group_means(
    accuracies: Sequence[Sequence[float]],
    group_indices: Sequence[int],
    image_indices: Sequence[int],
) -> FloatArray:
    """Return (models, groups, resamples): each model's accuracy on each group, in percent."""
    from scipy.sparse import csr_array, vstack  # slow to import, and the app starts without it

    # Each matrix is (groups, images), so one product with the images' weights resamples them all.
    coordinates = np.array(group_indices), np.array(image_indices)
    columns = (np.ones(len(image_indices)), *np.array(accuracies))
    counts, *sums = (csr_array((values, coordinates)) for values in columns)
    stacked = vstack([counts, *sums], format="csc")  # by image, so each weight is read once
    stacked.eliminate_zeros()
    chunks = [stacked @ weights for weights in _sample_image_weights(counts.shape[1])]
    question_counts, *totals = np.concatenate(chunks, axis=1).reshape(
        len(columns), -1, RESAMPLE_COUNT
    )
    has_few_images = np.diff(counts.indptr) < MIN_IMAGE_COUNT
    question_counts[(question_counts == 0) | has_few_images[:, None]] = np.nan
    return 100 * np.array(totals) / question_counts


def compute_confidence_interval(samples: FloatArray) -> FloatArray:
    """Return the lower and upper bounds over the last axis. They are NaN for too few images."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.nanpercentile(samples, [2.5, 97.5], axis=-1)


@lru_cache(maxsize=1)  # a table's breakdowns share the resamples
def _sample_image_weights(image_count: int) -> list[NDArray[np.uint8]]:
    """Return chunks of (images, resamples): how often each resample contains each image."""
    rng = np.random.default_rng(0)
    resamples = (rng.integers(image_count, size=image_count) for _ in range(RESAMPLE_COUNT))
    # A count is about Poisson(1), so it fits a byte.
    counts = (np.bincount(x, minlength=image_count).astype(np.uint8) for x in resamples)
    return [np.stack(chunk, axis=1) for chunk in batched(counts, RESAMPLE_CHUNK_SIZE)]
