"""Device selection, numerical precision and CPU threading."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import torch

from vqa_core.utils.errors import VqaError

logger = logging.getLogger(__name__)


def resolve_device(name: str | None = None) -> torch.device:
    """Return the named device or, by default, CUDA if it works and otherwise the CPU.

    Apple's MPS is used only by name: its inverse FFT has given wrong values (pytorch#126649).
    """
    if name is None:
        name = "cuda" if _can_use_cuda() else "cpu"
    elif error := _probe_device(name):
        raise VqaError(f"The device '{name}' is not available here ({error}). Try 'cpu'.")
    device = torch.empty(0, device=name).device
    gpu_name = f" ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else ""
    logger.info("Device: %s%s", device, gpu_name)
    return device


def is_float32_forced() -> bool:
    return os.environ.get("VQA_FLOAT32") == "1"


def uses_cuda_graphs(device: torch.device) -> bool:
    return device.type == "cuda" and os.environ.get("VQA_CUDA_GRAPHS") == "1"


def get_compute_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` supports it natively. Emulation is slower than float32."""
    if is_float32_forced():
        return torch.float32
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if is_native else torch.float32


def autocast(device: torch.device) -> torch.autocast:
    """Run matrix products in the compute dtype, and keep the weights in float32."""
    return torch.autocast(device.type, torch.bfloat16, get_compute_dtype(device) == torch.bfloat16)


def get_autocast_dtype(device: torch.device, default: torch.dtype) -> torch.dtype:
    """Return the dtype of the enclosing `autocast`, or `default` outside one."""
    is_enabled = torch.is_autocast_enabled(device.type)
    return torch.get_autocast_dtype(device.type) if is_enabled else default


@cache
def compile_with_fallback[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function`. Without Triton or a C compiler, it warns and runs eagerly."""
    from torch._dynamo import config

    return config.patch(suppress_errors=True)(torch.compile(function))


@contextmanager
def create_worker_pool(max_workers: int | None = None) -> Iterator[ThreadPoolExecutor]:
    """Divide the cores among workers. With one core each, they need no intra-op synchronization."""
    core_count = torch.get_num_threads()
    worker_count = min(core_count, max_workers or core_count)
    pool = ThreadPoolExecutor(
        worker_count, initializer=torch.set_num_threads, initargs=(core_count // worker_count,)
    )
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(core_count)


@contextmanager
def flush_denormals() -> Iterator[None]:
    """Treat values below 1e-38 as 0. Sharp softmaxes produce many, and CPUs are slow on them."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _can_use_cuda() -> bool:
    """Test the GPU, and log a warning if there is one that this torch cannot use."""
    if torch.cuda.is_available():
        error = _probe_device("cuda")
    elif torch.version.cuda is None and shutil.which("nvidia-smi"):
        error = "it was built without CUDA"
    else:
        return False
    if error:
        logger.warning(
            "Using the CPU, because torch %s cannot use this GPU: %s."
            " Install a matching build from https://pytorch.org/get-started/locally/.",
            torch.__version__,
            error,
        )
    return not error


def _probe_device(name: str) -> str | None:
    """Run a kernel, and return its error. Allocation alone succeeds on an unsupported GPU."""
    if name == "cuda":  # a launched process must not create a context on another rank's GPU
        # As in accelerate, the rank wraps around, since a scheduler may expose one GPU to each.
        name = f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % max(1, torch.cuda.device_count())}"
    try:
        torch.ones(1, device=name).add(1).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        return str(error).partition("\n")[0].rstrip(".")
    return None
