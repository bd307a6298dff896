"""Reading the `noisy` argument of `train` and `cross_validate`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tagger.api.dataset import Dataset, LabeledData, Labels, to_dataset
from tagger.corpus.corpus import LabeledCorpus
from tagger.errors import TaggerError
from tagger.formats.schema.input_schema import InputSchema, ReadOptions
from tagger.formats.span_layers import warn_of_noisy_overlaps
from tagger.io.chunks import get_display_name
from tagger.io.files import PathLike
from tagger.labels.schemes import split_span_label
from tagger.messages import capture_messages, log_formatted
from tagger.training.extraction import TrainingDataSource
lazy from tagger.training.noisy.preparation import NoisyInput

type NoisyArgument = (
    LabeledData | tuple[LabeledData, Labels] | Sequence[Dataset | NoisyInput] | None
)

# The read options that describe the layout of the gold files, which a noisy file need not share.
_LAYOUT_OPTIONS = (
    "delimiter",
    "columns",
    "label_column",
    "format",
    "sentence_column",
    "header",
    "label_names",
)
_MIN_GOLD_LABEL_FRACTION = 0.5  # of the tokens, if the column has the same kind of labels


def read_noisy_inputs(
    noisy: NoisyArgument, read_options: ReadOptions, gold: TrainingDataSource
) -> list[NoisyInput]:
    """Read each file or Dataset of `noisy` separately, or else `noisy` as one data set."""
    if noisy is None:
        return []
    # A text without spans is one in which the noisy source found none.
    read_options = read_options._replace(empty_records=read_options.empty_records or "keep")
    items: Any = noisy
    if isinstance(noisy, str | os.PathLike | Dataset):
        items = [noisy]
    elif not isinstance(noisy, tuple):
        items = list(noisy)

    def read_item(item: Any) -> NoisyInput:
        if isinstance(item, NoisyInput):
            return item
        if isinstance(item, str | os.PathLike):
            name = get_display_name(os.fspath(item))
            corpus = _read_file(item, read_options, gold)
        else:
            name = "noisy data"
            corpus = to_dataset(item, None, read_options, gold.schema).corpus
        warn_of_noisy_overlaps(corpus)
        return NoisyInput(name, corpus)

    if all(isinstance(item, str | os.PathLike | Dataset | NoisyInput) for item in items):
        return list(map(read_item, items))
    return [read_item(items)]


def _read_file(
    path: PathLike, read_options: ReadOptions, gold: TrainingDataSource
) -> LabeledCorpus:
    """Read `path` in the first way that yields labels like the gold ones, or else any labels."""
    results = []
    errors = []
    for options, schema in _iter_layouts(path, read_options, gold.schema):
        try:
            with capture_messages() as messages:
                corpus = to_dataset(path, None, options, schema).corpus
        except TaggerError as error:
            errors.append(error)
            continue
        if _has_gold_labels(corpus, gold.sample):
            results = [(corpus, messages)]
            break
        results.append((corpus, messages))
    if not results:
        raise errors[0]
    corpus, messages = results[0]
    for message in messages:
        log_formatted(message)
    return corpus


def _iter_layouts(
    path: PathLike, read_options: ReadOptions, gold_schema: InputSchema
) -> Iterator[tuple[ReadOptions, InputSchema | None]]:
    """Yield the ways to read `path`: by the user's options, by detection, by the gold schema."""
    yield read_options, None
    if path == "-" or not Path(path).is_file():  # a stream can be read only once
        return
    defaults = {name: ReadOptions._field_defaults[name] for name in _LAYOUT_OPTIONS}
    detection_options = read_options._replace(**defaults)
    if detection_options != read_options:
        yield detection_options, None
    yield detection_options, gold_schema


def _has_gold_labels(corpus: LabeledCorpus, gold: LabeledCorpus) -> bool:
    """Return whether most labels of `corpus` are gold ones, ignoring case and span markers."""

    def get_key(label: str) -> str:
        return (split_span_label(label)[1] or label).casefold()

    gold_keys = set(map(get_key, gold.labels.values))
    counts = corpus.labels.count_values()
    known_count = sum(count for label, count in counts.items() if get_key(label) in gold_keys)
    return len(counts) > 1 and known_count >= _MIN_GOLD_LABEL_FRACTION * corpus.token_count
