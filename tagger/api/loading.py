"""Load a model file of any supported format."""

from tagger.io.files import PathLike
from tagger.model.model import Model
from tagger.model.serialization.container import MAGIC
from tagger.model.storage import load_model, read_prefix
lazy from tagger.compat.crfpp.model import is_crfpp_model, load_crfpp


def load_any_model(path: PathLike) -> Model:
    """Load a model in the native format, or in either of CRF++'s formats."""
    if not read_prefix(path).startswith(MAGIC) and is_crfpp_model(path):
        return load_crfpp(path)
    return load_model(path)
