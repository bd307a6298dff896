"""Serialization of a template with its resources, word vectors and encoder."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import to_bytes, to_text
from tagger.features.templates.resources import DICTIONARY, FREQUENCIES, VALUE_SCALES
from tagger.features.templates.syntax import parse_line
from tagger.features.templates.template import HIDE_RARE_STRINGS, Template
from tagger.model.serialization.container import ArrayReader, Header, add_prefix, require
lazy from tagger.encoder.encoder import Encoder, EncoderSpec
lazy from tagger.features.dense.word_vectors import WordVectors

_MAX_ENCODER_LAYERS = 1 << 8
_MAX_ENCODER_DIMENSIONS = 1 << 16


def serialize_template(
    template: Template, earlier_templates: Sequence[Template] = ()
) -> tuple[Header, dict[str, Array]]:
    """Return the header fields and the arrays of `template`.

    Word vectors are omitted if one of `earlier_templates`, those of earlier layers, has them.
    """
    arrays = {
        f"resource/{name}": np.frombuffer(to_bytes(text), np.uint8)
        for name, text in sorted(template.resources.items())
    }
    has_same_vectors = [earlier.vectors is template.vectors for earlier in earlier_templates]
    shares_vectors = template.vectors is not None and any(has_same_vectors)
    if template.vectors and not shares_vectors:
        arrays |= add_prefix("vectors", template.vectors.to_arrays())
    header: Header = {
        "template": [line.text for line in template.lines],
        "hide_rare_strings": template.hides_rare_strings,
        "encoder": serialize_encoder(template.encoder) if template.encoder else None,
    }
    if shares_vectors:
        header["vectors_from"] = has_same_vectors.index(True)
    return header, arrays


def deserialize_template(
    header: Header, arrays: ArrayReader, name: str, earlier_templates: Sequence[Template] = ()
) -> Template:
    """Read a template, and only those resources that its lines use. `name` is the file's.

    It shares the word vectors and the encoder of `earlier_templates`, those of earlier layers.
    """
    lines = [
        parse_line(text, f"{name}, template line {number}")
        for number, text in enumerate(header["template"], 1)
    ]
    resource_names = {VALUE_SCALES} if any(line.value_macros for line in lines) else set()
    views = [macro.view for line in lines for macro in line.all_macros]
    for view_filter in chain.from_iterable(view.filters for view in views):
        if view_filter.kind in ("table", "list"):
            resource_names.add(view_filter.argument)
        elif view_filter.kind in ("dictionary", "frequencies"):
            resource_names.add(DICTIONARY if view_filter.kind == "dictionary" else FREQUENCIES)
    stored = arrays.select("resource")
    resources = {
        key: to_text(stored.read(key).tobytes()) for key in sorted(resource_names) if key in stored
    }
    vectors = None
    if "vectors_from" in header:
        vectors = earlier_templates[header["vectors_from"]].vectors
        require(vectors)
    elif any(line.vector_macro for line in lines):
        vectors = _read_vectors(arrays.select("vectors"))
    settings = {HIDE_RARE_STRINGS: ("yes", name)} if header["hide_rare_strings"] else {}
    encoder = None
    if any(line.encoder_macro for line in lines):
        encoder = _deserialize_encoder(header["encoder"])
        for earlier in earlier_templates:
            if earlier.encoder:
                require(earlier.encoder.spec == encoder.spec)
                encoder = earlier.encoder
    return Template(name, lines, resources, settings, vectors, encoder)


def serialize_encoder(encoder: Encoder) -> Header:
    """Return the fields that identify `encoder`. Its weights are not part of a model."""
    spec = encoder.spec
    return {
        "name": spec.name,
        "revision": spec.revision,
        "checksum": spec.checksum,
        "layers": list(spec.layers),
        "dimensions": spec.dimension_count,
    }


def _deserialize_encoder(fields: Header) -> Encoder:
    spec = EncoderSpec(
        name=fields["name"],
        revision=fields["revision"],
        checksum=fields["checksum"],
        layers=tuple(fields["layers"]),
        dimension_count=fields["dimensions"],
    )
    require(isinstance(spec.name, str) and isinstance(spec.revision, str | None))
    require(all(type(size) is int for size in (*spec.layers, spec.dimension_count)))
    require(0 < min(spec.layers) <= max(spec.layers) <= _MAX_ENCODER_LAYERS)
    require(0 < spec.dimension_count <= _MAX_ENCODER_DIMENSIONS)
    return Encoder(spec)


def _read_vectors(arrays: ArrayReader) -> WordVectors:
    metadata = arrays.read("facts", 2)
    keys = arrays.read("fingerprints")
    require(len(metadata) == 2)
    table_name = "coarse-table" if "coarse-table" in arrays else "table"
    return WordVectors.from_arrays(
        {
            "facts": metadata,
            "fingerprints": keys,
            "rows": arrays.read("rows", len(keys)),
            table_name: arrays.read(table_name),
        }
    )
