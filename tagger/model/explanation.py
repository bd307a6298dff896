"""Explanations of predictions: a path's score, decomposed into contributions.

The runner-up at a token is its label on the best path that differs there. The score of each of the
two paths is split into the token's contributions and the total of the rest of the sentence.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import StringArray
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.features.featurizer import ExpandedGroup
from tagger.features.groups import DenseGroup, gather_token_rows
from tagger.features.templates.filters import with_context
from tagger.lattice.lattice import Lattice
from tagger.lattice.viterbi import compute_prefix_scores, run_viterbi
from tagger.model.decoding import DecodeOptions
from tagger.model.model import Model
lazy from tagger.model.lemmas.explanation import explain_lemma
lazy from tagger.model.lemmas.layer import LemmaLayer, join_tag_columns

type Record = dict[str, Any]

_PATH_KEYS = ("chosen", "runner_up")


class _Candidate(NamedTuple):
    """The best path through one label of a token."""

    window: Array  # the labels of the previous token, the token and the next, where those exist
    score: float


class _LineScores(NamedTuple):
    """The scores that one template line adds at a token."""

    scores: Array  # [candidates, L]: of every label, given each candidate's previous label
    kind: str
    feature: str
    value: float
    is_known: bool


def create_explainers(
    model: Model, names: Sequence[str], corpus: Corpus, previous_context: Corpus | None = None
) -> dict[str, Callable[[int, int | None], Record]]:
    """Create an explainer of `corpus` for each of the layers `names` of `model`."""
    if not model.is_layered:
        return {"": Explainer(model, corpus, previous_context)}
    predictions = model.decode(corpus, previous_context=previous_context)
    labels = {name: prediction.labels for name, prediction in predictions.items()}
    explainers: dict[str, Callable[[int, int | None], Record]] = {}
    for name in names:
        layer_input = model.build_layer_input(name, corpus, labels)
        layer = model.get_layer(name)
        if isinstance(layer, LemmaLayer):
            explainers[name] = partial(_explain_lemmas, layer, layer_input)
            continue
        context = previous_context
        if context is not None:  # document filters read no predicted column, so any value does
            placeholder = Column(np.zeros(context.token_count, np.int32), ["_"])
            context = model.build_layer_input(name, context, dict.fromkeys(labels, placeholder))
        explainers[name] = Explainer(model.select_layer(name), layer_input, context)
    return explainers


def _explain_lemmas(
    layer: LemmaLayer, corpus: Corpus, sentence: int, position: int | None
) -> Record:
    """List the candidate lemmas of all tokens of a sentence, or of the one at `position`."""
    corpus = corpus.take(slice(sentence, sentence + 1))
    prediction = layer.decode(corpus, DecodeOptions(scores=True))
    assert prediction.scores is not None
    words = corpus.columns[0].to_list()
    tags = join_tag_columns(corpus.columns).to_list()
    tokens = []
    for index in range(len(words)) if position is None else [position]:
        candidates = explain_lemma(layer.lemmatizer, words[index], tags[index])
        token = {
            "token": index + 1,
            "word": words[index],
            "tags": [column.values[column.ids[index]] for column in corpus.columns[1:]],
            "candidates": [candidate._asdict() for candidate in candidates],
        }
        tokens.append(token)
    labels = prediction.labels.to_list()
    return {"words": words, "labels": labels, "score": prediction.scores.item(), "tokens": tokens}


class Explainer:
    """Explains the sentences of `corpus`. `previous_context` precedes it in the input stream."""

    def __init__(
        self, model: Model, corpus: Corpus, previous_context: Corpus | None = None
    ) -> None:
        self._layer = layer = model.layer
        self._corpus = corpus
        if layer.template.reads_documents:
            self._corpus = with_context(corpus, previous_context)
        self._context_sentence_count = len(self._corpus.lengths) - len(corpus.lengths)
        self._expanded = layer.featurizer.extract(self._corpus, slice(None))
        self._features = self._expanded.lookup(layer.featurizer.indexes)

    def __call__(self, sentence: int, position: int | None = None) -> Record:
        """Explain all tokens of a sentence, or the one at `position`. Both indices start at 0."""
        sentence += self._context_sentence_count
        start, stop = self._corpus.sentence_offsets[sentence : sentence + 2]
        paths = _BestPaths(self._layer.build_lattice(self._corpus, slice(sentence, sentence + 1)))
        words = self._corpus.columns[0].take(slice(start, stop)).to_list()
        tokens = [
            {"token": index + 1, "word": word, **self._explain_token(paths, start + index, index)}
            for index, word in enumerate(words)
            if position in (None, index)
        ]
        labels = self._decode_labels(paths.best_path)
        return {"words": words, "labels": labels, "score": paths.best_score, "tokens": tokens}

    def _decode_labels(self, path: Array) -> list[str]:
        return self._layer.label_encoder.decode(path, np.array([len(path)])).to_list()

    def _explain_token(self, paths: _BestPaths, token: int, position: int) -> Record:
        """Explain the token with index `token` in the corpus and `position` in its sentence."""
        model_labels = self._layer.label_encoder.model_labels
        candidates = paths.find_candidates(position)
        window_index = min(position, 1)
        previous_labels = np.array([candidate.window[0] for candidate in candidates])
        labels = np.array([candidate.window[window_index] for candidate in candidates])
        is_last = position == len(paths.best_path) - 1
        contributions = list(
            self._iter_contributions(token, previous_labels, labels, position == 0, is_last)
        )
        record: Record = dict.fromkeys(_PATH_KEYS)
        for key, candidate in zip(_PATH_KEYS, candidates, strict=False):
            window, score = candidate
            token_score = sum(contribution[key] for contribution in contributions)
            record[key] = {
                "label": self._decode_labels(window)[window_index],
                "inner_label": model_labels[window[window_index]],
                "previous": model_labels[window[0]] if position else None,
                "here": token_score,
                "elsewhere": score - token_score,
                "score": score,
            }
        return record | {"parts": contributions}

    def _iter_contributions(
        self, token: int, previous_labels: Array, labels: Array, is_first: bool, is_last: bool
    ) -> Iterator[Record]:
        """Yield each term of the token's score. Both label arrays are [candidates]."""
        weights = self._layer.weights
        no_previous_labels = np.zeros_like(labels)
        line_sets = [self._score_sparse_lines(token, no_previous_labels, is_pairwise=False)]
        if not is_first:
            line_sets.append(self._score_sparse_lines(token, previous_labels, is_pairwise=True))
        for dense in self._features.dense:
            line_sets.append(self._score_dense_lines(dense, token, len(labels)))

        candidate_indices = np.arange(len(labels))
        total_scores = np.zeros((len(labels), len(self._layer.label_encoder.model_labels)))
        for lines in filter(None, line_sets):
            total_scores += np.sum([line.scores for line in lines], axis=0, dtype=float)
            for line in lines:
                scores = line.scores[candidate_indices, labels]
                yield _build_contribution(
                    line.kind, scores, feature=line.feature, value=line.value, known=line.is_known
                )
        if weights.is_locally_normalized:
            yield _build_contribution("normaliser", -np.logaddexp.reduce(total_scores, axis=1))
        if self._layer.label_prior:
            words = self._corpus.columns[0]
            (prior_scores,) = self._layer.label_prior.compute_scores(
                [words.values[words.ids[token]]]
            )
            yield _build_contribution("lexicon", prior_scores[labels])
        if weights.boundary_scores is not None:
            start_scores, end_scores = weights.boundary_scores
            if is_first:
                yield _build_contribution("start", start_scores[labels])
            if is_last:
                yield _build_contribution("end", end_scores[labels])

    def _score_sparse_lines(
        self, token: int, previous_labels: Array, is_pairwise: bool
    ) -> list[_LineScores]:
        """Score the unary or the pairwise sparse features of `token`, in template order."""
        weights = self._layer.weights
        if is_pairwise:
            kind, table = "transition", weights.pairwise
            groups, expanded_groups = self._features.pairwise, self._expanded.pairwise
        else:
            kind, table = "feature", weights.unary
            groups, expanded_groups = self._features.unary, self._expanded.unary
        rows, values = gather_token_rows(groups, np.array([token]))
        if not len(rows):
            return []
        row_sums = table.sum_rows(rows.T, None if values is None else values.T)
        scores = self._to_label_scores(row_sums, previous_labels, is_pairwise)
        names = _build_feature_names(expanded_groups, token)
        line_values = [1.0] * len(rows) if values is None else values[:, 0].tolist()
        return [
            _LineScores(scores[line], kind, name, line_values[line], bool(rows[line, 0]))
            for line, name in enumerate(names)
        ]

    def _score_dense_lines(
        self, dense: DenseGroup, token: int, candidate_count: int
    ) -> list[_LineScores]:
        """Score the dense features of `token`, summing over the dimensions of each line."""
        values = dense.gather_values(np.array([token])).reshape(dense.rows.shape)
        row_sums = self._layer.weights.unary.sum_rows(dense.rows.T, values.T)
        no_previous_labels = np.zeros(candidate_count, np.intp)
        scores = self._to_label_scores(row_sums, no_previous_labels, is_pairwise=False)
        texts = [self._layer.template.lines[index].text for index in dense.lines]
        return [
            _LineScores(line_scores, "feature", text, 1.0, bool(line_values.any()))
            for line_scores, text, line_values in zip(scores, texts, values, strict=True)
        ]

    def _to_label_scores(self, row_sums: Array, previous_labels: Array, is_pairwise: bool) -> Array:
        """Convert [lines, width] sums to [lines, candidates, L]. Unary previous labels are 0."""
        component_matrix = self._layer.weights.component_matrix
        component_count = len(self._layer.label_encoder.components)
        scores = row_sums.reshape(len(row_sums), -1, component_count)
        if is_pairwise and component_matrix is not None:
            scores = component_matrix.T[previous_labels] @ scores
        else:
            scores = scores[:, previous_labels]
        return scores if component_matrix is None else scores @ component_matrix


