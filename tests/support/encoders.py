"""An encoder whose network needs no torch."""

import zlib

import numpy as np

from tagger.encoder.encoder import Encoder, EncoderSpec

DIMENSION_COUNT = 12


def compute_stub_states(words):
    """Return [words, dimensions] states: 8 that depend on the word, 4 on its whole sentence."""

    def generate_values(text, count):
        return np.random.default_rng(zlib.crc32(ascii(text).encode())).integers(-40, 40, count)

    context = generate_values(" ".join(words), 4)
    return np.array([[*generate_values(word, 8), *context] for word in words], np.int8)


class StubNetwork:
    """Implements `Network` with `compute_stub_states`, and records the sentences that it gets."""

    precision = "stub"

    def __init__(self):
        self.sentences = []

    def encode(self, corpus, thread_count, advance):
        sentences = corpus.split_by_sentence(corpus.columns[0].to_list())
        self.sentences += map(tuple, sentences)
        advance(corpus.token_count)
        return np.concatenate(list(map(compute_stub_states, sentences)))


def create_stub_encoder(cache_directory=None, checksum="0" * 64):
    """Return an `Encoder` and its `StubNetwork`."""
    spec = EncoderSpec("stub/encoder", "f" * 40, checksum, (1, 2), DIMENSION_COUNT)
    encoder = Encoder(spec, cache_directory=cache_directory)
    encoder._network = network = StubNetwork()
    return encoder, network
