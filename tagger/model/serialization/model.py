"""Serialization of a whole model, from that of its layers and its tokenizer."""

from typing import cast

from tagger.arrays import Array
from tagger.features.templates.template import Template
from tagger.formats.schema.input_schema import InputSchema
from tagger.limits import MAX_LINE_BYTES
from tagger.model.layer import Layer
from tagger.model.layer_protocol import LayerLink, ModelLayer
from tagger.model.model import Model
from tagger.model.serialization.container import ArrayReader, Header, add_prefix, require
from tagger.model.serialization.layer import deserialize_layer, serialize_layer
from tagger.model.serialization.tokenizer import deserialize_tokenizer, serialize_tokenizer
from tagger.tokenization.tokenizer import Tokenizer
lazy from tagger.model.lemmas.layer import LemmaLayer
lazy from tagger.model.serialization.lemmatizer import deserialize_lemmatizer, serialize_lemmatizer
lazy from tagger.tokenization.pre_tokens import PRE_TOKEN_LABELS


def serialize_model(model: Model, compact: bool) -> tuple[Header, dict[str, Array]]:
    """Return the header and the arrays of `model`. `compact` also applies to nested models."""
    if model.is_layered:
        header, arrays = _serialize_named_layers(model, compact)
    else:
        header, arrays = serialize_layer(model.layer, compact)

    def serialize_nested(prefix: str, nested: Model | None) -> Header | None:
        if nested is None:
            return None
        nested_header, nested_arrays = serialize_model(nested, compact or nested.compact)
        arrays.update(add_prefix(prefix, nested_arrays))
        return nested_header

    learned_header = serialize_nested("tokenizer", cast(Model | None, model.tokenizer.learned))
    script_tagger = model.tokenizer.multiwords.learned
    script_header = serialize_nested("multiwords", script_tagger.model if script_tagger else None)
    header.setdefault("history", {})["origin"] = serialize_nested("origin", model.origin)
    header |= {
        "layout": model.schema.to_json(),
        "tokenizer": serialize_tokenizer(model.tokenizer, learned_header, script_header),
        "compact": model.compact,
        "redacted": model.redacted,
    }
    return header, arrays


def deserialize_model(header: Header, arrays: ArrayReader, name: str) -> Model:
    """Read a model, and only the arrays that `header` needs. `name` names the file in errors."""
    require(header["layout"]["width"] <= MAX_LINE_BYTES)
    schema = InputSchema.from_json(header["layout"])
    links = tuple(map(_read_link, header.get("layers", ())))
    require(sorted(link.name for link in links) == sorted(layer.name for layer in schema.layers))
    require(all(link.input_count <= schema.input_count for link in links))
    layers: tuple[ModelLayer, ...]
    if links:
        layers = _read_named_layers(header["layers"], links, arrays, name)
    else:
        layers = (deserialize_layer(header, arrays, name),)
    origin = None
    if origin_header := header["history"]["origin"]:
        origin = deserialize_model(origin_header, arrays.select("origin"), name)
    return Model(
        layers=layers,
        schema=schema,
        tokenizer=_read_tokenizer(header["tokenizer"], arrays, name),
        compact=bool(header["compact"]),
        redacted=bool(header["redacted"]),
        origin=origin,
        links=links,
    ).with_shared_features()


def _serialize_named_layers(model: Model, compact: bool) -> tuple[Header, dict[str, Array]]:
    """Return the header field `layers`, and the arrays of layer i under `layers/i/`."""
    headers = []
    arrays: dict[str, Array] = {}
    templates: list[Template] = []
    for index, (link, layer) in enumerate(zip(model.links, model.layers, strict=True)):
        if isinstance(layer, Layer):
            layer_header, layer_arrays = serialize_layer(layer, compact, templates)
            templates.append(layer.template)
        else:
            assert isinstance(layer, LemmaLayer)
            layer_header, layer_arrays = serialize_lemmatizer(layer)
        link_header = {"name": link.name, "inputs": link.input_count, "sources": link.sources}
        headers.append({**link_header, "kind": layer.kind, "layer": layer_header})
        arrays |= add_prefix(f"layers/{index}", layer_arrays)
    return {"layers": headers}, arrays


def _read_link(fields: Header) -> LayerLink:
    return LayerLink(str(fields["name"]), int(fields["inputs"]), tuple(map(str, fields["sources"])))


def _read_named_layers(
    headers: list[Header], links: tuple[LayerLink, ...], arrays: ArrayReader, name: str
) -> tuple[ModelLayer, ...]:
    """Read the layers, and verify that each reads only the columns that its link gives it."""
    layers: dict[str, ModelLayer] = {}
    templates: list[Template] = []
    for index, (fields, link) in enumerate(zip(headers, links, strict=True)):
        require(link.name and link.name not in layers)
        require(link.input_count > 0 and set(link.sources) <= set(layers))
        layer_arrays = arrays.select(f"layers/{index}")
        if fields["kind"] != Layer.kind:
            require(fields["kind"] == LemmaLayer.kind)
            layers[link.name] = deserialize_lemmatizer(fields["layer"], layer_arrays)
            continue
        layer = deserialize_layer(fields["layer"], layer_arrays, name, templates)
        require(layer.template.column_count <= link.column_count)
        templates.append(layer.template)
        layers[link.name] = layer
    return tuple(layers.values())


def _read_tokenizer(fields: Header, arrays: ArrayReader, name: str) -> Tokenizer:
    learned = None
    if fields["learned"]:
        learned = deserialize_model(fields["learned"], arrays.select("tokenizer"), name)
        require(set(learned.layer.labels) <= set(PRE_TOKEN_LABELS))
        require(0 < learned.layer.template.column_count <= 3)
    script_model = None
    if script_header := fields["multiwords"].get("learned"):
        script_model = deserialize_model(script_header, arrays.select("multiwords"), name)
    return deserialize_tokenizer(fields, learned, script_model)
