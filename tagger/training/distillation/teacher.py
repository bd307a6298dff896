"""Configuring or validating the teacher, and converting its labels to those of the gold data."""

from collections import Counter

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.errors import TaggerError
from tagger.labels.encoder import LabelEncoder
from tagger.labels.schemes import split_span_label
from tagger.labels.spans import encode_spans
from tagger.messages import log_warning, suppress_messages
from tagger.model.model import Model
from tagger.tokenization.tokenizer import Tokenizer
from tagger.training.distillation.config import TrainingConfig
from tagger.training.extraction import LocalDataSource
from tagger.training.job import TrainingJob, plan_job
from tagger.training.noisy.label_mapping import format_names
lazy from tagger.encoder.encoder import Encoder

# The fraction of labeled tokens whose type only one side has. Rare types are missing from a small
# corpus by chance; above this fraction, the teacher was trained for another task.
_MAX_MISMATCH_FRACTION = 0.02
_SAMPLE_TOKENS = 3000  # of the gold data, to measure how often the teacher predicts other types
_SHARED_OPTIONS = ("scheme", "outside_label", "unknown_label", "threads")  # with the student
_RETRAINING_HINT = "train the teacher on data with the gold labels, or give --encoder"


def configure_teacher(
    encoder: Encoder, gold: LocalDataSource, student_job: TrainingJob, tokenizer: Tokenizer
) -> TrainingConfig:
    """Return a teacher with `encoder`, the preset for `gold`, and the student's columns and labels.

    It has no dev data, whose encoding would delay the first checkpoint.
    """
    options = {name: student_job.settings.get(name) for name in _SHARED_OPTIONS}
    with suppress_messages():
        template = plan_job(gold, None, options, encoder=encoder).featurizer.template
    template = template.restrict_to_columns(student_job.featurizer.template.column_count)
    return TrainingConfig(template, options, tokenizer)


def validate_teacher(teacher: Model, gold: LabeledCorpus, gold_encoder: LabelEncoder) -> None:
    """Raise TaggerError unless `teacher` reads the columns of `gold` and predicts its labels."""
    layer = teacher.layer
    if not layer.featurizer.reads_words:
        raise TaggerError("the teacher has no template: it was trained on feature dicts")
    if layer.template.column_count > len(gold.columns):
        raise TaggerError(
            f"the teacher reads {layer.template.column_count} input columns, but the gold data has"
            f" {len(gold.columns)}; train the teacher with the same --columns"
        )
    compares_spans = bool(layer.scheme and gold_encoder.scheme)
    gold_types = _get_label_types(gold_encoder, compares_spans)
    teacher_types = _get_label_types(layer.label_encoder, compares_spans)
    if missing_types := set(gold_types.values()) - set(teacher_types.values()):
        token_counts = _count_types(gold.labels, gold_types)
        _report_mismatch("the teacher lacks the gold label(s)", missing_types, token_counts)
    if extra_types := set(teacher_types.values()) - set(gold_types.values()):
        sample = gold.take(slice(int(gold.sentence_offsets.searchsorted(_SAMPLE_TOKENS))))
        token_counts = _count_types(layer.decode(sample).labels, teacher_types)
        _report_mismatch("the gold data lacks the teacher's label(s)", extra_types, token_counts)


def extract_config(
    teacher: Model, gold: LocalDataSource, threads: int | None
) -> TrainingConfig | None:
    """Return the configuration of `teacher`, if its training data was exactly `gold`.

    Pruning fits word vectors to the weights, so that they would carry over held-out labels.
    """
    layer = teacher.layer
    is_known = layer.mark_seen_tokens(gold.sample)
    has_same_data = (
        is_known is not None
        and is_known.all()
        and layer.training.get("sentences") == len(gold.sample.lengths)
        and layer.history.token_count == gold.sample.token_count
    )
    # A model stores neither the source of its lexicon nor its pruned word vectors.
    if not has_same_data or layer.label_prior or (layer.template.vectors and teacher.compact):
        return None
    options = {**layer.history.options, "threads": threads}
    return TrainingConfig(layer.template, options, teacher.tokenizer)


def convert_to_gold_labels(
    label_ids: Array, lengths: Array, teacher_encoder: LabelEncoder, gold_encoder: LabelEncoder
) -> Column:
    """Convert ids of the teacher's user labels to labels in the gold scheme and dialect."""
    labels = Column(label_ids.astype(np.int32), teacher_encoder.user_labels).take(slice(None))
    if not (teacher_encoder.scheme and gold_encoder.scheme):
        return labels
    spans = teacher_encoder.find_spans(labels, lengths)
    # Equal types can differ in their separator, as in `B-PER` and `B_PER`.
    gold_types = {name: name for name in _get_label_types(gold_encoder, True).values()}
    spans = spans._replace(types=[gold_types.get(name, name) for name in spans.types])
    return gold_encoder.dialect.from_standard(encode_spans(spans, lengths, gold_encoder.scheme))


def _get_label_types(label_encoder: LabelEncoder, as_spans: bool) -> dict[str, str]:
    """Map each user label to its span type, omitting the outside label, or else to itself."""
    if not as_spans:
        return {label: label for label in label_encoder.user_labels}
    types = {}
    for label in label_encoder.user_labels:
        marker, span_type = split_span_label(label_encoder.dialect.normalize_label(label))
        if marker:
            types[label] = span_type
    return types


def _count_types(labels: Column, type_by_label: dict[str, str]) -> Counter[str]:
    """Count the tokens of each type."""
    token_counts: Counter[str] = Counter()
    for label, count in labels.count_values().items():
        if label in type_by_label:
            token_counts[type_by_label[label]] += count
    return token_counts


def _report_mismatch(description: str, types: set[str], token_counts: Counter[str]) -> None:
    """Raise TaggerError if `types` are frequent in `token_counts`, and otherwise warn."""
    names = sorted(types, key=lambda name: (-token_counts[name], name))
    message = f"{description} {format_names(list(map(repr, names)))}"
    if sum(token_counts[name] for name in names) > _MAX_MISMATCH_FRACTION * token_counts.total():
        raise TaggerError(f"{message}; {_RETRAINING_HINT}")
    log_warning(f"{message}; they are rare, so the student learns the labels of both")
