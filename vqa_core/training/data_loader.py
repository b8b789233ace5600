"""Turn the sampler's steps into batches on the device.

torch's DataLoader is not used, because resuming needs to start at an exact step of an epoch.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch
from torch import Tensor

from vqa_core.models.model import VqaModel
from vqa_core.serving.encoded_questions import EncodedQuestions
from vqa_core.training.dataset import TrainingData
from vqa_core.training.sampler import Step
from vqa_core.utils.devices import autocast
from vqa_core.utils.distributed import SINGLE_PROCESS, DistributedContext
from vqa_core.utils.iterables import map_buffered
from vqa_core.vision.backbone import FEATURE_DTYPE
from vqa_core.vision.feature_store import FeatureStore

PREFETCH_BATCH_COUNT = 4
MAX_GPU_MEMORY_FRACTION = 0.5  # of the free memory, for features; the rest is for the steps


class Batch(NamedTuple):
    image_features: Tensor | None  # the network's representation of each question's image
    token_ids: Tensor  # (batch, length)
    target_indices: Tensor  # (batch, targets): answer classes
    target_weights: Tensor  # (batch, targets): each one's fraction of the votes


class Shard(NamedTuple):
    """This process's part of a step."""

    rows: Tensor
    length: int  # of the longest question, in tokens
    has_images: bool
    loss_scale: float  # makes the mean over the processes the step's gradient
    features: Tensor | None = None  # from disk, unless they are resident


class BatchLoader:
    """Questions and targets stay on the device. So do the features, if they fit."""

    def __init__(
        self,
        model: VqaModel,
        data: TrainingData,
        features: FeatureStore | None,
        distributed: DistributedContext = SINGLE_PROCESS,
    ) -> None:
        self.model, self.features, self.distributed = model, features, distributed
        self.questions = EncodedQuestions.build(model, data.tokenize(model.tokenizer_version))
        targets = data.get_targets(model.answers)
        self.target_indices, self.target_weights = (x.to(model.device) for x in targets)
        no_images = torch.full([len(data.train)], -1)
        self.image_indices = features.get_image_indices(data.train) if features else no_images
        self.device_image_indices = self.image_indices.to(model.device)
        self.resident_features: Tensor | None = None

    @property
    def is_resident(self) -> bool:
        """Whether the steps read nothing from disk. This is known after `load_features`."""
        return self.features is None or self.resident_features is not None

    def load_features(self) -> None:
        """Move the features to the device, if they fit. The representation must be final."""
        if self.resident_features is None:
            self.resident_features = self._load_resident_features()

    def iter_shards(self, steps: Iterable[Step]) -> Iterator[Shard]:
        """Yield a shard for each step, while threads read the next ones' features from disk."""
        self.load_features()
        if self.is_resident:
            yield from map(self._load_shard, steps)
            return
        with ThreadPoolExecutor(PREFETCH_BATCH_COUNT) as pool:
            yield from map_buffered(pool, self._load_shard, steps, PREFETCH_BATCH_COUNT)

    def build_batch(self, shard: Shard) -> Batch:
        """Gather a shard on the device. This draws random numbers, so call it in step order."""
        rows = shard.rows.to(self.model.device, non_blocking=True)
        weights = self.target_weights[rows]
        if self.model.config.training.sample_answers:
            weights = _sample_target(weights)
        return Batch(
            self._represent_images(shard, rows) if shard.has_images else None,
            self.questions.select(rows, shard.length),
            self.target_indices[rows].long(),
            weights * shard.loss_scale,
        )

    def _load_shard(self, step: Step) -> Shard:
        rank, world_size = self.distributed.rank, self.distributed.world_size
        own_rows = step.rows[rank::world_size]
        # An idle rank must still join the all-reduce, so it takes a row with a loss of 0.
        rows = own_rows if len(own_rows) else step.rows[:1]
        has_images = not step.hides_image and bool(self.image_indices[rows[0]] >= 0)
        pin_memory, features = self.model.device.type == "cuda", None
        if has_images and self.features and self.resident_features is None:
            features = self.features.read(self.image_indices[rows].tolist(), pin_memory)
        return Shard(
            rows.pin_memory() if pin_memory else rows,
            int(self.questions.lengths[rows].max()),
            has_images,
            len(own_rows) * world_size / len(step.rows),
            features,
        )

    def _represent_images(self, shard: Shard, rows: Tensor) -> Tensor:
        device, representation = self.model.device, self.model.network.representation
        if self.resident_features is None:
            assert shard.features is not None
            features = shard.features.to(device, non_blocking=True)
        else:
            features = self.resident_features[self.device_image_indices[rows]]
        with autocast(device):
            return features if representation.is_pooled else representation(features)

    def _load_resident_features(self) -> Tensor | None:
        """A pooled representation is one vector for each image, so it always fits in memory."""
        store, device = self.features, self.model.device
        representation = self.model.network.representation
        if store is None or not (representation.is_pooled or fits_on_gpu(store, device)):
            return None
        shape: Sequence[int] = (
            [representation.output_dim] if representation.is_pooled else store.shape
        )
        dtype = torch.float32 if representation.is_pooled else FEATURE_DTYPE
        resident = torch.empty(len(store.files), *shape, dtype=dtype, device=device)
        batches = store.iter_batches(range(len(resident)))
        for target, batch in zip(resident.split(store.batch_size), batches, strict=True):
            target.copy_(representation(batch.to(device)) if representation.is_pooled else batch)
        return resident


def fits_on_gpu(store: FeatureStore, device: torch.device) -> bool:
    """On a CPU the page cache does this job, and gives the memory back under pressure."""
    if device.type != "cuda":
        return False
    byte_count = len(store.files) * math.prod(store.shape) * FEATURE_DTYPE.itemsize
    return byte_count <= MAX_GPU_MEMORY_FRACTION * torch.cuda.mem_get_info(device)[0]


def _sample_target(weights: Tensor) -> Tensor:
    """Give each row's whole weight to one answer, sampled by its votes, as the papers do."""
    weights = weights / weights.sum(dim=1, keepdim=True)
    sampled = torch.multinomial(weights + 1e-30, 1)
    return torch.zeros_like(weights).scatter_(1, sampled, weights.sum(dim=1, keepdim=True))
