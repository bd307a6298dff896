"""An estimator with the interface of sklearn-crfsuite. It follows scikit-learn's conventions."""

import sys
import time
from collections.abc import Iterable, Sequence
from inspect import signature
from itertools import chain
from operator import eq
from types import SimpleNamespace
from typing import Any

import numpy as np
lazy from sklearn.utils import InputTags, Tags, TargetTags

from tagger.arrays import Array
from tagger.arrays.lists import split_by_lengths
from tagger.compat.estimator_parameters import (
    FIXED_PARAMETERS,
    IGNORED_PARAMETERS,
    translate_parameters,
)
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus, LabeledCorpus
from tagger.errors import TaggerError
from tagger.features.dicts import (
    TRANSITION_FEATURE,
    DictFeaturizer,
    compute_sequence_lengths,
    require_types,
)
from tagger.features.groups import ByOrder
from tagger.io.files import PathLike
from tagger.labels.scheme_selection import make_label_encoder
from tagger.learners import LEARNERS
from tagger.model.decoding import DecodeOptions, Prediction
from tagger.model.layer import Layer
from tagger.model.model import Model
from tagger.model.storage import load_model, save_model, to_model_bytes
from tagger.optimizers.problem import UNREACHABLE_COUNT, DensityPolicy, Learner
from tagger.training.extraction import LocalDataSource
from tagger.training.fitting import Progress
from tagger.training.job import TrainingJob
from tagger.training.pipeline import train_model

type Sentence = Sequence[Any]  # for each token, a dict or a list of features
type Labels = Iterable[Sequence[str]]


class NotFittedError(TaggerError, AttributeError):
    """Raised before `fit`. It is an AttributeError, so that `hasattr(crf, "classes_")` works."""


