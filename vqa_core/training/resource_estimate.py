"""`vqa train --dry-run`: a study's disk space, memory and time, extrapolated from a few steps."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import psutil
import torch

from vqa_core.data.images import load_image
from vqa_core.models.model import VqaModel
from vqa_core.models.network import VqaNetwork
from vqa_core.models.representations import KcnnRepresentation
from vqa_core.training.data_loader import Batch
from vqa_core.training.dataset import TrainingData
from vqa_core.training.optimizer import CombinedOptimizer
from vqa_core.training.planning import Study
from vqa_core.training.run import MAX_FIT_IMAGES, create_model
from vqa_core.training.sampler import BatchSampler, Step
from vqa_core.training.trainer import train_step
from vqa_core.training.variant_plan import VariantPlan
from vqa_core.training.word_vectors import estimate_download_bytes
from vqa_core.utils.devices import autocast, create_worker_pool, flush_denormals
from vqa_core.vision.backbone import FEATURE_DTYPE, Backbone
from vqa_core.vision.feature_store import count_missing_bytes, get_bytes_per_image


@dataclass
class ResourceEstimate:
    description: str
    disk_bytes: int
    memory_bytes: int  # the peak, on the training device
    seconds: float


def estimate_resources(study: Study) -> list[ResourceEstimate]:
    """Estimate each remaining task. Finished runs and cached features cost nothing."""
    variants = [variant for variant in study.variants if variant.pending_runs]
    backbones = dict.fromkeys(variant.backbone for variant in variants if variant.backbone)
    file_hashes = study.variants[0].runs[0].data.image_hashes.file
    glove_bytes = max((estimate_download_bytes(v.runs[0].config) for v in variants), default=0)
    return [
        *([ResourceEstimate("Downloading GloVe", glove_bytes, 0, 0)] if glove_bytes else []),
        *(_estimate_extraction(backbone, file_hashes) for backbone in backbones),
        *(_estimate_training(variant, study.device) for variant in variants),
    ]


def _estimate_extraction(backbone: Backbone, file_hashes: Mapping[Path, str]) -> ResourceEstimate:
    disk_bytes = count_missing_bytes(backbone, file_hashes.values())
    image_count = disk_bytes // get_bytes_per_image(backbone)
    description = f"{backbone.config.backbone} on {image_count:,} new images"
    if not image_count:
        return ResourceEstimate(description, 0, 0, 0)
    batch_size = 1 if backbone.device.type == "cpu" else backbone.gpu_batch_size
    paths, worker_count = list(islice(cycle(file_hashes), batch_size)), torch.get_num_threads()

    def extract_batch(_: int) -> object:
        size, resample = backbone.config.image_size, backbone.resample
        return backbone([load_image(path, size, resample) for path in paths]).cpu()

    with _track_peak_memory(backbone.device) as get_peak, create_worker_pool() as pool:
        seconds = _measure_seconds(lambda: list(pool.map(extract_batch, range(worker_count))))
    total_seconds = seconds * image_count / (batch_size * worker_count)
    return ResourceEstimate(description, disk_bytes, get_peak(), total_seconds)


def _estimate_training(variant: VariantPlan, device: torch.device) -> ResourceEstimate:
    run, run_count = variant.runs[0], len(variant.pending_runs)
    shape = variant.backbone.output_shape if variant.backbone else (0, 0)
    with _track_peak_memory(device) as get_peak, flush_denormals():
        model = create_model(run.name, run.config, run.data, shape[1], run.parent)
        network, sampler = model.network.to(device), BatchSampler(model, run.data)
        steps = [
            step for epoch in range(sampler.epoch_count) for step in sampler.sample_epoch(epoch)
        ]
        by_size = sorted(steps[:200], key=lambda step: int(sampler.lengths[step.rows].sum()))
        batch, encoding_seconds = _load_batch(model, run.data, by_size[len(by_size) // 2])
        batch = _add_random_features(batch, network, shape) if variant.backbone else batch
        optimizer = CombinedOptimizer(network, run.config.training)
        seconds = _measure_seconds(lambda: train_step(network, optimizer, batch).item())
    # A checkpoint takes a byte for each value. The active run's state also has four float32
    # copies, and exists twice while it is being replaced.
    disk_bytes = sum(x.numel() for x in network.state_dict().values()) * (run_count + 2 * 4 * 4)
    memory_bytes = get_peak() + _estimate_fit_bytes(network, len(run.data.image_hashes.file))
    description = f"{run.name}, {run_count} x {len(steps):,} steps"
    total_seconds = (encoding_seconds + seconds * len(steps)) * run_count
    return ResourceEstimate(description, disk_bytes, memory_bytes, total_seconds)


def _load_batch(model: VqaModel, data: TrainingData, step: Step) -> tuple[Batch, float]:
    """Also estimate the seconds to encode every question, which for a text model are many."""
    words = data.tokenize(model.tokenizer_version)
    sample = [words[row] for row in step.rows.tolist()]
    model.network.embedding.load_pretrained()
    start_time, token_ids = time.perf_counter(), model.encode_questions(sample)
    seconds = (time.perf_counter() - start_time) * len(set(words)) / len(sample)
    indices, weights = (x[step.rows] for x in data.get_targets(model.answers))
    return Batch(None, *(x.to(model.device) for x in (token_ids, indices.long(), weights))), seconds


def _estimate_fit_bytes(network: VqaNetwork, image_count: int) -> int:
    """KCNN's last PCA holds the sample's float32 Fisher vectors, and a copy of them."""
    if not isinstance(network.representation, KcnnRepresentation):
        return 0
    return 2 * 4 * min(image_count, MAX_FIT_IMAGES) * len(network.representation.fisher_pca.mean)


def _add_random_features(batch: Batch, network: VqaNetwork, shape: tuple[int, int]) -> Batch:
    device = batch.token_ids.device
    with autocast(device):
        features = network.representation(
            torch.randn(1, *shape, dtype=FEATURE_DTYPE, device=device)
        )
    return batch._replace(image_features=features.repeat_interleave(len(batch.token_ids), dim=0))


def _measure_seconds(function: Callable[[], object]) -> float:
    """Return the fastest of a few calls. A slow function runs once: warmup matters less to it."""
    best, start_time = math.inf, time.perf_counter()
    for _ in range(6):
        call_time = time.perf_counter()
        function()
        best = min(best, time.perf_counter() - call_time)
        if time.perf_counter() - start_time > 5:
            break
    return best


@contextmanager
def _track_peak_memory(device: torch.device) -> Iterator[Callable[[], int]]:
    """Yield a function that returns the peak: reserved memory on CUDA, and otherwise RSS."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        yield lambda: torch.cuda.max_memory_reserved(device)
        return
    process, stop_event, peak = psutil.Process(), threading.Event(), 0

    def poll_memory() -> None:
        nonlocal peak
        while True:
            peak = max(peak, process.memory_info().rss)
            if stop_event.wait(0.01):
                return

    thread = threading.Thread(target=poll_memory)
    thread.start()
    try:
        yield lambda: peak
    finally:
        stop_event.set()
        thread.join()
