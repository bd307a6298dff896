"""Labeling the unlabeled text in resumable chunks, and measuring the speed of tagging."""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.features.templates.filters import take_context
from tagger.messages import log_info
from tagger.model.model import Model
from tagger.progress import set_progress_display
from tagger.training.distillation.checkpoint import Checkpoint, LabelChunk, compute_key
from tagger.training.distillation.progress import StageCallback, StageProgress

_CHUNK_SECONDS = 5  # the work that an interruption loses
_CHUNK_TOKEN_RANGE = (500, 50_000)  # the first chunk has the minimum
_SPEED_ROUNDS = 3  # the first also builds the model's caches
_SPEED_ROUND_SECONDS = 1


def run_teachers(
    teachers: Sequence[Model],
    corpus: Corpus,
    checkpoint: Checkpoint,
    threads: int | None,
    on_progress: StageCallback,
) -> Array:
    """Tag `corpus` with each of `teachers`, continuing from the chunks in `checkpoint`.

    Returns [teachers, tokens]: indices of each teacher's user labels.
    """
    key = compute_key(corpus, *teachers)
    offsets = corpus.sentence_offsets
    chunks: list[LabelChunk] = []
    start = 0
    while chunk := checkpoint.load_labels(key, start):
        chunks.append(chunk)
        start += chunk.sentence_count
    if chunks:
        log_info(f"resuming: {offsets[start]:,} of {corpus.token_count:,} words are labelled")

    progress = StageProgress("labelling", "words", int(offsets[start]), corpus.token_count)
    on_progress(progress)
    words_per_second = 0.0
    while start < len(corpus.lengths):
        stop = _find_chunk_stop(corpus, start, _CHUNK_SECONDS * words_per_second)
        start_time = time.perf_counter()
        chunk = _tag_chunk(teachers, corpus, slice(start, stop), threads)
        words_per_second = chunk.label_ids.shape[1] / (time.perf_counter() - start_time)
        checkpoint.save_labels(key, start, chunk)
        chunks.append(chunk)
        start = stop
        on_progress(progress._replace(completed=int(offsets[start])))
    return np.concatenate([chunk.label_ids for chunk in chunks], axis=1)


def measure_speed(model: Model, corpus: Corpus, threads: int | None) -> float:
    """Return the words per second at which `model` tags text like `corpus`.

    Each round reverses the tokens and rotates them by a random offset, which gives sentences that
    no cache of encoder states has.
    """
    corpus = corpus.take(slice(_find_chunk_stop(corpus, 0, _CHUNK_TOKEN_RANGE[1])))
    words_per_second = 0.0
    for shift in np.random.default_rng().integers(1, corpus.token_count + 1, _SPEED_ROUNDS):
        columns = [
            Column(np.roll(column.ids[::-1], shift), column.values) for column in corpus.columns
        ]
        stop = _find_chunk_stop(corpus, 0, _SPEED_ROUND_SECONDS * words_per_second)
        sample = replace(corpus, columns=tuple(columns)).take(slice(stop))
        start_time = time.perf_counter()
        with _hide_encoder_progress():
            model.layer.decode(sample, threads=threads)
        words_per_second = sample.token_count / (time.perf_counter() - start_time)
    return words_per_second


def _find_chunk_stop(corpus: Corpus, start: int, target_tokens: float) -> int:
    """Return the end of a run of sentences from `start` with about `target_tokens` tokens."""
    offsets = corpus.sentence_offsets
    token_count = int(np.clip(target_tokens, *_CHUNK_TOKEN_RANGE))
    return min(int(offsets.searchsorted(offsets[start] + token_count)), len(corpus.lengths))


def _tag_chunk(
    teachers: Sequence[Model], corpus: Corpus, sentences: slice, threads: int | None
) -> LabelChunk:
    """Tag `sentences` in the context of their documents, so that chunking has no effect.

    The teachers share their encoder, whose states are cached only for this chunk.
    """
    batch = corpus.take(sentences)
    context = take_context(corpus, sentences.start)
    label_ids = []
    with teachers[0].layer.template.cache_encoder_states(), _hide_encoder_progress():
        for teacher in teachers:
            labels = teacher.layer.decode(batch, previous_context=context, threads=threads).labels
            label_ids.append(labels.ids.astype(np.min_scalar_type(len(labels.values))))
    return LabelChunk(len(batch.lengths), np.stack(label_ids))


def _hide_encoder_progress() -> AbstractContextManager[object]:
    return set_progress_display(lambda stage, unit, total: nullcontext(lambda count: None))
