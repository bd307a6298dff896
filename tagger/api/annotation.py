"""The results of `Tagger.annotate`. Offsets count characters, so they index the Python string."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.corpus.column import Column
from tagger.corpus.text_record import TextRecord
from tagger.errors import TaggerError
from tagger.labels.fields import group_fields
from tagger.model.decoding import Prediction
from tagger.model.model import Model
from tagger.model.text_tagging import tag_record_layers
from tagger.tokenization.tokenized_text import Tokenization


class TextToken(NamedTuple):
    """Holds a word of a text, its character offsets and its predicted label."""

    text: str  # may differ from the text at the offsets, as for `dem` in the multiword token `zum`
    start: int
    end: int
    label: str
    probability: float | None  # None if the model has no probabilities, or none were requested

    @property
    def layers(self) -> Mapping[str, str]:
        """The label of each named layer; empty if the model's only layer has no name."""
        return frozendict()

    @property
    def layer_probabilities(self) -> Mapping[str, float | None]:
        """The probability of each label of `layers`."""
        return frozendict()


class LayeredTextToken(NamedTuple):
    """Holds the fields of a `TextToken`, and the prediction of each layer by its name."""

    text: str
    start: int
    end: int
    label: str  # of the model's main layer
    probability: float | None
    layers: Mapping[str, str]
    layer_probabilities: Mapping[str, float | None]


class TextSpan(NamedTuple):
    """Holds a predicted span of a text, with character offsets."""

    type: str
    start: int
    end: int
    text: str
    probability: float | None


class TextSentence(NamedTuple):
    """Holds a sentence of a text, its character offsets and its tagged tokens."""

    text: str
    start: int
    end: int
    tokens: list[TextToken | LayeredTextToken]
    probability: float | None  # of the complete label sequence

    @property
    def labels(self) -> list[str]:
        """The label of each token."""
        return [token.label for token in self.tokens]


class Annotation(NamedTuple):
    """Holds a text with its tagged sentences and its predicted spans."""

    text: str
    sentences: list[TextSentence]
    spans: list[TextSpan]

    @property
    def tokens(self) -> list[TextToken | LayeredTextToken]:
        """The tokens of all sentences."""
        return [token for sentence in self.sentences for token in sentence.tokens]

    @property
    def labels(self) -> list[str]:
        """The label of each token."""
        return [token.label for token in self.tokens]

    @property
    def fields(self) -> dict[str, list[str]]:
        """The texts of the spans of each type, in text order. A repeated field has several."""
        return group_fields((span.type, span.text) for span in self.spans)


def validate_texts(texts: Sequence[str]) -> None:
    """Raise TaggerError unless each of `texts` is a str without unpaired surrogates."""
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise TaggerError(f"text {number}: is of type {type(text).__name__}, but must be a str")
        if not text.isascii() and text.encode(errors="replace").decode() != text:
            raise TaggerError(
                f"text {number}: contains a surrogate (half of a character); give valid Unicode"
            )


def annotate(model: Model, texts: Sequence[str], probabilities: bool) -> list[Annotation]:
    """Tokenize and tag `texts`, and return an `Annotation` for each."""
    validate_texts(texts)
    records = list(map(TextRecord, texts))
    tokenization, prediction, predictions = tag_record_layers(model, records, probabilities)
    annotations = [Annotation(text, [], []) for text in texts]
    starts, ends, text_indices = _compute_token_positions(tokenization)
    words, labels = tokenization.words.to_list(), prediction.labels.to_list()
    token_probabilities = to_optional_list(prediction.token_probabilities, len(words))
    columns: list[Any] = [words, starts, ends, labels, token_probabilities]
    tokens: list[TextToken | LayeredTextToken]
    if model.is_layered and words:
        tokens = list(map(LayeredTextToken, *columns, *_collect_layers(model, predictions)))
    else:
        tokens = list(map(TextToken, *columns))

    offsets = compute_offsets(tokenization.lengths).tolist()
    sentence_probabilities = to_optional_list(prediction.probabilities, len(offsets) - 1)
    sentence_rows = zip(offsets, offsets[1:], sentence_probabilities, strict=False)
    for start_token, stop_token, probability in sentence_rows:
        annotation = annotations[text_indices[start_token]]
        start, end = starts[start_token], ends[stop_token - 1]
        text, sentence_tokens = annotation.text[start:end], tokens[start_token:stop_token]
        annotation.sentences.append(TextSentence(text, start, end, sentence_tokens, probability))

    spans = prediction.spans
    assert spans is not None
    types = Column(spans.type_ids, spans.types).to_list()
    span_probabilities = to_optional_list(prediction.span_probabilities, len(types))
    start_tokens, stop_tokens = spans.starts.tolist(), spans.stops.tolist()
    span_rows = zip(start_tokens, stop_tokens, types, span_probabilities, strict=True)
    for start_token, stop_token, span_type, probability in span_rows:
        annotation = annotations[text_indices[start_token]]
        start, end = starts[start_token], ends[stop_token - 1]
        text = annotation.text[start:end]
        annotation.spans.append(TextSpan(str(span_type), start, end, text, probability))
    return annotations


def _collect_layers(
    model: Model, predictions: Mapping[str, Prediction]
) -> tuple[list[dict[str, str]], list[dict[str, float | None]]]:
    """Return a dict of labels by layer name for each token, and one of their probabilities."""
    labels = {name: predictions[name].labels.to_list() for name in model.layer_names}
    probabilities = {
        name: to_optional_list(predictions[name].token_probabilities, len(values))
        for name, values in labels.items()
    }
    return transpose_columns(labels), transpose_columns(probabilities)


def transpose_columns(columns: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """Convert a dict of equally long lists to a list of dicts."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _compute_token_positions(tokenization: Tokenization) -> tuple[list[int], list[int], list[int]]:
    """Return each token's start and end offsets within its text, and the index of that text."""
    offsets, text_offsets = tokenization.offsets, tokenization.text_offsets
    text_indices = text_offsets.searchsorted(offsets[:, 0], "right") - 1
    local_offsets = offsets.T - text_offsets.take(text_indices)
    starts, ends = local_offsets.tolist()
    return starts, ends, text_indices.tolist()


def to_optional_list(values: Array | None, count: int) -> list[Any]:
    """Convert `values` to a list. If `values` is None, return a list of `count` Nones."""
    return [None] * count if values is None else values.tolist()
