"""Tiny random encoders in directories. Their tests skip without the `encoder` extra."""

import string
from importlib.util import find_spec

import pytest

VOCABULARY = [
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
    *string.ascii_lowercase,
    *string.punctuation,
    *(f"##{letter}" for letter in string.ascii_lowercase),
]


@pytest.fixture(scope="session")
def transformers():
    """The library, imported only by the processes that run one of its tests."""
    if not (find_spec("torch") and find_spec("transformers")):
        pytest.skip("the encoder extra is not installed")
    import transformers

    return transformers


@pytest.fixture(scope="session")
def save_tiny_encoder(transformers, tmp_path_factory):
    """Save a masked language model whose subwords are letters, and return its directory."""
    import torch

    def save(model_type="bert", seed=0, **settings):
        directory = tmp_path_factory.mktemp(model_type)
        config = transformers.AutoConfig.for_model(
            model_type,
            vocab_size=len(VOCABULARY),
            hidden_size=32,
            intermediate_size=48,
            num_attention_heads=2,
            num_hidden_layers=3,
            max_position_embeddings=20,
            initializer_range=0.1,
            pad_token_id=0,
            **settings,
        )
        torch.manual_seed(seed)
        transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(directory)
        vocabulary = {subword: index for index, subword in enumerate(VOCABULARY)}
        transformers.BertTokenizer(vocabulary).save_pretrained(directory)
        return directory

    return save


@pytest.fixture(scope="session")
def tiny_encoder(save_tiny_encoder):
    """The directory of a tiny BERT."""
    return save_tiny_encoder()
