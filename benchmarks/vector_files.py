"""The converted word vector files, which several suites share."""

from corpora import find_corpus
from measurement import measure_tagger


def convert_vectors(language):
    """Return the converted vector file of `language`, which is cached next to the download."""
    source = find_corpus(f"vectors/{language}.vec")
    path = source.with_suffix(".vectors")
    if not path.exists():
        measure_tagger("vectors", source, "-o", path, single_run=True)
    return path