class _BestPaths:
    """The best path of one sentence, and the best path through any label of any token."""

    def __init__(self, lattice: Lattice) -> None:
        self.best_path = run_viterbi(lattice)
        self.best_score = float(lattice.score_path(self.best_path)[0])
        self._lattice = lattice = lattice.astype(np.float64)
        contexts = None if lattice.contexts is None else np.roll(lattice.contexts[::-1], 1)
        transitions = lattice.transitions.transpose(0, 2, 1)
        reversed_lattice = Lattice(lattice.packing, lattice.scores[::-1], transitions, contexts)
        self._prefix_scores = compute_prefix_scores(lattice)
        self._suffix_scores = compute_prefix_scores(reversed_lattice)[::-1]

    def find_candidates(self, position: int) -> list[_Candidate]:
        """Return the best path and, if a valid path differs at `position`, the runner-up."""
        best_label = self.best_path[position]
        token_scores = self._lattice.scores[position]  # included in both the prefix and the suffix
        max_marginals = self._prefix_scores[position] + self._suffix_scores[position]
        max_marginals -= np.where(token_scores > -np.inf, token_scores, 0)
        max_marginals -= max_marginals[best_label]  # prefix scores are defined up to a constant
        max_marginals[best_label] = -np.inf
        best_window = self.best_path[max(0, position - 1) : position + 2]
        best = _Candidate(best_window, self.best_score)

        label = int(max_marginals.argmax())
        score_difference = float(max_marginals[label])
        if not score_difference > -np.inf:
            return [best]
        window = [label]
        if position > 0:
            incoming = self._get_transitions_into(position)[:, label]
            window.insert(0, (self._prefix_scores[position - 1] + incoming).argmax())
        if position + 1 < len(self.best_path):
            outgoing = self._get_transitions_into(position + 1)[label]
            window.append((outgoing + self._suffix_scores[position + 1]).argmax())
        return [best, _Candidate(np.array(window), self.best_score + min(0.0, score_difference))]

    def _get_transitions_into(self, position: int) -> Array:
        context = self._lattice.get_context(np.array(position))
        return self._lattice.transitions[context]


