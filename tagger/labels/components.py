"""Label components: weight columns that several labels share.

For example, `NOUN+Case=Nom|Number=Sing` has the components `NOUN`, `Case=Nom` and `Number=Sing`.
"""

import re
from collections.abc import Sequence

import numpy as np

from tagger.arrays import Array
from tagger.labels.encoder import LabelEncoder

_SEPARATORS = re.compile(r"[-+|.,;:/]")
_EXCLUSIVE_PREFIX = "(whole) "  # prefix + label names the component that only that label has
_MAX_EXCLUSIVE_COMPONENTS = 60  # the most frequent composite labels get one


def split_components(label: str) -> set[str]:
    """Split `label` at separators, or by position if it is a tag like `NNMS1-----A----`."""
    if "--" in label and label[0].isalpha():
        return {f"{index}:{value}" for index, value in enumerate(label) if value != "-"}
    return set(filter(None, _SEPARATORS.split(label))) or {label}


def add_components(
    encoder: LabelEncoder, label_counts: Array, initial_components: Sequence[str] = ()
) -> LabelEncoder:
    """Return a copy of `encoder` whose labels share weight columns by component.

    `label_counts` has each label's token count. `initial_components` are the components of the
    initial model of a warm start.
    """
    labels = encoder.model_labels
    component_sets = [split_components(label) for label in labels]
    if initial_components:
        exclusive_labels = {
            name.removeprefix(_EXCLUSIVE_PREFIX)
            for name in initial_components
            if name.startswith(_EXCLUSIVE_PREFIX)
        }
    else:
        ids_by_frequency = np.argsort(-label_counts, kind="stable")
        composite_labels = [labels[i] for i in ids_by_frequency if len(component_sets[i]) > 1]
        exclusive_labels = set(composite_labels[:_MAX_EXCLUSIVE_COMPONENTS])

    seen_sets: set[frozenset[str]] = set()
    for label, components in zip(labels, component_sets, strict=True):
        is_ambiguous = frozenset(components) in seen_sets  # as A+B is after B+A
        if label in exclusive_labels or is_ambiguous:
            components.add(_EXCLUSIVE_PREFIX + label)
        seen_sets.add(frozenset(components))

    names = sorted(set().union(*component_sets))
    id_by_name = {name: component_id for component_id, name in enumerate(names)}
    component_matrix = np.zeros((len(names), len(labels)), bool)
    for label_id, components in enumerate(component_sets):
        component_matrix[[id_by_name[name] for name in components], label_id] = True
    return encoder.with_components(names, component_matrix)
