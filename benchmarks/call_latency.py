"""One-record calls from Python, timed in one process. The suite `calls` runs this script."""

import json
import sys
import time
from itertools import batched
from pathlib import Path
from statistics import median

from measurement import format_file_size, print_row
lazy import crfsuite_peer
lazy import pycrfsuite
lazy import usaddress

import tagger

PASSES = 5
CALLS_PER_BLOCK = 50  # the taggers alternate, so that background load affects both


def compare_latency(work, records, call_peer, model_path, call_tagger):
    """Print the median microseconds per call. Each pass reloads the model, to empty its caches."""
    peer_times, tagger_times = [], []
    for _ in range(PASSES):
        model = tagger.load(model_path)
        peer_seconds = tagger_seconds = 0.0
        for block in batched(records, CALLS_PER_BLOCK, strict=False):
            start_time = time.perf_counter()
            for record in block:
                call_peer(record)
            switch_time = time.perf_counter()
            for record in block:
                call_tagger(model, record)
            peer_seconds += switch_time - start_time
            tagger_seconds += time.perf_counter() - switch_time
        peer_times.append(peer_seconds)
        tagger_times.append(tagger_seconds)
    peer_latency = 1e6 * median(peer_times) / len(records)
    latency = 1e6 * median(tagger_times) / len(records)
    print_row(work, f"{peer_latency:.0f} µs", f"{latency:.0f} µs", f"{peer_latency / latency:.2f}x")


def time_sentence_calls(news, tweets):
    """Compare one-sentence calls with python-crfsuite on two corpora."""
    window, words = pycrfsuite.Tagger(), pycrfsuite.Tagger()
    window.open("peer.window")
    words.open("peer.words")
    compare_latency(
        "a sentence of CoNLL-2000, the window",
        tagger.read(news).sentences,
        lambda sentence: window.tag(crfsuite_peer.extract_window_features(sentence)),
        "our.window",
        tagger.Tagger.tag,
    )
    compare_latency(
        "a tweet of WNUT-17: its 13 word features, our `ner` preset",
        [[(word,) for word in sentence] for sentence in tagger.read(tweets).sentences],
        lambda sentence: words.tag(crfsuite_peer.extract_word_features(sentence)),
        "our.words",
        tagger.Tagger.tag,
    )


def time_address_calls(path):
    """Compare `annotate` with `usaddress.parse` on the addresses in `path`."""
    texts = [json.loads(line)["text"] for line in Path(path).read_text("utf-8").splitlines()]
    for work, call_tagger in (
        ("`annotate`", lambda model, text: model.annotate(text)),
        ("`annotate` without probabilities", lambda model, text: model.annotate(text, False)),
    ):
        work = f"an address: `usaddress.parse`, our {work}"
        compare_latency(work, texts, usaddress.parse, "our.addresses", call_tagger)
    peer_size = format_file_size(usaddress.MODEL_PATH)
    print(f"\nThe address models: its {peer_size}, ours {format_file_size('our.addresses')}")


if __name__ == "__main__":
    {"sentences": time_sentence_calls, "addresses": time_address_calls}[sys.argv[1]](*sys.argv[2:])
