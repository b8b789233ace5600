"""The one network. Its configuration selects the embedding, encoder, representation and fusion."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn

from vqa_core.config.schema import Config
from vqa_core.data.tokenizer import PADDING_ID
from vqa_core.models.encoders import Encoder
from vqa_core.models.fusions import Fusion
from vqa_core.models.indexed import IndexedSequences
from vqa_core.models.registry import (
    EMBEDDINGS,
    ENCODERS,
    FUSIONS,
    PLUGIN_SOURCE_HASHES,
    REPRESENTATIONS,
)
from vqa_core.models.text_encoders import RawTextEmbedding, TextEncoder
from vqa_core.utils.errors import VqaError
from vqa_core.vision.registry import get_backbone_class

MIN_INDEXED_BATCH_SIZE = 48  # a smaller batch repeats too few tokens to gain


class VqaNetwork(nn.Module):
    """`channel_count` is the dimension of the backbone's features for one cell or region."""

    def __init__(
        self, config: Config, vocabulary_size: int, answer_count: int, channel_count: int
    ) -> None:
        super().__init__()
        model, self.channel_count = config.model, channel_count
        grid_size = config.image.grid if get_backbone_class(config.image).outputs_grid else None
        self.embedding = EMBEDDINGS[model.embedding](model, vocabulary_size)
        self.encoder = create_encoder(config)
        if isinstance(self.encoder, TextEncoder) != isinstance(self.embedding, RawTextEmbedding):
            raise VqaError(
                f"embedding={model.embedding} is incompatible with encoder={model.encoder}:"
                " raw-text is the embedding of a plugin's TextEncoder, and of nothing else."
            )
        self.representation = REPRESENTATIONS[model.representation](model, channel_count, grid_size)
        self.fusion = create_fusion(config, self.representation.output_dim, self.encoder.size)
        if self.fusion.requires_pooled_input != self.representation.is_pooled:
            expected = "one vector per image" if self.fusion.requires_pooled_input else "a grid"
            raise VqaError(
                f"fusion={model.fusion} is incompatible with representation={model.representation}:"
                f" the fusion requires a representation that outputs {expected}."
            )
        # A learned replacement for the pooled image features, for a question without an image.
        self.no_photo = nn.Parameter(torch.zeros(self.fusion.pooled_dim))
        self.dropout = nn.Dropout(model.dropout)
        self.classifier = nn.Linear(self.fusion.output_dim, answer_count)
        self.can_index = model.encoder not in PLUGIN_SOURCE_HASHES and not self.embedding.uses_text
        self.is_recurrent = any(isinstance(layer, nn.RNNBase) for layer in self.encoder.modules())

    def forward(self, image_features: Tensor | None, token_ids: Tensor) -> Tensor:
        """Return (batch, answers) logits.

        `image_features` is the output of `self.representation`, which is frozen and can therefore
        be reused for every question about an image. It is None for questions without an image.
        """
        question = self.encode_question(token_ids)
        if image_features is None:
            return self.classify(None, question)
        return self.classify(self.fusion.pool_image_features(image_features, question), question)

    def classify(self, pooled: Tensor | None, question: Tensor) -> Tensor:
        pooled = self.no_photo.expand(len(question), -1) if pooled is None else pooled
        return self.classifier(self.dropout(self.fusion(pooled, question)))

    def encode_question(self, token_ids: Tensor) -> Tensor:
        if isinstance(self.encoder, TextEncoder):
            return self.encoder(RawTextEmbedding.decode_questions(token_ids))
        is_cpu_float32 = token_ids.is_cpu and not torch.is_autocast_enabled("cpu")
        if is_cpu_float32 and self.can_index and len(token_ids) >= MIN_INDEXED_BATCH_SIZE:
            return self.encoder.forward_indexed(*self.embed_distinct_tokens(token_ids))
        # Under autocast, cuDNN runs every RNN in float16, in which gradients underflow.
        with torch.autocast("cuda", enabled=False) if self.is_recurrent else nullcontext():
            return self.encoder(*self.embed_tokens(token_ids))  # (batch, encoder.size)

    def embed_tokens(self, token_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Return an encoder's inputs: the embeddings, and the mask (batch, length)."""
        mask = self.embedding.get_mask(token_ids)
        return self.embedding(token_ids) * mask[..., None], mask

    def embed_distinct_tokens(self, token_ids: Tensor) -> tuple[IndexedSequences, Tensor]:
        """Return the same inputs, with each distinct token embedded once."""
        tokens = token_ids.flatten(0, 1)
        tokens = torch.cat([torch.full_like(tokens[:1], PADDING_ID), tokens])  # so that it is row 0
        distinct, inverse = tokens.unique(return_inverse=True, dim=0 if tokens.ndim > 1 else None)
        indices = inverse[1:].view(token_ids.shape[:2])
        return IndexedSequences(self.embed_tokens(distinct[None])[0][0], indices), indices > 0

    def get_stored_state(self) -> dict[str, Tensor]:
        """Return the state dict without the frozen weights that a TextEncoder loads for itself."""
        parameters = self.encoder.named_parameters("encoder", remove_duplicate=False)
        is_pretrained = isinstance(self.encoder, TextEncoder)
        frozen = {name for name, x in parameters if is_pretrained and not x.requires_grad}
        return {name: x for name, x in self.state_dict().items() if name not in frozen}

    def load_stored_state(self, state: dict[str, Tensor]) -> None:
        """Invert `get_stored_state`. Raise RuntimeError if a name or a shape differs."""
        stored_names = self.get_stored_state().keys()
        frozen = {name: x for name, x in self.state_dict().items() if name not in stored_names}
        self.load_state_dict(frozen | state)


def create_encoder(config: Config) -> Encoder:
    """Build the encoder. A plugin may read any key, so it receives the whole configuration."""
    name = config.model.encoder
    if name not in PLUGIN_SOURCE_HASHES:
        return ENCODERS[name](config.model)
    with torch.device("cpu"):  # pretrained weights cannot be loaded on the meta device
        return ENCODERS[name](config)


def create_fusion(config: Config, image_dim: int, question_dim: int) -> Fusion:
    name = config.model.fusion
    if name not in PLUGIN_SOURCE_HASHES:
        return FUSIONS[name](config.model, image_dim, question_dim)
    with torch.device("cpu"):
        return FUSIONS[name](config, image_dim, question_dim)


def validate_architecture(config: Config) -> None:
    """Raise VqaError if a part does not exist, or the parts are incompatible."""
    with torch.device("meta"):  # shapes only: no memory, and no time spent on initialization
        VqaNetwork(config, vocabulary_size=2, answer_count=1, channel_count=1)


def count_encoder_parameters(config: Config) -> int:
    """Count the parameters without the embedding, as Wang and Ji's table 3 does."""
    with torch.device("meta"):
        return sum(parameter.numel() for parameter in create_encoder(config).parameters())
