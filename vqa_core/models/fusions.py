"""Fusions, which combine the image features and the question vector for the classifier."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from vqa_core.config.schema import ModelConfig
from vqa_core.models.mcb import Mcb
from vqa_core.models.mcb_chunked import apply_mcb, apply_mcb_to_grid, apply_mcb_to_indexed_grid

INDEXED_CHUNK_ELEMENTS = 2**19  # about the size of a CPU's cache


class Fusion(nn.Module):
    """A fusion works in two steps, so that a learned vector can replace a missing image.

    `pool_image_features` reduces the image to (batch, pooled_dim). `forward(pooled, question)`
    then returns (batch, output_dim). A subclass takes `(config, image_dim, question_dim)`, passes
    them on to this class, and sets `output_dim`.
    """

    pooled_dim: int
    output_dim: int
    requires_pooled_input: ClassVar[bool] = True  # one vector for each image, and not a grid

    def __init__(self, config: Any, image_dim: int, question_dim: int) -> None:
        super().__init__()
        self.pooled_dim = image_dim

    def compute_attention_maps(self, image_features: Tensor, question: Tensor) -> Tensor | None:
        """Return (batch, maps, cells), each summing to 1, or None if there is no attention."""
        return None

    def pool_image_features(self, image_features: Tensor, question: Tensor) -> Tensor:
        maps = self.compute_attention_maps(image_features, question)
        return image_features if maps is None else (maps @ image_features).flatten(1)

    def pool_indexed_images(self, images: Tensor, indices: Tensor, question: Tensor) -> Tensor:
        """Pool `images[indices]`, without gradients. An override only makes that faster."""
        return self.pool_image_features(images[indices], question)


class SumFusion(Fusion):
    """Bolaños et al., equations 4 and 5: project the image to the question's dimension, and add."""

    def __init__(self, config: ModelConfig, image_dim: int, question_dim: int) -> None:
        super().__init__(config, image_dim, question_dim)
        self.visual_embedding = nn.Linear(image_dim, question_dim, bias=False)
        self.output_dim = question_dim

    def forward(self, pooled: Tensor, question: Tensor) -> Tensor:
        return self.visual_embedding(pooled) + question


class ConcatFusion(SumFusion):
    """The same projection, concatenated. Under a linear classifier the effects stay additive."""

    def __init__(self, config: ModelConfig, image_dim: int, question_dim: int) -> None:
        super().__init__(config, image_dim, question_dim)
        self.output_dim = 2 * question_dim

    def forward(self, pooled: Tensor, question: Tensor) -> Tensor:
        return torch.cat([self.visual_embedding(pooled), question], dim=1)


class McbFusion(SumFusion):
    """The same projection, and MCB. The image's effect on an answer now depends on the question."""

    def __init__(self, config: ModelConfig, image_dim: int, question_dim: int) -> None:
        super().__init__(config, image_dim, question_dim)
        self.mcb = Mcb(question_dim, question_dim, config.mcb_size, config.mcb_constant)
        self.output_dim, self.gain, self.shift = config.mcb_size, config.mcb_gain, config.root_shift

    def forward(self, pooled: Tensor, question: Tensor) -> Tensor:
        return self.gain * apply_mcb(self.mcb, self.visual_embedding(pooled), question, self.shift)


class McbAttentionFusion(Fusion):
    """Fukui et al.: one MCB computes attention, and a second fuses the attended features."""

    requires_pooled_input = False

    def __init__(self, config: ModelConfig, image_dim: int, question_dim: int) -> None:
        super().__init__(config, image_dim, question_dim)
        self.attention = McbAttention(config, image_dim, question_dim)
        self.pooled_dim, self.output_dim = config.attention_maps * image_dim, config.mcb_size
        self.mcb = Mcb(self.pooled_dim, question_dim, self.output_dim, config.mcb_constant)
        self.gain, self.shift = config.mcb_gain, config.root_shift

    def compute_attention_maps(self, image_features: Tensor, question: Tensor) -> Tensor:
        return self.attention(image_features, question)

    def pool_indexed_images(self, images: Tensor, indices: Tensor, question: Tensor) -> Tensor:
        # A GPU is faster on whole batches, and a plugin's subclass may attend in its own way.
        if not images.is_cpu or type(self) is not McbAttentionFusion:
            return super().pool_indexed_images(images, indices, question)
        mcb, pooled = self.attention.mcb, []
        chunk_size = max(1, INDEXED_CHUNK_ELEMENTS // (images.shape[1] * mcb.output_dim))
        for chunk, x in zip(indices.split(chunk_size), question.split(chunk_size), strict=True):
            distinct, inverse = chunk.unique_consecutive(return_inverse=True)
            fused = apply_mcb_to_indexed_grid(mcb, images[distinct], inverse, x, self.shift)
            pooled.append(self.attention.score_cells(fused) @ images[chunk])
        return torch.cat(pooled).flatten(1)

    def forward(self, pooled: Tensor, question: Tensor) -> Tensor:
        return self.gain * apply_mcb(self.mcb, pooled, question, self.shift)


class McbAttention(nn.Module):
    """MCB of the question with each cell, two 1x1 convolutions, and a softmax over the cells."""

    def __init__(self, config: ModelConfig, image_dim: int, question_dim: int) -> None:
        super().__init__()
        self.mcb = Mcb(image_dim, question_dim, config.attention_mcb_size, config.mcb_constant)
        self.dropout = config.attention_dropout
        # A 1x1 convolution is a linear layer applied to each cell.
        self.hidden = nn.Linear(config.attention_mcb_size, config.attention_hidden_size)
        self.scores = nn.Linear(config.attention_hidden_size, config.attention_maps)
        self.gain, self.shift = config.mcb_gain, config.root_shift

    def forward(self, cells: Tensor, question: Tensor) -> Tensor:
        dropout = self.dropout if self.training else 0
        x = apply_mcb_to_grid(self.mcb, cells, question, self.shift, dropout)  # (batch, cells, mcb)
        return self.score_cells(x)

    def score_cells(self, x: Tensor) -> Tensor:
        # Scaling the weights is equivalent to scaling their input, which is far larger.
        hidden = nn.functional.linear(x, self.gain * self.hidden.weight, self.hidden.bias)
        return self.scores(hidden.relu()).mT.softmax(dim=2)  # (batch, maps, cells)
