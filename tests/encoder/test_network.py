"""The network's states, against plain float32 calls of `transformers`."""

import numpy as np
import pytest

from tagger.corpus.from_lists import build_corpus
from tagger.encoder.files import find_encoder_files
from tagger.encoder.subwords import plan_windows
lazy from tagger.encoder.network import Network

LAYERS = (1, 2)
MAX_SUBWORDS = 16  # 20 positions, less 2 that are reserved and 2 special tokens


def generate_sentences(seed, count):
    """Return short and long sentences, with some words that are longer than a window."""
    rng = np.random.default_rng(seed)
    return [
        [
            "".join(
                rng.choice(list("abcdefgh"), rng.choice([1, 2, 3, 40], p=[0.4, 0.3, 0.28, 0.02]))
            )
            for _ in range(rng.choice([1, 3, 4, 25]))
        ]
        for _ in range(count)
    ]


def encode_sentences(network, sentences, thread_count=1):
    return network.encode(build_corpus(sentences), thread_count, lambda count: None)


def compute_expected_states(transformers, directory, sentences):
    """Return the unscaled mean state of each word, from one call of the model for each window."""
    import torch

    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    model = transformers.AutoModelForMaskedLM.from_pretrained(directory).base_model
    word_states = []
    for words in sentences:
        inputs = tokenizer(words, is_split_into_words=True, add_special_tokens=False)
        ids = inputs.input_ids
        subword_states = []
        for start, stop, core_start, core_stop in plan_windows([0, len(ids)], MAX_SUBWORDS):
            window = [tokenizer.cls_token_id, *ids[start:stop], tokenizer.sep_token_id]
            hidden = model(torch.tensor([window]), output_hidden_states=True).hidden_states
            states = np.hstack([hidden[layer][0, 1:-1].detach().numpy() for layer in LAYERS])
            subword_states += list(states[core_start - start : core_stop - start])
        word_ids = np.array(inputs.word_ids())
        word_states += [
            np.mean(np.array(subword_states)[word_ids == index], axis=0)
            for index in range(len(words))
        ]
    return np.array(word_states)


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("bert", {}),
        ("roberta", {}),
        ("distilbert", {"hidden_dim": 48}),
        ("electra", {}),
        ("albert", {}),
        ("mpnet", {}),
        ("deberta-v2", {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]}),
    ],
)
def test_states_are_scaled_means_of_subwords(model_type, settings, transformers, save_tiny_encoder):
    directory = save_tiny_encoder(model_type, **settings)
    sentences = generate_sentences(0, 12)
    expected = compute_expected_states(transformers, directory, sentences)
    for use_int8, max_mean_error in ((False, 0.3), (True, 1.0)):  # rounding alone gives 0.25
        network = Network(find_encoder_files(str(directory)), LAYERS, use_int8)
        scaled = ((expected - network._means.numpy()) * network._factors.numpy()).clip(-127, 127)
        assert 8 < scaled.std() < 32
        assert abs(encode_sentences(network, sentences) - scaled).mean() < max_mean_error


def test_states_depend_on_neither_batches_nor_threads(tiny_encoder):
    network = Network(find_encoder_files(str(tiny_encoder)), LAYERS)
    sentences = generate_sentences(1, 40)
    separate = np.vstack([encode_sentences(network, [words]) for words in sentences])
    for thread_count in (1, 3):
        differences = encode_sentences(network, sentences, thread_count) - separate
        assert np.count_nonzero(differences) <= (0 if network.precision == "int8" else 5)


def test_every_token_gets_a_state_and_stays_text(tiny_encoder):
    network = Network(find_encoder_files(str(tiny_encoder)), LAYERS)
    words = ["\u200b", "\udc80", "東京", "🙂", "a b", "\0", "[PAD]", "a" * 500]
    assert encode_sentences(network, [words]).any(axis=1).all()
    special, plain = (encode_sentences(network, [["a", word]]) for word in ("[SEP]", "[ sep ]"))
    np.testing.assert_array_equal(special, plain)
