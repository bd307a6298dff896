"""Replacing the strings of a model by fingerprints and digests. Predictions do not change."""

from collections.abc import Collection, Set
from dataclasses import replace
from typing import cast

from tagger.corpus.layers import LayerRole
from tagger.features.groups import ByOrder, map_by_order
from tagger.features.index import FeatureIndex
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.features.templates.resources import DICTIONARY
from tagger.formats.schema.input_schema import InputSchema
from tagger.model.model import Model
from tagger.model.serialization.features import to_native_table
from tagger.tokenization.tokenizer import Tokenizer


def redact_model(model: Model, public_words: Set[str] = frozenset()) -> Model:
    """Hide all feature names, and all other training strings that are not in `public_words`."""
    layer = model.layer
    native_tables = map_by_order(to_native_table, layer.featurizer.indexes, layer.weights.tables)
    unary_index, unary_table = native_tables.unary
    pairwise_index, pairwise_table = native_tables.pairwise
    indexes = ByOrder(_remove_names(unary_index), _remove_names(pairwise_index))
    # An entry of a learned tokenizer's dictionary is a word, with spaces between its pre-tokens.
    phrases = layer.template.resources.get(DICTIONARY, "").split("\n")
    public_phrases = {phrase for phrase in phrases if phrase.replace(" ", "") in public_words}
    template = layer.template.redact(public_words, public_phrases)
    model = model.with_layer_fields(
        featurizer=TemplateFeaturizer(template, indexes),
        weights=layer.weights._replace(unary=unary_table, pairwise=pairwise_table),
    )
    return replace(
        model,
        schema=redact_schema(model.schema, public_words),
        tokenizer=redact_tokenizer(model.tokenizer, public_words),
        redacted=True,
    )


def redact_tokenizer(tokenizer: Tokenizer, public_words: Set[str]) -> Tokenizer:
    """Hide the exceptions and multiword tokens that are not public, and the learned features."""
    learned = tokenizer.learned
    return tokenizer._replace(
        rules=tokenizer.rules.redact(public_words),
        multiwords=tokenizer.multiwords.redact(public_words),
        learned=redact_model(cast(Model, learned), public_words) if learned else None,
    )


def redact_schema(schema: InputSchema, public_words: Collection[str]) -> InputSchema:
    """Remove the values that are not public from the profiles of the input and lemma columns."""
    tag_layers = [layer for layer in schema.layers if layer.role is not LayerRole.LEMMAS]
    tag_columns = {column for layer in tag_layers for column in layer.columns}
    public_columns = tag_columns if schema.layers else schema.labels
    profile = []
    for column, values in schema.profile:
        if column not in public_columns:
            values = tuple(value for value in values if value in public_words)
        if values:
            profile.append((column, values))
    return schema._replace(profile=tuple(profile))


def _remove_names(index: FeatureIndex) -> FeatureIndex:
    """Return a copy of `index` that has only the fingerprints of its features."""
    return FeatureIndex(index.fingerprints, index.key_rows, index.text[:0], index.lengths * 0)
