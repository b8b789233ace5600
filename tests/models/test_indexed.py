"""The CPU's path for large batches equals the plain one."""

from unittest.mock import patch

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from tests.models.test_network import TOKEN_VARIANTS, get_small_network
from tests.support.datasets import sample_token_ids
from vqa_core.models import fusions
from vqa_core.models.indexed import PrefixTree


@pytest.mark.parametrize("name", TOKEN_VARIANTS)
@settings(max_examples=4)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=12))
def test_outputs_and_gradients_match_plain_encoder(name, lengths):
    network = get_small_network(name)
    torch.manual_seed(len(lengths))
    token_ids = sample_token_ids(network.embedding.config, len(lengths), 9)
    token_ids[1::2, :3] = token_ids[0, :3]  # shared prefixes
    for row, length in zip(token_ids, lengths, strict=True):
        row[length:] = 0
    actual = network.encoder.forward_indexed(*network.embed_distinct_tokens(token_ids))
    expected = network.encoder(*network.embed_tokens(token_ids))
    assert_close(actual, expected, atol=1e-5, rtol=1e-4)
    parameters = [*network.embedding.parameters(), *network.encoder.parameters()]
    weights = torch.randn_like(actual)
    gradients = [torch.autograd.grad((x * weights).sum(), parameters) for x in (actual, expected)]
    assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_prefix_tree_has_a_node_for_each_distinct_prefix():
    tree = PrefixTree.build(torch.tensor([[1, 2, 3], [1, 2, 0], [4, 2, 0], [1, 2, 3]]))
    assert tree.tokens.tolist() == [1, 4, 2, 2, 3]
    assert [parents.tolist() for parents in tree.parents] == [[0, 0], [0, 1], [0]]
    assert tree.leaves.tolist() == [4, 2, 3, 4]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.sampled_from([1, 2**13, 2**19]))
@torch.no_grad()
def test_indexed_pooling_matches_plain_attention(indices, chunk_elements):
    network, indices = get_small_network("lstm"), torch.tensor(indices)
    torch.manual_seed(0)
    images = torch.randn(4, 16, network.representation.output_dim)
    question = torch.randn(len(indices), network.encoder.size)
    with patch.object(fusions, "INDEXED_CHUNK_ELEMENTS", chunk_elements):
        actual = network.fusion.pool_indexed_images(images, indices, question)
    assert_close(actual, network.fusion.pool_image_features(images[indices], question))
