"""A fast, memory-efficient MCB over a grid. Skip this file on a first reading: see `mcb.py`.

`apply_mcb_to_grid` is `dropout(signed_sqrt_normalize(mcb(cells, question[:, None]), shift))`. At
the paper's size, each intermediate result of that line takes 12 MB for each image, and autograd
would save them all. Here a chunk of cells passes through every step while it is in the CPU cache,
less is saved for the backward pass, and frozen cells get no gradient.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from vqa_core.models.mcb import Mcb
from vqa_core.utils.devices import compile_with_fallback, get_autocast_dtype

# A chunk should fit the cache on a CPU, and amortize the kernel launches on a GPU.
CPU_CHUNK_ELEMENTS, GPU_CHUNK_ELEMENTS = 2**17, 2**26
# Up to this size, saving the cells' spectra is faster than recomputing them.
MAX_CACHED_SPECTRUM_ELEMENTS = 2**24
# From this size on, a GPU is bound by memory bandwidth, so fusing the elementwise steps is faster.
MIN_COMPILE_ELEMENTS = 2**26

type Dropout = tuple[Tensor, float, Tensor]  # the mask, the gain, and the output buffer


def apply_mcb_to_grid(
    mcb: Mcb, cells: Tensor, question: Tensor, shift: float, dropout: float = 0
) -> Tensor:
    """Map (batch, cells, image) and (batch, question) to (batch, cells, mcb.output_dim)."""
    return _ChunkedMcb.apply(
        mcb.question_sketch(question, mcb.constant), cells, mcb, shift, dropout
    )


def apply_mcb(mcb: Mcb, image: Tensor, question: Tensor, shift: float) -> Tensor:
    """Compute `signed_sqrt_normalize(mcb(image, question), shift)`."""
    return apply_mcb_to_grid(mcb, image[:, None], question, shift).squeeze(1)


@torch.no_grad()
def apply_mcb_to_indexed_grid(
    mcb: Mcb, cells: Tensor, indices: Tensor, question: Tensor, shift: float
) -> Tensor:
    """Compute `apply_mcb_to_grid` on `cells[indices]`, with one FFT for each distinct image."""
    scaled = mcb.compute_question_spectrum(question)[:, None] / mcb.output_dim
    product = mcb.compute_image_spectrum(cells).index_select(0, indices).mul_(scaled)
    x = torch.fft.irfft(product, mcb.output_dim, norm="forward")
    _signed_sqrt_forward(x, shift, x, None)
    return x


def _iter_chunks(pooled: Tensor) -> Iterator[tuple[slice, slice]]:
    """Yield slices of images and of cells: several whole images, or a part of a large one."""
    batch, cells, size = pooled.shape
    rows = max(
        1,
        (CPU_CHUNK_ELEMENTS * torch.get_num_threads() if pooled.is_cpu else GPU_CHUNK_ELEMENTS)
        // size,
    )
    image_count = max(1, rows // cells)
    for image in range(0, batch, image_count):
        for cell in range(0, cells, rows):
            yield slice(image, image + image_count), slice(cell, cell + rows)


def _sample_dropout_mask(like: Tensor, drop_threshold: int) -> Tensor:
    """Return a mask that is 0 with probability `drop_threshold` / 256, and otherwise 1.

    nn.Dropout draws a random number for each value, which on a CPU is a quarter of a paper-sized
    step. Here the eight bytes of each 64-bit number give eight values.
    """
    random_words = torch.empty(like.numel() // 8 + 1, dtype=torch.int64, device=like.device)
    random_bytes = random_words.random_(-(2**63), None).view(torch.uint8)[: like.numel()]
    return random_bytes.view(like.shape).ge_(drop_threshold)


def _signed_sqrt_forward(
    x: Tensor, shift: float, pooled: Tensor, dropout: Dropout | None
) -> Tensor:
    """Write `signed_sqrt_normalize(x)` into `pooled`. Return the norm that it was divided by."""
    root = x.abs().add_(shift**2).sqrt_().add_(shift)
    torch.div(x, root, out=root)
    norm = torch.linalg.vector_norm(root, dim=2, keepdim=True).clamp_(min=1e-12)
    pooled.copy_(root.div_(norm))
    if dropout:
        mask, gain, output = dropout
        output.copy_(root.mul_(mask).mul_(gain))
    return norm


def _signed_sqrt_backward(
    gradient: Tensor, shift: float, pooled: Tensor, mask: Tensor | None, norm: Tensor
) -> Tensor:
    y, g = pooled.to(norm.dtype, copy=True), gradient.to(norm.dtype, copy=True)
    if mask is not None:
        g.mul_(mask)
    # Normalization removes the gradient's component along y, and divides by the norm.
    g.addcmul_(y, torch.linalg.vecdot(g, y)[..., None], value=-1)
    # The root's slope is 1 / (2 (|root| + shift)), where |root| is |y| * norm.
    return g.div_(y.abs_().mul_(2 * norm**2).add_(2 * shift * norm))


class _ChunkedMcb(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, sketch: Tensor, cells: Tensor, mcb: Mcb, shift: float, dropout: float
    ) -> Tensor:
        question, drop_threshold = torch.fft.rfft(sketch)[:, None], min(round(256 * dropout), 255)
        dtype = get_autocast_dtype(cells.device, default=sketch.dtype)
        pooled = cells.new_empty(*cells.shape[:2], mcb.output_dim, dtype=dtype)
        output = torch.empty_like(pooled) if drop_threshold else pooled
        ctx.mcb, ctx.shift, ctx.gain, ctx.chunks = mcb, shift, 256 / (256 - drop_threshold), []
        # Only in training: compiling takes seconds, and ZeroGPU can't do it at all.
        ctx.use_compile = pooled.is_cuda and mcb.training and pooled.numel() >= MIN_COMPILE_ELEMENTS
        root = (
            compile_with_fallback(_signed_sqrt_forward) if ctx.use_compile else _signed_sqrt_forward
        )
        scaled = question / mcb.output_dim  # otherwise irfft would divide its far larger result
        for chunk in _iter_chunks(pooled):
            image = mcb.compute_image_spectrum(cells[chunk])
            x = torch.fft.irfft(image * scaled[chunk[0]], mcb.output_dim, norm="forward")
            mask = _sample_dropout_mask(x, drop_threshold) if drop_threshold else None
            norm = root(
                x, shift, pooled[chunk], None if mask is None else (mask, ctx.gain, output[chunk])
            )
            cached_spectrum = image if pooled.numel() <= MAX_CACHED_SPECTRUM_ELEMENTS else None
            ctx.chunks.append((chunk, norm, mask, cached_spectrum))
        ctx.save_for_backward(cells, question, pooled)
        return output

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (cells, question, pooled), mcb, shift = ctx.saved_tensors, ctx.mcb, ctx.shift
        dtype = mcb.image_sketch.signs.dtype
        question_gradient = cells.new_zeros(
            len(cells), mcb.output_dim // 2 + 1, dtype=dtype.to_complex()
        )
        cell_gradient = torch.empty_like(cells) if ctx.needs_input_grad[1] else None
        backward_root = (
            compile_with_fallback(_signed_sqrt_backward)
            if ctx.use_compile
            else _signed_sqrt_backward
        )
        for chunk, norm, mask, cached_spectrum in ctx.chunks:
            g = backward_root(gradients[0][chunk], shift, pooled[chunk].detach(), mask, norm)
            # A convolution's gradient is a correlation with its other input, so one spectrum is
            # conjugated. g's can be done in place, if the sum is conjugated back at the end.
            image = (
                mcb.compute_image_spectrum(cells[chunk])
                if cached_spectrum is None
                else cached_spectrum
            )
            spectrum = torch.fft.rfft(g)
            if cell_gradient is not None:
                sketch_gradient = torch.fft.irfft(
                    spectrum * question[chunk[0]].conj(), mcb.output_dim
                )
                cell_gradient[chunk] = ctx.gain * mcb.image_sketch.apply_transpose(sketch_gradient)
            question_gradient[chunk[0]] += spectrum.conj_physical_().mul_(image).sum(dim=1)
        return (
            ctx.gain * torch.fft.irfft(question_gradient.conj(), mcb.output_dim),
            cell_gradient,
            None,
            None,
            None,
        )
