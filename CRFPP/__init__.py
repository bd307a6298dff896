"""The name under which programs import CRF++'s Python module. See docs/crfpp.md."""

from tagger.compat.crfpp.bindings import VERSION, Model, Tagger

__all__ = ["VERSION", "Model", "Tagger"]
