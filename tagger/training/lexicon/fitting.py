"""Adding a lexicon to a trained CRF layer, with as much weight as the training data supports.

Let r be the probability that the lexicon lists the correct label of a word that it has, and q the
probability that it lists the label of an arbitrary other word. That a label is not listed then
lowers its log odds by logit(r) - logit(q). Both are measured on the distinct training words, and r
for each label, so that a label that the lexicon systematically lacks is not penalized.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.unique import find_unique, to_smallest_dtype
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.labels.components import split_components
from tagger.labels.edit_scripts import fold_case
from tagger.labels.encoder import LabelEncoder
from tagger.messages import log_info, log_warning
from tagger.model.layer import Layer
from tagger.model.lemmas.hashing import combine_hashes, hash_texts
from tagger.model.lemmas.layer import join_tag_columns
from tagger.model.lemmas.readings import FormIndex
from tagger.model.lemmas.spelling import classify_casing
from tagger.model.lemmas.tags import TAG_SEPARATOR, parse_tags
from tagger.model.lexicon import OTHER_CASING, SAME_CASING, UNLISTED, ClassTable, TagLexicon
from tagger.model.model import Model
from tagger.training.augmentation import get_gold_source
from tagger.training.extraction import TrainingDataSource
from tagger.training.lexicon.guessing import Readings, fit_guesser
from tagger.training.lexicon.lexicon import Lexicon
from tagger.training.lexicon.matching import LayerLexicon
from tagger.weights.table import WeightTable

_PRIOR_RECALL = 0.9  # r, before any training word is compared
_PRIOR_COUNT = 5  # of the estimate of a coarser group of labels, in the estimate of a finer one
_MAX_RECALL = 0.98  # a lexicon that was built from the training data is less complete on new text
_MIN_RECALL_FOR_NEW_LABELS = 0.75
_MIN_RECALL_WITHOUT_WARNING = 0.5
_MIN_NEW_LABEL_LIMIT = 500  # at most this many labels are added, or as many as the layer has
_NEW_LABEL_PENALTY = 1.0  # for an unlisted word, since training never lowered the label's score
_TEMPERATURE_FACTOR = 1.5  # for a lexicon that lists the label of every training word
_TRANSITION_FACTOR = 1.5  # a short binary fraction, so that quantized weights stay exact
_MIN_FRACTION_TO_ADJUST = 0.5  # of the training words, whose gold label is listed
_FREQUENCY_WEIGHT = 0.4  # of the log of a listed label's training count, over _NEUTRAL_LABEL_COUNT
_NEUTRAL_LABEL_COUNT = 7
_WORDS_PER_BATCH = 2000


class _Comparison(NamedTuple):
    """How the lexicon treats each distinct pair of a training word and its label."""

    label_ids: Array
    matches: Array  # SAME_CASING, OTHER_CASING or UNLISTED
    is_listed: Array
    chance_rate: float  # q


def apply_lexicon(
    model: Model, source: TrainingDataSource, lexicon: Lexicon | None, initial_model: Model | None
) -> Model:
    """Give the single-layer `model` `lexicon`, or else the lexicon of `initial_model`."""
    layer = model.layer
    initial_layer = initial_model.layer if initial_model else None
    initial_prior = initial_layer.label_prior if initial_layer else None
    if lexicon and (readings := lexicon.tag_layers.get(source.schema.labels)):
        layer = attach_lexicon(layer, readings, get_gold_source(source).sample)
        if readings.is_complete and not initial_prior:  # else the initial layer was adjusted
            layer = _adjust_crf(layer)
    elif initial_layer and isinstance(initial_prior, TagLexicon):
        prior = initial_prior.map_labels(
            initial_layer.label_encoder.model_labels, layer.label_encoder.model_labels
        )
        record = {**layer.training, "lexicon": initial_layer.training.get("lexicon")}
        layer = replace(layer, label_prior=prior, training=record)
    return model.with_layer("", layer)


def attach_lexicon(layer: Layer, lexicon: LayerLexicon, corpus: LabeledCorpus) -> Layer:
    """Return `layer`, which was trained on `corpus`, with `lexicon` as its label prior."""
    trained_labels = layer.label_encoder.model_labels
    readings = join_tag_columns([lexicon.forms, *lexicon.fields.values()])
    token_labels = layer.label_encoder.encode(corpus)
    _, tokens = find_unique(combine_hashes(corpus.columns[0].ids, token_labels))
    tokens = tokens[token_labels[tokens] >= 0]
    words, gold = corpus.columns[0].take(tokens), token_labels[tokens]

    label_classes, class_ids = _assign_classes(trained_labels, lexicon, readings)
    class_count = int(label_classes.max()) + 2
    table = _build_class_table(lexicon.forms, class_ids)
    comparison = _compare_with_training(table, words, gold, label_classes, class_count)
    new_labels = _select_new_labels(layer.label_encoder, lexicon, readings, comparison)
    labels = [*trained_labels, *new_labels]
    label_classes, class_ids = _assign_classes(labels, lexicon, readings)
    class_count = int(label_classes.max()) + 2

    penalties = np.zeros((UNLISTED + 1, len(labels)))
    penalties[UNLISTED, len(trained_labels) :] = -_NEW_LABEL_PENALTY
    for match in (SAME_CASING, OTHER_CASING):
        recalls = np.minimum(_estimate_recalls(labels, comparison, match), _MAX_RECALL)
        penalties[match] = np.minimum(
            _to_log_odds(comparison.chance_rate) - _to_log_odds(recalls), 0
        )
    # The CRF overrates rare labels once they compete only with a word's other readings.
    label_counts = np.bincount(token_labels[token_labels >= 0], minlength=len(labels))
    listed_scores = _FREQUENCY_WEIGHT * np.log((label_counts + 1) / _NEUTRAL_LABEL_COUNT)
    listed_scores *= np.minimum(-penalties[SAME_CASING], 1)
    guesser = fit_guesser(
        Readings(lexicon.forms, class_ids),
        Readings(words, label_classes[gold]),
        _build_class_parts(labels, lexicon, label_classes, class_count),
    )

    # The training data completes the readings of the forms that the lexicon has.
    covered_indices = (comparison.matches != UNLISTED).nonzero()[0]
    forms = Column.concatenate([lexicon.forms, words.take(covered_indices)])
    table = _build_class_table(
        forms, np.concatenate([class_ids, label_classes[gold[covered_indices]]])
    )
    temperature = layer.temperature or 1.0  # converts log odds to the layer's scores
    prior = TagLexicon(
        forms=table,
        suffixes=guesser.suffixes,
        stems=guesser.stems,
        class_count=class_count,
        label_classes=label_classes,
        penalties=(temperature * penalties).astype(np.float32),
        listed_scores=(temperature * listed_scores).astype(np.float32),
        part_penalties=(temperature * guesser.part_penalties[:, label_classes]).astype(np.float32),
        suffix_weight=temperature * guesser.suffix_weight,
    )
    record = _report_comparison(table, comparison, len(new_labels))
    layer = replace(layer, label_prior=prior, training={**layer.training, "lexicon": record})
    return _add_labels(layer, new_labels) if new_labels else layer


def _adjust_crf(layer: Layer) -> Layer:
    """Adjust the CRF of `layer` to its lexicon, which repeats some of the CRF's evidence.

    Their sum is overconfident, and with composite labels, the transitions that express agreement
    between neighbors are too weak beside it.
    """
    record = layer.training["lexicon"]
    weights, calibration = layer.weights, layer.calibration
    coverage, agreement = record["coverage"], record["agreement"] or 0
    if weights.component_matrix is not None and coverage * agreement >= _MIN_FRACTION_TO_ADJUST:
        assert isinstance(weights.pairwise, WeightTable)
        scaled = weights.pairwise.weights * _TRANSITION_FACTOR
        weights = weights._replace(pairwise=WeightTable(weights.pairwise.pattern, scaled))
    if calibration:
        temperature = calibration.temperature * _TEMPERATURE_FACTOR ** (coverage * agreement**0.5)
        calibration = calibration._replace(temperature=round(temperature, 2))
    return replace(layer, weights=weights, calibration=calibration)


def _assign_classes(
    labels: list[str], lexicon: LayerLexicon, readings: Column
) -> tuple[Array, Array]:
    """Return the class of each label and of each reading. A last class has no label."""
    classes = Column.from_texts(
        TAG_SEPARATOR.join(lexicon.project_label(label)) for label in labels
    )
    id_by_class = {value: class_id for class_id, value in enumerate(classes.values)}
    class_ids = [id_by_class.get(value, len(id_by_class)) for value in readings.values]
    return classes.ids, np.array(class_ids).take(readings.ids)


def _build_class_parts(
    labels: list[str], lexicon: LayerLexicon, label_classes: Array, class_count: int
) -> Array:
    """Return the [classes, parts] indicator matrix."""
    part_sets = [
        parse_tags(TAG_SEPARATOR.join(lexicon.project_label(label))).parts for label in labels
    ]
    parts = sorted(set[str]().union(*part_sets))
    class_parts = np.zeros((class_count, len(parts)), bool)
    class_parts[label_classes] = [[part in part_set for part in parts] for part_set in part_sets]
    return class_parts


def _build_class_table(forms: Column, class_ids: Array) -> ClassTable:
    fingerprints = hash_texts(list(map(fold_case, forms.values))).take(forms.ids)
    casings = np.array(list(map(classify_casing, forms.values)), np.uint8).take(forms.ids)
    _, distinct = find_unique(combine_hashes(fingerprints, class_ids, casings))
    form_index, order = FormIndex.build(fingerprints[distinct])
    readings = distinct[order]
    return ClassTable(form_index, to_smallest_dtype(class_ids[readings]), casings[readings])


def _compare_with_training(
    table: ClassTable, words: Column, gold: Array, label_classes: Array, class_count: int
) -> _Comparison:
    texts = words.to_list()
    gold_classes = label_classes[gold]
    matches = np.empty(len(texts), np.intp)
    is_listed = np.empty(len(texts), bool)
    listing_counts = np.zeros(class_count)
    for start in range(0, len(texts), _WORDS_PER_BATCH):
        batch = slice(start, start + _WORDS_PER_BATCH)
        mask, matches[batch] = table.find_classes(texts[batch], class_count)
        is_listed[batch] = mask[np.arange(len(mask)), gold_classes[batch]]
        listing_counts += mask.sum(axis=0)
    # With one pseudo-observation of a word that has one class of `class_count`.
    listed_word_count = np.count_nonzero(matches != UNLISTED)
    chance_rate = (listing_counts[gold_classes].mean() + 1 / class_count) / (listed_word_count + 1)
    return _Comparison(gold, matches, is_listed, float(chance_rate))


def _estimate_recalls(labels: list[str], comparison: _Comparison, match: int) -> Array:
    """Return r for each label, smoothed toward that of its category and that of all labels."""
    is_selected = comparison.matches == match
    label_ids, is_listed = comparison.label_ids[is_selected], comparison.is_listed[is_selected]
    categories = Column.from_texts(parse_tags(label).category for label in labels).ids
    recalls = np.full(len(labels), _PRIOR_RECALL)
    for groups in (np.zeros(len(labels), np.intp), categories, np.arange(len(labels))):
        totals = np.bincount(groups[label_ids], minlength=len(labels)).take(groups)
        hits = np.bincount(groups[label_ids], is_listed, len(labels)).take(groups)
        recalls = (hits + _PRIOR_COUNT * recalls) / (totals + _PRIOR_COUNT)
    return recalls


def _select_new_labels(
    encoder: LabelEncoder, lexicon: LayerLexicon, readings: Column, comparison: _Comparison
) -> list[str]:
    """Return the lexicon's most frequent labels that `encoder` lacks but has all the parts of.

    The lexicon must be reliable for their categories, or they may follow another convention.
    """
    if encoder.component_matrix is None or not lexicon.is_complete:
        return []
    trained_labels, known_parts = set(encoder.model_labels), set(encoder.components)
    counts = Counter[str]()
    for value, count in readings.count_values().items():
        label = lexicon.joiner.join(value.split(TAG_SEPARATOR), trained_labels)
        if label not in trained_labels and split_components(label) <= known_parts:
            counts[label] += count
    candidates = [label for label, _ in counts.most_common()]
    recalls = _estimate_recalls([*encoder.model_labels, *candidates], comparison, SAME_CASING)
    is_reliable = recalls[len(trained_labels) :] >= _MIN_RECALL_FOR_NEW_LABELS
    selected = [candidates[index] for index in is_reliable.nonzero()[0].tolist()]
    return selected[: max(_MIN_NEW_LABEL_LIMIT, len(trained_labels))]


def _add_labels(layer: Layer, labels: list[str]) -> Layer:
    """Return `layer` with further `labels`, whose scores are the sums of those of their parts."""
    encoder = layer.label_encoder
    assert encoder.component_matrix is not None
    part_sets = list(map(split_components, labels))
    columns = [[part in parts for parts in part_sets] for part in encoder.components]
    matrix = np.hstack([encoder.component_matrix, np.array(columns)])
    encoder = LabelEncoder(
        [*encoder.model_labels, *labels], dialect=encoder.dialect
    ).with_components(encoder.components, matrix)
    weights = layer.weights._replace(component_matrix=encoder.component_matrix)
    return replace(layer, label_encoder=encoder, weights=weights)


def _report_comparison(
    table: ClassTable, comparison: _Comparison, new_label_count: int
) -> dict[str, float | None]:
    """Log how the lexicon agrees with the training data, and return it for the training record."""
    is_covered = comparison.matches != UNLISTED
    coverage = float(is_covered.mean())
    recall = float(comparison.is_listed[is_covered].mean()) if coverage else None
    message = f"the lexicon has {coverage:.0%} of the distinct training words"
    if recall is not None:
        message += f", and lists the gold label for {recall:.0%} of those"
    if new_label_count:
        message += f"; labels that only the lexicon has: {new_label_count:,}"
    if recall is None or recall < _MIN_RECALL_WITHOUT_WARNING:
        log_warning(f"{message}; check that it has the language and the tag set of the data")
    else:
        log_info(message)
    return {
        "forms": table.form_index.form_count,
        "coverage": round(coverage, 4),
        "agreement": None if recall is None else round(recall, 4),
        "new_labels": new_label_count,
    }


def _to_log_odds(probabilities: Array | float) -> Array:
    return np.asarray(np.log(probabilities) - np.log1p(-probabilities))
