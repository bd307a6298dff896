"""The CoNLL-U fields, or else the MISC attributes, that hold a model's labels."""

import re
from collections.abc import Sequence

from tagger.corpus.layers import LayerRole, LayerSchema
from tagger.formats.schema.input_schema import CONLLU_FIELDS, InputSchema

LABEL_FIELDS = CONLLU_FIELDS[2:9]


def get_default_field(layer: LayerSchema) -> str:
    """Return the field for the kind of labels that `layer` has, or "" if there is none."""
    if layer.role is LayerRole.LEMMAS:
        return "LEMMA"
    return "UPOS" if layer.is_upos else ""


def assign_fields(schema: InputSchema, layer_names: Sequence[str]) -> dict[str, list[str]]:
    """Return the fields of each layer of a model, none of which two layers share."""
    layer_by_name = {layer.name: layer for layer in schema.layers}
    layer_by_name[""] = LayerSchema("", schema.labels, is_upos=schema.is_upos)
    fields_by_layer = {}
    free_fields = set(LABEL_FIELDS)
    for name in layer_names:
        layer = layer_by_name.get(name, LayerSchema(name))
        fields = [schema.names[column].upper() for column in layer.columns if schema.names]
        if not fields or not free_fields.issuperset(fields):
            fields = list(free_fields & {get_default_field(layer)})
        fields_by_layer[name] = fields
        free_fields.difference_update(fields)
    return fields_by_layer


def format_attribute_key(key: str, layer_name: str) -> str:
    """Return the name of the MISC attribute `key` of a layer, such as `Prob[UPOS]`."""
    return f"{key}[{re.sub(r'[\s|=]', '_', layer_name)}]" if layer_name else key
