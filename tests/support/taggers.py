"""Modified copies of a trained Tagger."""

from tagger import Tagger


def replace_layer_fields(trained, **changes):
    """Return a copy of the Tagger `trained` whose layer has the fields in `changes`."""
    return Tagger(trained.model.with_layer_fields(**changes))
