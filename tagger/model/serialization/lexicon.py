"""Serialization of the lexicon of a CRF layer."""

import numpy as np

from tagger.arrays import Array
from tagger.arrays.unique import to_smallest_dtype
from tagger.features.index import FingerprintSet
from tagger.model.lexicon import UNLISTED, ClassTable, StemTable, SuffixTable, TagLexicon
from tagger.model.serialization.container import ArrayReader, Header, add_prefix, require
from tagger.model.serialization.features import MAX_WEIGHT, are_valid_weights
from tagger.model.serialization.lemmatizer import read_form_index, read_ids, serialize_form_index


def serialize_lexicon(lexicon: TagLexicon) -> tuple[Header, dict[str, Array]]:
    """Return the header and the arrays of `lexicon`."""
    arrays = {
        **add_prefix("forms", serialize_form_index(lexicon.forms.form_index)),
        "forms/classes": lexicon.forms.class_ids,
        "forms/casings": lexicon.forms.casings,
        **add_prefix("suffixes", serialize_form_index(lexicon.suffixes.suffix_index)),
        "suffixes/classes": lexicon.suffixes.class_ids,
        "suffixes/frequencies": lexicon.suffixes.counts,
        "label-classes": to_smallest_dtype(lexicon.label_classes),
        "penalties": lexicon.penalties,
        "listed-scores": lexicon.listed_scores,
        "part-penalties": lexicon.part_penalties,
        "stems/fingerprints": lexicon.stems.stems.keys,
        "stems/sets": lexicon.stems.set_ids,
        "stems/missing-parts": np.packbits(lexicon.stems.missing_parts),
    }
    return {"classes": lexicon.class_count, "suffix_weight": lexicon.suffix_weight}, arrays


def deserialize_lexicon(header: Header, arrays: ArrayReader, label_count: int) -> TagLexicon:
    """Invert `serialize_lexicon`. Raises ValueError if the contents are inconsistent."""
    class_count, suffix_weight = header["classes"], header["suffix_weight"]
    require(type(class_count) is int and 0 < class_count <= label_count + 1)
    require(0 <= suffix_weight < MAX_WEIGHT)
    form_index = read_form_index(arrays.select("forms"))
    reading_count = int(form_index.offsets[-1])
    forms = ClassTable(
        form_index,
        read_ids(arrays, "forms/classes", reading_count, class_count),
        read_ids(arrays, "forms/casings", reading_count, 1 << 8),
    )
    suffix_index = read_form_index(arrays.select("suffixes"))
    entry_count = int(suffix_index.offsets[-1])
    suffixes = SuffixTable(
        suffix_index,
        read_ids(arrays, "suffixes/classes", entry_count, class_count),
        read_ids(arrays, "suffixes/frequencies", entry_count, 1 << 32),
    )
    penalties = arrays.read("penalties").reshape(UNLISTED + 1, label_count)
    listed_scores = arrays.read("listed-scores").reshape(label_count)
    part_penalties = arrays.read("part-penalties").reshape(-1, label_count)
    scores = np.vstack([penalties, listed_scores, part_penalties])
    require(scores.dtype == np.float32 and are_valid_weights(scores))
    label_classes = read_ids(arrays, "label-classes", label_count, class_count).astype(int)
    return TagLexicon(
        forms=forms,
        suffixes=suffixes,
        stems=_read_stems(arrays.select("stems"), len(part_penalties)),
        class_count=class_count,
        label_classes=label_classes,
        penalties=penalties,
        listed_scores=listed_scores,
        part_penalties=part_penalties,
        suffix_weight=float(suffix_weight),
    )


def _read_stems(arrays: ArrayReader, part_count: int) -> StemTable:
    stems = FingerprintSet.from_stored_keys(arrays.read("fingerprints"))
    set_ids = read_ids(arrays, "sets", len(stems.keys), len(stems.keys))
    set_count = int(set_ids.max()) + 1
    packed = read_ids(arrays, "missing-parts", -(-set_count * part_count // 8), 1 << 8)
    bits = np.unpackbits(packed, count=set_count * part_count)
    return StemTable(stems, set_ids, bits.reshape(set_count, part_count).astype(bool))
