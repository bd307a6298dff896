"""The folds of a cross-validation: assigning sentences to them, and training and scoring each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tagger.arrays import Array
from tagger.corpus.corpus import NO_DOCUMENT, LabeledCorpus, RecordCorpus
from tagger.errors import TaggerError
from tagger.evaluation.character_spans import PredictedSpans, score_spans
from tagger.evaluation.fields import get_field_names
from tagger.evaluation.inputs import Evaluator, LayerOutput
from tagger.evaluation.layers import Evaluation, get_layer_scores
from tagger.evaluation.scores import Scores, evaluate_labels
from tagger.features.featurizer import Featurizer
from tagger.features.groups import ByOrder
from tagger.labels.encoder import LabelEncoder
from tagger.labels.scheme_selection import merge_unknown_labels
from tagger.messages import log_info, suppress_messages
from tagger.model.layer import Layer
from tagger.model.model import Model
from tagger.model.text_tagging import tag_records
from tagger.optimizers.examples import Examples
from tagger.tokenization.rule_fitting import fit_tokenizer_to_spans
from tagger.tokenization.span_alignment import extract_records
from tagger.training.extraction import FeatureList, LocalDataSource
from tagger.training.fitting import ProgressCallback
from tagger.training.job import TrainingJob, plan_subset_job
from tagger.training.job_tokenizer import choose_tokenizer
from tagger.training.layer_plan import LayeredJob, plan_layered_subset_job
from tagger.training.pipeline import train_model
from tagger.training.splitting import SentenceIndex
from tagger.training.word_lists import has_word_lists
lazy from tagger.training.layered import train_layered_model
lazy from tagger.training.noisy.correction import NoisyData, build_noisy_data
lazy from tagger.training.noisy.preparation import NoisyInput

# A template's name and resources -> its features in the whole corpus.
type ExtractionCache = dict[tuple[Any, ...], tuple[ByOrder[FeatureList], Examples]]


class SubsetDataSource(LocalDataSource):
    """Some sentences of `full_source`, whose features are extracted once for each template."""

    def __init__(self, full_source: LocalDataSource, mask: Array, cache: ExtractionCache) -> None:
        super().__init__(full_source.take(mask), full_source.schema)
        self._full_source = full_source
        self._sentence_indices = np.flatnonzero(mask)
        self._cache = cache

    def extract(
        self,
        featurizer: Featurizer,
        label_encoder: LabelEncoder,
        is_partially_labeled: bool = False,
    ) -> tuple[ByOrder[FeatureList], Examples]:
        """Return the features of the whole corpus, and the examples of the subset."""
        # Presets differ by algorithm, and word frequencies and value scales differ by fold.
        template = featurizer.template
        key = (template.name, *template.resources.values())
        if key not in self._cache:
            self._cache[key] = self._full_source.extract(
                featurizer, label_encoder, is_partially_labeled
            )
        features, all_examples = self._cache[key]
        examples = replace(
            all_examples.take(self._sentence_indices),
            gold=label_encoder.encode(self.sample, skip_conversion=is_partially_labeled),
            label_count=len(label_encoder.model_labels),
        )
        return features, examples


class Folds:
    """A corpus in folds. `training_masks` and `test_masks` have a [sentences] mask for each."""

    def __init__(
        self,
        source: LocalDataSource,
        jobs: Sequence[TrainingJob],  # primary jobs, if they are layered
        fold_count: int,
        on_progress: ProgressCallback,
        tokenizer_name: str | None,
        noisy_inputs: Sequence[NoisyInput] = (),
    ) -> None:
        """Split `source` for `jobs`, which are planned on all of it. No noisy data is held out."""
        corpus = source.sample
        sentence_index = source.sentence_index
        fold_ids = assign_folds(sentence_index, fold_count)
        is_scorable = _mark_scorable_sentences(corpus, jobs[0].options.unknown_label, fold_ids)
        fold_masks = [fold_ids == fold for fold in range(fold_count)]
        self.training_masks = [sentence_index.mask_disjoint_from(mask) for mask in fold_masks]
        self.test_masks = [mask & is_scorable for mask in fold_masks]
        self.source = _split_documents_by_fold(source, fold_ids, fold_count)
        # A grid may include `scheme=none`, whose predictions are scored as spans too.
        span_encoders = (job.label_encoder for job in jobs if job.label_encoder.scheme)
        self.label_encoder = next(span_encoders, jobs[0].label_encoder)
        self._on_progress = on_progress
        self._noisy_inputs = noisy_inputs
        self._noisy_cache: dict[tuple[str, str | None], NoisyData | None] = {}

        # Training reads the tokenizer only for word lists and noisy data; fitting it can be slow.
        self._tokenizer = None
        if noisy_inputs or has_word_lists(jobs[0].featurizer.template):
            self._tokenizer = choose_tokenizer(jobs[0], source, tokenizer_name)
        if isinstance(corpus, RecordCorpus):
            records, _ = extract_records(corpus)
            self._record_tokenizer = fit_tokenizer_to_spans(records, tokenizer_name)

    def train(self, job: TrainingJob | LayeredJob, subset: LocalDataSource) -> Model:
        """Train with the template and options of `job`, and the labels and counts of `subset`."""
        if isinstance(job, LayeredJob):
            with suppress_messages():
                primary = job.primary._replace(tokenizer=self._tokenizer or job.primary.tokenizer)
                layered_job = plan_layered_subset_job(job, subset)._replace(primary=primary)
                return train_layered_model(layered_job, subset, None, self._on_progress)
        noisy_data = self._get_noisy_data(job)
        with suppress_messages():
            fold_job = plan_subset_job(job, subset)
            fold_job = fold_job._replace(tokenizer=self._tokenizer or fold_job.tokenizer)
            if noisy_data:
                fold_job, subset = noisy_data.augment(fold_job, subset)
            return train_model(fold_job, subset, None, self._on_progress)

    def score(self, model: Model, fold: int, title: str) -> Evaluation:
        """Score `model` on the test sentences of `fold`, and log the result after `title`."""
        gold = self.source.take(self.test_masks[fold])
        scheme = self.label_encoder.scheme
        schema = self.source.schema
        scores: Evaluation
        if isinstance(gold, RecordCorpus):
            scores = self._score_records(model, gold)
        elif model.is_layered:
            scores = Evaluator().score_layers(gold, schema, _predict_layers(model, gold))
        else:
            predicted = model.layer.decode(gold).labels
            dialect = self.label_encoder.dialect
            scores = evaluate_labels(gold.labels, predicted, gold.lengths, scheme, dialect=dialect)
            scores = replace(
                scores, corpus=gold, field_names=get_field_names(schema, schema.labels)
            )
        prefix = f"{title}, " if title else ""
        metrics = [
            f"{name} {get_metric_title(layer)} {100 * layer.primary_metric:.2f}".strip()
            for name, layer in get_layer_scores(scores).items()
        ]
        log_info(f"{prefix}fold {fold + 1} of {len(self.test_masks)}: {', '.join(metrics)}")
        return scores

    def _get_noisy_data(self, job: TrainingJob) -> NoisyData | None:
        """Return the noisy data for `job`. It excludes all gold text, so the folds share it."""
        if not self._noisy_inputs:
            return None
        key = (job.featurizer.template.name, job.label_encoder.scheme)
        if key not in self._noisy_cache:
            job = job._replace(tokenizer=self._tokenizer or job.tokenizer)
            self._noisy_cache[key] = build_noisy_data(
                self._noisy_inputs, job, self.source.sample, None, self._on_progress
            )
        return self._noisy_cache[key]

    def _score_records(self, model: Model, gold: RecordCorpus) -> Scores:
        """Score from the raw text, since the gold tokens reveal the span boundaries."""
        records, tokens = extract_records(gold)
        tagged = tag_records(replace(model, tokenizer=self._record_tokenizer), records, False)
        (scores,) = score_spans(records, tokens, [PredictedSpans.from_prediction(*tagged)])
        return scores


def get_metric_title(scores: Evaluation) -> str:
    """Return the name of the primary metric of `scores`, for display."""
    return scores.primary_metric_name.replace("f1", "F1")


def _predict_layers(model: Model, corpus: LabeledCorpus) -> dict[str, LayerOutput]:
    outputs = {}
    for name, prediction in model.decode(corpus).items():
        layer = model.get_layer(name)
        label_encoder = layer.label_encoder if isinstance(layer, Layer) else None
        outputs[name] = LayerOutput(prediction.labels, label_encoder)
    return outputs


def assign_folds(sentence_index: SentenceIndex, fold_count: int) -> Array:
    """Return [sentences]: the fold. Documents are split only if there are fewer than folds."""
    sentence_count = int(sentence_index.mark_first_occurrences().sum())
    if not isinstance(fold_count, int | np.integer) or not 2 <= fold_count <= sentence_count:
        raise TaggerError(
            f"cannot make {fold_count!r} folds of {sentence_count:,} sentence(s), excluding"
            " duplicates; there must be at least 2 folds, and a sentence for each"
        )
    document_count = sentence_index.count_documents()
    if document_count < fold_count:
        log_info(
            f"there are fewer documents ({document_count}) than folds ({fold_count}), so documents"
            " are split: each fold is a run of consecutive sentences"
        )
        sentence_index = sentence_index.drop_documents()
    fold_ids = sentence_index.assign_folds(fold_count)
    for fold in range(fold_count):
        if not sentence_index.mask_disjoint_from(fold_ids == fold).any():
            raise TaggerError("one fold repeats all the sentences of the others; give more data")
    return fold_ids


def _split_documents_by_fold(
    source: LocalDataSource, fold_ids: Array, fold_count: int
) -> LocalDataSource:
    """Split documents at fold boundaries, so that document features do not read another fold."""
    documents = source.sample.documents
    if documents is None:
        return source
    documents = np.where(documents == NO_DOCUMENT, NO_DOCUMENT, documents * fold_count + fold_ids)
    return LocalDataSource(replace(source.sample, documents=documents), source.schema)


def _mark_scorable_sentences(
    corpus: LabeledCorpus, unknown_label: str | None, fold_ids: Array
) -> Array:
    """Return the mask of the sentences without an unknown label. Every fold must have one."""
    is_unknown = np.zeros(corpus.token_count, bool)
    for layer_labels in corpus.layers.values() or [corpus.labels]:
        labels = merge_unknown_labels(layer_labels, unknown_label)
        is_unknown |= np.array([label == unknown_label for label in labels.values])[labels.ids]
    has_unknown = np.logical_or.reduceat(is_unknown, corpus.sentence_offsets[:-1])
    scorable_counts = np.bincount(fold_ids, ~has_unknown)
    if not scorable_counts.all():
        raise TaggerError(
            f"fold {scorable_counts.argmin() + 1} has no fully labelled sentence to score;"
            " use fewer folds"
        )
    return ~has_unknown
