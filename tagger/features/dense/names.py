"""The names of dense features, by which a feature index finds their weights."""

from collections.abc import Sequence

import numpy as np

from tagger.features.fingerprints import FeatureStrings, HashedSubstrings
from tagger.features.templates.template import Template


def build_dense_features(
    template: Template, line_indices: Sequence[int], dimension_count: int, marker: str = "#"
) -> FeatureStrings:
    """Build the [lines, dimensions] feature names: `Uv:#d` for dimension d of `Uv:%e[0,0]`.

    Lines with one name share their weights. `marker` separates the features of different sources.
    """
    names = [
        f"{template.lines[index].constants[0]}{marker}{dimension}"
        for index in line_indices
        for dimension in range(dimension_count)
    ]
    name_ids = np.arange(len(names)).reshape(-1, dimension_count)
    return FeatureStrings(HashedSubstrings.from_texts(names), [name_ids])
