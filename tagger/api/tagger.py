"""`Tagger`, the public wrapper of a model, which takes and returns Python lists."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tagger.api.annotation import Annotation, annotate
from tagger.api.encoder import configure_encoder
from tagger.api.loading import load_any_model
from tagger.api.predictions import (
    Candidate,
    Constraints,
    Span,
    build_model_input,
    has_derived_layers,
    predict_labels,
    predict_marginals,
    predict_nbest,
    predict_spans,
    require_layer_name,
    resolve_layer_name,
)
from tagger.corpus.corpus import Corpus
from tagger.corpus.from_lists import Token
from tagger.errors import TaggerError
from tagger.formats.schema.input_schema import ReadOptions
from tagger.io.files import PathLike
from tagger.limits import DEFAULT_PRUNE_THRESHOLD
from tagger.messages import suppress_messages
from tagger.model.layer import Layer
from tagger.model.layer_protocol import ModelLayer
from tagger.model.model import Model
from tagger.model.storage import load_model, save_model, to_model_bytes
lazy from tagger.api.active_learning import Pick, select_uncertain_items
lazy from tagger.api.dataset import Dataset, LabeledData, Labels, to_dataset
lazy from tagger.api.evaluation import evaluate_layers, select_gold_layer
lazy from tagger.evaluation.inputs import Evaluator
lazy from tagger.evaluation.layers import Evaluation
lazy from tagger.model.pruning import prune_model

__all__ = ["Candidate", "Span", "Tagger", "load"]

type Sentence = Sequence[Token]
type Sentences = Dataset | Iterable[Sentence]


def _to_immutable(value: Any) -> Any:
    """Return a deeply immutable copy of JSON-like data."""
    if isinstance(value, dict):
        return frozendict({key: _to_immutable(item) for key, item in value.items()})
    return tuple(map(_to_immutable, value)) if isinstance(value, list) else value


@dataclass(frozen=True, eq=False, repr=False)
class Tagger:
    """Tags sentences and texts with a trained model. It is immutable, thread-safe and picklable.

    A token is a word, or a tuple of its columns. If the model has several layers, a result that
    differs by layer is a dict by layer name, unless the keyword `layer` selects one.
    """

    __module__ = "tagger"  # pickles refer to the public name, which is stable

    model: Model  # internal: not a part of the public interface

    def __getstate__(self) -> bytes:
        return to_model_bytes(self.model)

    def __setstate__(self, data: bytes) -> None:
        object.__setattr__(self, "model", load_model(data))

    def __repr__(self) -> str:
        if self.model.is_layered:
            return f"<Tagger: layers {', '.join(self.layers)}>"
        algorithm = self.model.layer.training.get("algorithm", "crf")
        return f"<Tagger: {algorithm}, {len(self.labels)} labels>"

    @property
    def layers(self) -> list[str]:
        """The names of the layers; empty for a model of one column of tags or spans."""
        return list(self.model.layer_names) if self.model.is_layered else []

    @property
    def labels(self) -> Any:
        """The labels that the model predicts; an empty list for lemmas."""
        if has_derived_layers(self.model):
            return sorted({label for layer in self.model.layers for label in layer.labels})
        return self._collect_by_layer(lambda layer: layer.labels)

    @property
    def scheme(self) -> Any:
        """The span scheme of the labels, or None if they do not mark spans."""
        if has_derived_layers(self.model):
            return self.model.layers[0].scheme
        return self._collect_by_layer(lambda layer: layer.scheme)

    @property
    def template(self) -> Any:
        """The feature template; None for lemmas."""
        return self._collect_by_layer(
            lambda layer: layer.template if isinstance(layer, Layer) else None
        )

    @property
    def training(self) -> Mapping[str, Any]:
        """A read-only record of the training run: its options, data sizes and results."""
        return _to_immutable(self._collect_by_layer(lambda layer: dict(layer.training)))

    @property
    def has_probabilities(self) -> bool:
        """Whether the scores of every layer can be converted to probabilities."""
        return self.model.has_probabilities

    @property
    def temperature(self) -> Any:
        """The divisor that calibrates the scores, or None if there is none."""
        return self._collect_by_layer(
            lambda layer: layer.temperature if isinstance(layer, Layer) else None
        )

    def _collect_by_layer(self, get_value: Callable[[ModelLayer], Any]) -> Any:
        """Return the value of the only layer, or else a dict of each layer's."""
        model = self.model
        if len(model.layers) == 1:
            return get_value(model.layers[0])
        return {name: get_value(model.get_layer(name)) for name in model.layer_names}

    def with_tokenizer(self, name: str | None) -> Tagger:
        """Return a copy that splits raw text with the tokenizer `name`."""
        return Tagger(self.model.with_tokenizer(name))

    def save(self, path: PathLike) -> None:
        """Write the model to `path` atomically, in the native format even if it came from CRF++.

        An existing file is replaced only if it is a model.
        """
        save_model(self.model, path)

    def pruned(self, threshold: float = DEFAULT_PRUNE_THRESHOLD) -> Tagger:
        """Return a smaller copy without the weakest features. A higher `threshold` removes more."""
        return Tagger(prune_model(self.model, threshold))

    def tag(
        self, sentence: Sentence, allowed: Constraints | None = None, *, layer: str | None = None
    ) -> Any:
        """Return the predicted label of each token of `sentence`.

        `allowed` has one constraint per token: a label, several as "A|B", or None for any label.
        For several layers it is a dict of such lists. Nested spans give their outermost labels.
        """
        return self.tag_many([sentence], None if allowed is None else [allowed], layer=layer)[0]

    def tag_many(
        self,
        sentences: Sentences,
        allowed: Iterable[Constraints] | None = None,
        *,
        layer: str | None = None,
    ) -> list[Any]:
        """Return the result of `tag` for each of `sentences`, decoded as one batch."""
        name = resolve_layer_name(self.model, layer)
        is_by_layer = name is None and not has_derived_layers(self.model)
        predict = partial(predict_labels, self.model, name, allowed)
        return self._predict_batch(sentences, predict, is_by_layer)

    def marginals(self, sentence: Sentence, *, layer: str | None = None) -> Any:
        """Return a dict from label to probability for each token of `sentence`."""
        return self.marginals_many([sentence], layer=layer)[0]

    def marginals_many(self, sentences: Sentences, *, layer: str | None = None) -> list[Any]:
        """Return the result of `marginals` for each of `sentences`, decoded as one batch."""
        name = resolve_layer_name(self.model, layer)
        predict = partial(predict_marginals, self.model, name)
        return self._predict_batch(sentences, predict, is_by_layer=name is None)

    def spans(self, sentence: Sentence, *, layer: str | None = None) -> list[Span]:
        """Return the predicted spans of `sentence`, of `layer` or of all layers with a scheme."""
        return self.spans_many([sentence], layer=layer)[0]

    def spans_many(self, sentences: Sentences, *, layer: str | None = None) -> list[list[Span]]:
        """Return the result of `spans` for each of `sentences`, decoded as one batch."""
        model = self.model
        candidates = model.layer_names if layer is None else [layer]
        names = [name for name in candidates if model.get_layer(name).scheme]
        if not names:
            owner = "this model" if layer is None else f"the layer {layer}"
            raise TaggerError(f"{owner}'s labels do not mark spans; use tag")
        return self._predict_batch(sentences, partial(predict_spans, model, names))

    def nbest(self, sentence: Sentence, count: int, *, layer: str | None = None) -> list[Candidate]:
        """Return up to `count` label sequences of one layer for `sentence`, by descending score."""
        return self.nbest_many([sentence], count, layer=layer)[0]

    def nbest_many(
        self, sentences: Sentences, count: int, *, layer: str | None = None
    ) -> list[list[Candidate]]:
        """Return the result of `nbest` for each of `sentences`, decoded as one batch."""
        if count < 1:
            raise TaggerError(f"cannot list {count} paths; `count` must be at least 1")
        name = require_layer_name(self.model, layer, "an n-best list")
        return self._predict_batch(sentences, partial(predict_nbest, self.model, name, count))

    def annotate(self, text: str, probabilities: bool = True) -> Annotation:
        """Tokenize `text` with the model's tokenizer, and tag it. Offsets count characters."""
        return annotate(self.model, [text], probabilities)[0]

    def annotate_many(self, texts: Iterable[str], probabilities: bool = True) -> list[Annotation]:
        """Return the result of `annotate` for each of `texts`, decoded as one batch."""
        if isinstance(texts, str):
            raise TaggerError("annotate_many takes a list of texts; for one, use annotate")
        return annotate(self.model, list(texts), probabilities)

    def least_sure(
        self, data: Any, count: int, *, skip: Any = None, reading: ReadOptions | None = None
    ) -> list[Pick]:
        """Select up to `count` items to label, by descending uncertainty, without near-duplicates.

        `data` is paths, a Dataset, or an iterable of sentences, texts or records with a "text" key.
        `skip` takes the same types, and has the items that are already labelled.
        """
        with suppress_messages():
            return select_uncertain_items(self.model, data, count, skip, reading or ReadOptions())

    def evaluate(
        self,
        data: LabeledData,
        labels: Labels | None = None,
        strict: bool = False,
        *,
        layer: str | None = None,
    ) -> Evaluation:
        """Tag `data`, and score the predictions against its gold labels or `labels`.

        If `strict` is true, ill-formed spans do not count as spans. `layer` selects the layer to
        score, and is the layer of gold labels that have no layer name.
        """
        with suppress_messages():
            gold = to_dataset(data, labels, schema=self.model.get_schema_with_hints()).corpus
            if layer is not None:
                gold = select_gold_layer(self.model, gold, layer)
            return evaluate_layers(self.model, gold, Evaluator(strict=strict))

    def _predict_batch(
        self,
        sentences: Sentences,
        predict: Callable[[Corpus], list[Any]],
        is_by_layer: bool = False,
    ) -> list[Any]:
        """Call `predict` on the nonempty `sentences`, and insert a result for each empty one."""
        if hasattr(sentences, "corpus"):  # a Dataset; isinstance would import its module
            return predict(sentences.corpus) if len(sentences.corpus.lengths) else []
        batch = list(sentences)
        # An item without a length is invalid, and `build_corpus` reports it.
        is_empty = [hasattr(sentence, "__len__") and not len(sentence) for sentence in batch]
        results = [] if all(is_empty) else predict(build_model_input(self.model, batch))
        if not any(is_empty):
            return results

        def create_empty_result() -> Any:
            return {name: [] for name in self.layers} if is_by_layer else []

        remaining_results = iter(results)
        return [create_empty_result() if empty else next(remaining_results) for empty in is_empty]


def load(
    path: PathLike, *, encoder: PathLike | None = None, encoder_cache: PathLike | None = None
) -> Tagger:
    """Load a model in the native format, or in CRF++'s binary or text format.

    For a model with an encoder, `encoder` is a directory with a copy of the encoder's files, and
    `encoder_cache` a directory that keeps the states of the tagged sentences.
    """
    return Tagger(configure_encoder(load_any_model(path), encoder, encoder_cache))
