"""A fast sequence tagger in the style of CRF++. docs/python.md describes these names."""

lazy from tagger.api.annotation import Annotation
lazy from tagger.api.dataset import Dataset, read
lazy from tagger.api.distillation import distill
lazy from tagger.api.tagger import Candidate, Span, Tagger, load
lazy from tagger.api.training import cross_validate, train
lazy from tagger.api.vectors import load_vectors, save_vectors
lazy from tagger.compat.estimator import CRF
lazy from tagger.compat.old_pickles import load_pickle
lazy from tagger.errors import TaggerError
lazy from tagger.features.templates.template import parse_template
lazy from tagger.formats.schema.input_schema import ReadOptions

__version__ = "0.5.0"
__all__ = [
    "CRF",
    "Annotation",
    "Candidate",
    "Dataset",
    "ReadOptions",
    "Span",
    "Tagger",
    "TaggerError",
    "cross_validate",
    "distill",
    "load",
    "load_pickle",
    "load_vectors",
    "parse_template",
    "read",
    "save_vectors",
    "train",
]
