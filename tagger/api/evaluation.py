"""Scoring of a model on gold data, shared by `Tagger.evaluate` and `tagger eval -m`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus, RecordCorpus
from tagger.corpus.layers import LayerRole
from tagger.corpus.text_record import TextRecord
from tagger.errors import TaggerError
from tagger.evaluation.alignment import TextAnalysis, score_alignment
from tagger.evaluation.character_spans import PredictedSpans, match_predicted_records, score_spans
from tagger.evaluation.fields import get_field_names, split_fields
from tagger.evaluation.inputs import Evaluator, LayerOutput, list_layers, remove_boundary_tokens
from tagger.evaluation.layers import NESTED_SPANS_NAME, Evaluation, LayerScores
from tagger.evaluation.match_counts import MatchCounts
from tagger.evaluation.scores import Scores
from tagger.evaluation.span_matching import merge_spans
from tagger.formats.records.tagged_records import TaggedRecords, tokenize_by_spans
from tagger.formats.schema.input_schema import InputSchema
from tagger.labels.spans import Spans
from tagger.model.decoding import DecodeOptions, Prediction
from tagger.model.layer import Layer
from tagger.model.layer_protocol import ModelLayer
from tagger.model.model import Model
from tagger.model.text_tagging import list_nested_layers, tag_record_layers, tag_records
from tagger.tokenization.span_alignment import collect_gold_spans, extract_records, is_segmented
from tagger.tokenization.surface_forms import restore_text


def evaluate_model(
    model: Model, gold: LabeledCorpus, evaluator: Evaluator, probabilities: bool = True
) -> Scores:
    """Return the result of `evaluate_layers` for a model of one layer, or one set of spans."""
    evaluation = evaluate_layers(model, gold, evaluator, probabilities)
    if isinstance(evaluation, LayerScores):
        raise TaggerError(f"this operation scores one layer, but there are {', '.join(evaluation)}")
    return evaluation


def evaluate_layers(
    model: Model, gold: LabeledCorpus, evaluator: Evaluator, probabilities: bool = True
) -> Evaluation:
    """Score `model` on `gold`. `probabilities=False` is faster, and omits only the calibration."""
    if isinstance(gold, RecordCorpus):
        return evaluate_on_texts(gold, [model], probabilities)[0]
    corpus, _ = remove_boundary_tokens(gold)
    needs_marginals = probabilities and model.has_probabilities
    options = DecodeOptions(marginals=needs_marginals, spans=needs_marginals)
    outputs = {
        name: _build_layer_output(model.get_layer(name), prediction)
        for name, prediction in model.decode(corpus, options).items()
    }
    return evaluator.score_layers(corpus, model.schema, outputs, model.mark_seen_tokens(corpus))


def select_gold_layer(model: Model, gold: LabeledCorpus, name: str) -> LabeledCorpus:
    """Return `gold` with only the layer `name` of `model`. Unnamed labels get that name."""
    model.get_layer(name)
    if model.get_role(name) is LayerRole.NESTED_SPANS:
        raise TaggerError("layers of nested spans are scored together; leave out `layer`")
    if gold.layers and name not in gold.layers:
        raise TaggerError(f"the gold data has no layer {name!r}; it has {', '.join(gold.layers)}")
    return gold.with_layers({name: gold.layers.get(name, gold.labels)})


def _build_layer_output(layer: ModelLayer, prediction: Prediction) -> LayerOutput:
    span_probabilities = None
    if prediction.spans is not None and prediction.span_probabilities is not None:
        span_probabilities = (prediction.spans, prediction.span_probabilities)
    label_encoder = layer.label_encoder if isinstance(layer, Layer) else None
    return LayerOutput(
        prediction.labels, label_encoder, prediction.token_probabilities, span_probabilities
    )


def evaluate_on_texts(
    gold: RecordCorpus, systems: Sequence[Model | LabeledCorpus], probabilities: bool = True
) -> list[Scores]:
    """Score the character spans of each of `systems` on the text records of `gold`.

    A system is either a model, which tokenizes the texts itself, or a corpus of predicted records.
    """
    models = [system for system in systems if isinstance(system, Model)]
    if is_segmented(gold) and not all(model.schema.is_segmentation for model in models):
        raise TaggerError(
            f"{gold.format_location(0)}: segmented text has no labels; give --text to score words"
        )
    records, tokenization = extract_records(gold)
    predictions = []
    for system in systems:
        if isinstance(system, Model):
            system_tokenization, prediction = tag_records(system, records, probabilities)
            predictions.append(PredictedSpans.from_prediction(system_tokenization, prediction))
        else:
            predictions.append(match_predicted_records(records, tokenization.text_offsets, system))
    results = score_spans(records, tokenization, predictions)
    for index, system in enumerate(systems):
        if isinstance(system, Model):
            is_seen = system.mark_seen_tokens(results[index].corpus)
            results[index] = replace(results[index], is_seen=is_seen)
    return results


def evaluate_from_text(
    gold: LabeledCorpus, system: Model | LabeledCorpus, schema: InputSchema | None = None
) -> dict[str, MatchCounts]:
    """Score `system` on the raw text of a treebank or segmented text, one paragraph per line.

    `schema` names the layers and the fields of the labels, if `system` is not a model.
    """
    if isinstance(system, LabeledCorpus):
        schema = schema or InputSchema.create_default(1)
        return score_alignment(_build_analysis(gold, schema), _build_analysis(system, schema))
    gold_analysis = _build_analysis(gold, system.schema)
    paragraphs = gold_analysis.tokenization.text.split("\n")
    records = [TextRecord(text, id=number) for number, text in enumerate(paragraphs, 1)]
    tokenization, prediction, predictions = tag_record_layers(system, records, probabilities=False)
    if system.schema.is_segmentation:
        tagged = TaggedRecords(
            records, tokenization, prediction.labels, system.schema, prediction.spans
        )
        scores = score_alignment(gold_analysis, TextAnalysis(tagged.get_word_tokenization()))
        return {"tokens": scores["tokens"], "words": scores["words"]}
    labels = {name: prediction.labels for name, prediction in predictions.items()}
    system_analysis = TextAnalysis(
        tokenization,
        _collect_columns(labels, system.schema),
        _collect_spans(system, labels, tokenization.lengths),
    )
    if gold_analysis.columns or gold.layers:
        gold_spans = _collect_spans(system, gold.layers or {"": gold.labels}, gold.lengths)
        gold_analysis = gold_analysis._replace(spans=gold_spans)
    return score_alignment(gold_analysis, system_analysis)


def _collect_columns(labels: Mapping[str, Column], schema: InputSchema) -> dict[str, Column]:
    """Return the `labels` of each layer and of each field that they join, by their report name."""
    columns = {}
    for layer in list_layers(schema):
        if layer.name not in labels or layer.role is LayerRole.NESTED_SPANS:
            continue
        columns[layer.name or "labels"] = labels[layer.name]
        field_names = get_field_names(schema, layer.columns)
        if len(field_names) > 1 or field_names in (("FEATS",), ("LEMMA",)):
            columns |= split_fields(labels[layer.name], field_names)
    return columns


def _collect_spans(model: Model, labels: Mapping[str, Column], lengths: Array) -> dict[str, Spans]:
    """Return the spans in the `labels` of each span layer of `model`. Nested ones are merged."""
    span_sets = defaultdict(list)
    nested_names = list_nested_layers(model)
    for name in model.layer_names:
        # A nested layer that had no spans in training has no scheme, but the first one has.
        layer = model.get_layer(nested_names[0] if name in nested_names else name)
        if name in labels and isinstance(layer, Layer) and layer.scheme:
            key = NESTED_SPANS_NAME if not name or name in nested_names else f"{name} spans"
            span_sets[key].append(layer.label_encoder.find_spans(labels[name], lengths))
    return {key: merge_spans(spans) for key, spans in span_sets.items()}


def _build_analysis(corpus: LabeledCorpus, schema: InputSchema) -> TextAnalysis:
    if is_segmented(corpus):
        records, tokenization = extract_records(corpus)
        word_offsets = collect_gold_spans(records, tokenization.text_offsets).offsets
        return TextAnalysis(tokenize_by_spans(tokenization, word_offsets))
    if corpus.surface_forms is None:
        raise TaggerError(
            f"{corpus.format_location(0)}: this file does not have its raw text; --text needs"
            " `# text` comments, SpaceAfter, offsets, segmented text or an export"
        )
    columns = _collect_columns(corpus.layers or {"": corpus.labels}, schema)
    return TextAnalysis(restore_text(corpus), columns)
