"""What the noisy data says about each token of any text, as input columns for the correction.

Gold sentences have no noisy labels, so a model of the noisy data supplies the labels that the noisy
source would probably give them.
"""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.features.templates.template import Template
from tagger.labels.scheme_selection import make_label_encoder
from tagger.labels.schemes import OUTSIDE, split_span_label
from tagger.training.fitting import ProgressCallback
from tagger.training.job import TrainingJob
from tagger.training.noisy.auxiliary import (
    ALL_MARGINALS,
    FAST_OPTIONS,
    fit_auxiliary_layer,
    iter_sub_batches,
    plan_auxiliary_job,
)
from tagger.training.noisy.label_mapping import NOISY_SCHEME

# The evidence columns follow the inputs, in this order. A class is a span type, or else a label.
# 0: the word's most frequent class in the noisy data, with a bucket of its relative frequency
# 1: the most probable class under the model of the noisy data
# 2: the log-odds of that class or, for spans, of being inside any span
# 3: the noisy label
_EVIDENCE_COLUMN_COUNT = 4
_EVIDENCE_LINES = (
    "Unoisy-word:%x[0,{0}]",
    "Unoisy-class:%x[0,{1}]%v[0,{2}]",
    "Unoisy-label:%x[0,{3}]",
)
_MAX_LOG_ODDS = 6
_LOG_ODDS_STEPS = 10  # per unit
_FRACTION_BOUNDS = (0.2, 0.75)  # of a word's occurrences that have its most frequent class
_OUTSIDE_COUNT_BOUNDS = (3, 8)  # of the occurrences of a word that is never inside a span


class NoisyEvidence:
    """Holds a model and word statistics of a noisy corpus, and derives input columns from them."""

    def __init__(
        self, noisy: LabeledCorpus, job: TrainingJob, on_progress: ProgressCallback
    ) -> None:
        """Fit the template of `job` to `noisy`, a result of `prepare_noisy_corpus`."""
        self._has_spans = bool(job.label_encoder.scheme)
        self._threads = job.options.threads
        noisy_job = plan_auxiliary_job(
            noisy,
            job.featurizer.template,
            job._replace(initial_model=None),
            scheme="none",
            unknown_label=None,
            **FAST_OPTIONS,
        )
        if self._has_spans:  # the scheme is known, and a few noisy labels may not reveal it
            labels = {OUTSIDE, *noisy.labels.values}
            label_encoder = make_label_encoder(labels, NOISY_SCHEME, NOISY_SCHEME)
            noisy_job = noisy_job._replace(label_encoder=label_encoder)
        self._layer = fit_auxiliary_layer(noisy_job, noisy, "noisy labels", on_progress)
        classes = noisy.labels.rename_values(map(self._get_class, noisy.labels.values))
        self._summary_by_word = self._summarize_words(self._get_keys(noisy), classes)

    def add_columns(self, corpus: LabeledCorpus, has_noisy_labels: bool) -> LabeledCorpus:
        """Return `corpus` with the evidence columns after its inputs.

        The last column has the labels of `corpus` if `has_noisy_labels`, or else predicted ones.
        """
        batch_columns = []
        previous_batch = None
        for sentences in iter_sub_batches(corpus, self._layer):
            batch = corpus.take(sentences)
            batch_columns.append(self._predict_columns(batch, previous_batch))
            previous_batch = batch
        classes, log_odds, predicted = map(Column.concatenate, zip(*batch_columns, strict=True))
        keys = self._get_keys(corpus)
        unseen_summary = f"{OUTSIDE}/0" if self._has_spans else "unseen"
        summaries = keys.rename_values(
            self._summary_by_word.get(key, unseen_summary) for key in keys.values
        )
        labels = corpus.labels if has_noisy_labels else predicted
        columns = (*corpus.columns, summaries, classes, log_odds, labels)
        return replace(corpus.with_labels(corpus.labels), columns=columns)

    def _predict_columns(
        self, batch: LabeledCorpus, previous_batch: LabeledCorpus | None
    ) -> Sequence[Column]:
        """Return each token's most probable class, its log-odds, and the predicted label."""
        prediction = self._layer.decode(batch, ALL_MARGINALS, None, previous_batch, self._threads)
        labels = prediction.labels.values
        marginals = prediction.distributions  # [tokens, labels]
        assert marginals is not None
        if self._has_spans:
            marginals[:, labels.index(OUTSIDE)] = 0
            probabilities = marginals.sum(axis=1)
        else:
            probabilities = marginals.max(axis=1)
        classes = Column(marginals.argmax(axis=1), labels)
        classes = classes.rename_values(map(self._get_class, labels))
        return classes, _format_log_odds(probabilities), prediction.labels

    def _get_class(self, label: str) -> str:
        if self._has_spans and label != OUTSIDE:
            return f"-{split_span_label(label)[1]}"  # distinct from OUTSIDE for any type
        return label

    def _get_keys(self, corpus: LabeledCorpus) -> Column:
        """Return the words as the statistics index them. Case distinguishes names from words."""
        words = corpus.columns[0]
        return words if self._has_spans else words.rename_values(map(str.lower, words.values))

    def _summarize_words(self, words: Column, classes: Column) -> dict[str, str]:
        """Return the value of the first evidence column for each of `words`."""
        totals = words.count_ids().tolist()
        summaries = {
            word: f"{OUTSIDE}/{bisect(_OUTSIDE_COUNT_BOUNDS, total)}"
            for word, total in zip(words.values, totals, strict=True)
        }
        class_count = len(classes.values)
        pair_keys = words.ids.astype(np.intp) * class_count + classes.ids
        keys, counts = np.unique(pair_keys, return_counts=True)
        order = counts.argsort(kind="stable")  # a word's most frequent class is assigned last
        for key, count in zip(keys[order].tolist(), counts[order].tolist(), strict=True):
            word_id, class_id = divmod(key, class_count)
            class_name = classes.values[class_id]
            if not (self._has_spans and class_name == OUTSIDE):
                bucket = bisect(_FRACTION_BOUNDS, count / totals[word_id])
                summaries[words.values[word_id]] = f"{class_name}/{bucket}"
        return summaries


def add_evidence_lines(template: Template, input_count: int) -> Template:
    """Return `template` with lines for the evidence columns, which follow `input_count` inputs."""
    column_indices = range(input_count, input_count + _EVIDENCE_COLUMN_COUNT)
    return template.with_extra_lines("\n".join(_EVIDENCE_LINES).format(*column_indices))


def get_noisy_labels(corpus: LabeledCorpus) -> Column:
    """Return the actual or predicted noisy labels of a result of `NoisyEvidence.add_columns`."""
    return corpus.columns[-1]


def _format_log_odds(probabilities: Array) -> Column:
    """Return the clipped and rounded log-odds of `probabilities`, as strings for a `%v` macro."""
    min_probability = 1 / (1 + np.exp(_MAX_LOG_ODDS))
    clipped = probabilities.clip(min_probability, 1 - min_probability)
    steps = np.rint(_LOG_ODDS_STEPS * np.log(clipped / (1 - clipped))).astype(int)
    distinct_steps, ids = np.unique(steps, return_inverse=True)
    return Column(ids, [str(step / _LOG_ODDS_STEPS) for step in distinct_steps.tolist()])