def select_top_contributions(contributions: list[Record], count: int) -> list[Record]:
    """Keep the `count` features that most separate the two labels, and sum the other features.

    Contributions that are not features follow unchanged.
    """
    features = [record for record in contributions if "feature" in record]
    features.sort(key=lambda record: -abs(record["chosen"] - (record["runner_up"] or 0)))
    selected, remainder = features[:count], features[count:]
    if remainder:
        keys = [key for key in _PATH_KEYS if remainder[0][key] is not None]
        sums = np.array([sum(record[key] for record in remainder) for key in keys])
        unknown_count = sum(not record["known"] for record in remainder)
        selected.append(
            _build_contribution("others", sums, count=len(remainder), unknown=unknown_count)
        )
    return selected + [record for record in contributions if "feature" not in record]


def _build_contribution(kind: str, scores: Array, **details: Any) -> Record:
    """Build the record of a term with [candidates] `scores`. A missing runner-up scores None."""
    score_by_path = dict(zip(_PATH_KEYS, [*scores.tolist(), None], strict=False))
    return {"kind": kind, **details, **score_by_path}


def _build_feature_names(groups: list[ExpandedGroup], token: int) -> list[str]:
    """Return the feature strings of `token`, in template order."""
    strings = []
    for group in groups:
        pattern_count = group.features.shape[1]
        pattern = group.ids[token]
        substring_ids = [
            ids[:, pattern if ids.shape[1] == pattern_count else 0]  # constants are broadcast
            for ids in group.features.substring_ids
        ]
        strings.append(group.features._replace(substring_ids=substring_ids).to_strings())
    order = np.argsort([line for group in groups for line in group.lines])
    return StringArray.concatenate(strings).take(order).to_list()
