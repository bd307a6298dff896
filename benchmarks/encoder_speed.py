"""Print the words a second of tagger's encoder, and of the whole model in float32, after loading.

encoder_speed.py NAME FILE
"""

import sys
import time
from itertools import batched

import torch
import transformers
from corpora import read_rows
from transformer_peer import TAGGING_BATCH_SENTENCES, tokenize_batch

import tagger
from tagger.encoder.encoder import Encoder


def measure_whole_model(name, sentences):
    """Return the seconds that all layers take, in batches of sentences of similar length."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    model = transformers.AutoModel.from_pretrained(name, add_pooling_layer=False)
    start_time = time.perf_counter()
    with torch.inference_mode():
        for batch in batched(sorted(sentences, key=len), TAGGING_BATCH_SENTENCES, strict=False):
            inputs, _ = tokenize_batch(tokenizer, batch)
            model(**inputs)
    return time.perf_counter() - start_time


def measure_encoder(name, corpus):
    """Return the seconds that tagger takes to compute the features of `corpus`."""
    encoder = Encoder.load(name)
    encoder.encode(corpus.take(slice(1)))  # loads the weights
    start_time = time.perf_counter()
    encoder.encode(corpus)
    return time.perf_counter() - start_time


if __name__ == "__main__":
    name, path = sys.argv[1:]
    corpus = tagger.read(path).corpus
    print(corpus.token_count / measure_encoder(name, corpus))
    print(corpus.token_count / measure_whole_model(name, list(read_rows(path))))