class CRF:
    """A sequence tagger on the caller's features. docs/python.md lists the parameters."""

    __module__ = "tagger"  # so that pickles refer only to the public name

    def __init__(
        self,
        algorithm: str | None = None,
        min_freq: float | None = None,
        all_possible_states: bool | None = None,
        all_possible_transitions: bool | None = None,
        c1: float | None = None,
        c2: float | None = None,
        max_iterations: int | None = None,
        *,
        period: int | None = None,
        delta: float | None = None,
        c: float | None = None,
        verbose: bool = False,
        seed: int | None = None,
        threads: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.algorithm = algorithm
        self.min_freq = min_freq
        self.all_possible_states = all_possible_states
        self.all_possible_transitions = all_possible_transitions
        self.c1 = c1
        self.c2 = c2
        self.max_iterations = max_iterations
        self.period = period
        self.delta = delta
        self.c = c
        self.verbose = verbose
        self.seed = seed
        self.threads = threads
        self.set_params(**kwargs)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return every parameter by name. `deep` has no effect."""
        return {name: getattr(self, name, None) for name in _PARAMETER_DEFAULTS}

    def set_params(self, **parameters: Any) -> CRF:
        """Set parameters by name, and return the estimator. `fit` validates their values."""
        unknown_names = parameters.keys() - _PARAMETER_DEFAULTS
        if unknown_names:
            raise TaggerError(
                f"tagger.CRF has no parameter {min(unknown_names)!r}; leave it out. "
                f"It has {', '.join(_PARAMETER_DEFAULTS)}"
            )
        vars(self).update(parameters)
        return self

    def __repr__(self) -> str:
        arguments = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if value is not _PARAMETER_DEFAULTS[name]
        ]
        return f"CRF({', '.join(arguments)})"

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "model_" in state:
            state["model_"] = to_model_bytes(self.model_)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "model_" in state:
            self.model_ = load_model(state["model_"])

    def save(self, path: PathLike) -> None:
        """Write the fitted model to a model file, which `CRF.load` opens."""
        save_model(self._model, path)

    @classmethod
    def load(cls, path: PathLike) -> CRF:
        """Return a fitted estimator with the model at `path`, and default parameters."""
        estimator = cls()
        estimator.model_ = load_model(path)
        if estimator.model_.is_layered:
            names = ", ".join(estimator.model_.layer_names)
            raise TaggerError(f"{path}: has the layers {names}; open it with tagger.load")
        if estimator._layer.featurizer.reads_words:
            raise TaggerError(f"{path}: has a template and reads words; open it with tagger.load")
        return estimator

    def __sklearn_tags__(self) -> Any:
        """Declare no estimator type: for a classifier, scikit-learn would stratify by sequence."""
        return Tags(None, TargetTags(required=True), input_tags=InputTags(two_d_array=False))

    def fit(
        self,
        X: Iterable[Sentence],
        y: Labels,
        X_dev: Iterable[Sentence] | None = None,
        y_dev: Labels | None = None,
    ) -> CRF:
        """Train on `X` and `y`. With dev data, stop early and keep the best weights."""
        options = translate_parameters(self.get_params())
        if (X_dev is None) != (y_dev is None):
            raise TaggerError("give both X_dev and y_dev, or neither")
        corpus = _build_labeled_corpus(X, y)
        dev = None if X_dev is None or y_dev is None else _build_labeled_corpus(X_dev, y_dev)
        job = TrainingJob(
            DictFeaturizer(),
            make_label_encoder(corpus.labels.values),
            self._build_learner(options["algorithm"]),
            options,
            memory_hint="Raise min_freq",
        )
        # It has python-crfsuite's names, and only built-in types, which any release can unpickle.
        log = SimpleNamespace(iterations=[], last_iteration=None, training_seconds=0.0)
        start_time = time.perf_counter()

        def record_progress(progress: Progress) -> None:
            seconds = time.perf_counter() - start_time - log.training_seconds
            loss = progress.errors if progress.objective is None else progress.objective
            log.last_iteration = {"num": progress.iteration, "loss": loss, "time": seconds}
            if progress.dev is not None:
                log.last_iteration["item_accuracy_float"] = progress.dev
            log.iterations.append(log.last_iteration)
            log.training_seconds += seconds
            if self.verbose:
                sys.stderr.write(f"iteration {progress.iteration}: {progress.format_metrics()}\n")

        self.model_ = train_model(job, LocalDataSource(corpus), dev, record_progress)
        self.training_log_ = log
        return self

    def predict(self, X: Iterable[Sentence]) -> Array:
        """Return an object array with a list of labels for each sentence."""
        lengths, prediction = self._decode(X, DecodeOptions())
        return _split_by_sentence(prediction.labels.to_list() if prediction else [], lengths)

    def predict_single(self, xseq: Sentence) -> list[str]:
        """Return the labels of one sentence."""
        return self.predict([xseq])[0]

    def predict_marginals(self, X: Iterable[Sentence]) -> Array:
        """Return an object array with, for each sentence, a label-to-probability dict per token."""
        if self._layer.calibration is None:
            raise TaggerError("this model has no probabilities; fit it with algorithm='lbfgs'")
        lengths, prediction = self._decode(X, DecodeOptions(marginals=True, all_labels=True))
        return _split_by_sentence(prediction.to_distribution_dicts() if prediction else [], lengths)

    def predict_marginals_single(self, xseq: Sentence) -> list[dict[str, float]]:
        """Return a label-to-probability dict for each token of one sentence."""
        return self.predict_marginals([xseq])[0]

    def score(self, X: Iterable[Sentence], y: Labels) -> float:
        """Return the token accuracy on `X` and `y`."""
        predicted = self.predict(X)
        gold = _build_label_column(y, compute_sequence_lengths(list(predicted), "X")).to_list()
        return sum(map(eq, gold, chain.from_iterable(predicted))) / len(gold)

    @property
    def classes_(self) -> list[str]:
        """The labels of the fitted model."""
        return list(self._layer.label_encoder.model_labels)

    @property
    def state_features_(self) -> dict[tuple[str, str], float]:
        """The nonzero weights by (feature, label)."""
        layer = self._layer
        names, _ = layer.featurizer.indexes.unary.list_features()
        rows, columns, values = layer.weights.unary.list_entries()
        features = Column(rows - 1, names.to_list()).to_list()
        labels = Column(columns, self.classes_).to_list()
        return dict(zip(zip(features, labels, strict=True), values.tolist(), strict=True))

    @property
    def transition_features_(self) -> dict[tuple[str, str], float]:
        """The nonzero weights by (label, next label)."""
        layer = self._layer
        labels = self.classes_
        rows = layer.featurizer.indexes.pairwise.lookup_rows(TRANSITION_FEATURE)
        weights = layer.weights.pairwise.sum_rows(rows).reshape(len(labels), -1)
        return {(labels[i], labels[j]): float(weights[i, j]) for i, j in np.argwhere(weights)}

    @property
    def attributes_(self) -> list[str]:
        """The features that have a nonzero weight."""
        return list(dict.fromkeys(name for name, _ in self.state_features_))

    @property
    def num_attributes_(self) -> int:
        """The number of features that have a nonzero weight."""
        return len(self.attributes_)

    @property
    def size_(self) -> int:
        """The size of the model file in bytes."""
        return len(to_model_bytes(self._model))

    @property
    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotFittedError("this CRF is not fitted yet; call fit first")
        return self.model_

    @property
    def _layer(self) -> Layer:
        return self._model.layer

    def _build_learner(self, name: str) -> Learner:
        """Return the learner `name`, with the density that `all_possible_transitions` selects."""
        learner = LEARNERS[name]
        has_all_transitions = self.all_possible_transitions in (None, True)
        pairwise_density = DensityPolicy(1 if has_all_transitions else UNREACHABLE_COUNT)
        return learner._replace(density=ByOrder(learner.density.unary, pairwise_density))

    def _decode(
        self, X: Iterable[Sentence], options: DecodeOptions
    ) -> tuple[Array, Prediction | None]:
        """Return the sentence lengths of `X`, and its prediction or None if it has no tokens."""
        layer = self._layer
        sentences = _list_sentences(X)
        lengths = compute_sequence_lengths(sentences, "X")
        if not lengths.any():
            return lengths, None
        return lengths, layer.decode(layer.featurizer.build_corpus(sentences), options)


_PARAMETER_DEFAULTS = {
    name: parameter.default
    for name, parameter in signature(CRF).parameters.items()
    if parameter.kind is not parameter.VAR_KEYWORD
} | dict.fromkeys([*IGNORED_PARAMETERS, *FIXED_PARAMETERS])


def _list_sentences(X: Iterable[Any]) -> list[Any]:
    """List `X`, converting python-crfsuite's ItemSequence, which is not iterable, to dicts."""
    return [
        sentence.items() if type(sentence).__name__ == "ItemSequence" else sentence
        for sentence in X
    ]


def _split_by_sentence(token_values: list[Any], lengths: Array) -> Array:
    """Return an array of lists. It is 1-D even for equal lengths, so that folds concatenate."""
    return np.fromiter(split_by_lengths(token_values, lengths), object)


def _build_label_column(y: Labels, lengths: Array) -> Column:
    """Validate `y` against the sentence `lengths`, and return its labels as one column."""
    sequences = list(y)
    label_counts = compute_sequence_lengths(sequences, "y")
    if len(label_counts) != len(lengths):
        raise TaggerError(f"{len(lengths)} sentences, but labels for {len(label_counts)}")
    mismatches = np.flatnonzero(label_counts != lengths)
    if len(mismatches):
        index = mismatches[0]
        raise TaggerError(
            f"sentence {index + 1}: {lengths[index]} tokens, but {label_counts[index]} labels"
        )
    if not lengths.any():
        raise TaggerError("there are no tokens; give some labelled sentences")
    labels = list(chain.from_iterable(sequences))
    require_types(labels, (str,), "a label must be a str", Corpus((), lengths).format_location)
    column = Column.from_texts(labels)
    return Column(column.ids, list(map(str, column.values)))  # plain str, in place of numpy.str_


def _build_labeled_corpus(X: Iterable[Sentence], y: Labels) -> LabeledCorpus:
    sentences = _list_sentences(X)
    labels = _build_label_column(y, compute_sequence_lengths(sentences, "X"))
    return DictFeaturizer().build_corpus(sentences).with_labels(labels)
