"""The `encoder` and `encoder_cache` arguments of training and loading."""

import os
from dataclasses import replace

from tagger.errors import TaggerError
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.io.files import PathLike
from tagger.model.layer import Layer
from tagger.model.model import Model
lazy from tagger.encoder.encoder import Encoder

type EncoderArgument = Encoder | PathLike | None


def resolve_encoder(
    encoder: EncoderArgument,
    cache_directory: PathLike | None = None,
    thread_count: int | None = None,
    model: Model | None = None,
) -> Encoder | None:
    """Return the encoder that a name or a directory denotes. An `Encoder` is returned as it is.

    If `model` has an encoder, the result is that one, and `encoder` only locates its files.
    """
    if encoder is not None and not isinstance(encoder, str | os.PathLike):
        return encoder
    source = None if encoder is None else os.fspath(encoder)
    if model and model.encoder:
        return model.encoder.configure(source, cache_directory, thread_count)
    if source is not None:
        return Encoder.load(source, cache_directory, thread_count)
    if cache_directory is not None:
        raise TaggerError("there is no encoder whose states to cache; leave out --encoder-cache")
    return None


def configure_encoder(
    model: Model,
    source: PathLike | None,
    cache_directory: PathLike | None,
    thread_count: int | None = None,
) -> Model:
    """Return `model` with these settings for its encoder. `source` locates the encoder's files."""
    if source is not None and not model.encoder:
        raise TaggerError("the model was trained without an encoder; leave out --encoder")
    encoder = resolve_encoder(source, cache_directory, thread_count, model)
    if encoder is None:
        return model

    def replace_encoder(layer: Layer) -> Layer:
        if not layer.template.encoder:
            return layer
        template = layer.template.with_encoder(encoder)
        return replace(layer, featurizer=TemplateFeaturizer(template, layer.featurizer.indexes))

    return model.map_crf_layers(replace_encoder)
