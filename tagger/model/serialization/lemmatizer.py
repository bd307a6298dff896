"""Serialization of a lemma layer."""

from binascii import a2b_base64
from itertools import batched, chain

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.arrays.strings import StringArray, to_bytes
from tagger.arrays.unique import to_smallest_dtype
from tagger.features.index import FingerprintSet
from tagger.labels.edit_scripts import EditScript
from tagger.model.lemmas.candidates import MAX_AFFIX_LENGTH
from tagger.model.lemmas.key_features import TABLE_NAMES
from tagger.model.lemmas.layer import LemmaLayer
from tagger.model.lemmas.lemmatizer import Lemmatizer
from tagger.model.lemmas.ranker import Ranker
from tagger.model.lemmas.readings import FormIndex, ReadingTable
from tagger.model.serialization.container import ArrayReader, Header, add_prefix, require


def serialize_lemmatizer(layer: LemmaLayer) -> tuple[Header, dict[str, Array]]:
    """Return the header and the arrays of `layer`."""
    lemmatizer = layer.lemmatizer
    arrays = add_prefix("scripts", _serialize_scripts(lemmatizer.scripts))
    arrays |= add_prefix("key", _serialize_ranker(lemmatizer.key_ranker))
    arrays |= add_prefix("boundary", _serialize_ranker(lemmatizer.boundary_ranker))
    arrays |= add_prefix("case", _serialize_ranker(lemmatizer.case_ranker))
    for index, table in enumerate(lemmatizer.tables):
        arrays |= add_prefix(f"tables/{index}", _serialize_table(table))
    header = {
        "tables": len(lemmatizer.tables),
        "marker": lemmatizer.marker,
        "novelty": lemmatizer.novelty,
        "training": dict(layer.training),
    }
    return header, arrays


def deserialize_lemmatizer(header: Header, arrays: ArrayReader) -> LemmaLayer:
    """Invert `serialize_lemmatizer`. Raises ValueError if the contents are inconsistent."""
    table_count, marker, novelty = header["tables"], header["marker"], header["novelty"]
    require(1 <= table_count <= len(TABLE_NAMES))
    require(isinstance(marker, str) and len(marker) <= 1 and 0 <= novelty < 1e9)
    scripts = _read_scripts(arrays.select("scripts"))
    require(scripts[:1] == [EditScript()])
    require(max(map(len, chain.from_iterable(scripts))) <= MAX_AFFIX_LENGTH)
    lemmatizer = Lemmatizer(
        tables=tuple(_read_table(arrays.select(f"tables/{i}")) for i in range(table_count)),
        scripts=scripts,
        marker=marker,
        key_ranker=_read_ranker(arrays.select("key")),
        boundary_ranker=_read_ranker(arrays.select("boundary")),
        case_ranker=_read_ranker(arrays.select("case")),
        novelty=float(novelty),
    )
    return LemmaLayer(lemmatizer, dict(header["training"]))


def serialize_form_index(form_index: FormIndex) -> dict[str, Array]:
    """Return the arrays of `form_index`."""
    counts = to_smallest_dtype(np.diff(form_index.offsets))
    return {"fingerprints": form_index.forms.keys, "counts": counts}


def read_form_index(arrays: ArrayReader) -> FormIndex:
    """Invert `serialize_form_index`."""
    forms = FingerprintSet.from_stored_keys(arrays.read("fingerprints"))
    counts = read_ids(arrays, "counts", len(forms.keys), 1 << 31)
    return FormIndex(forms, compute_offsets(counts))


def read_ids(arrays: ArrayReader, name: str, count: int, bound: int) -> Array:
    """Read an array of exactly `count` unsigned integers below `bound`."""
    ids = arrays.read(name, count)
    require(ids.dtype.kind == "u" and len(ids) == count and (ids < bound).all())
    return ids


def _serialize_ranker(ranker: Ranker) -> dict[str, Array]:
    half_precision_bits = ranker.weights.astype(np.float16).view(np.uint16)
    return {"fingerprints": ranker.features.keys, "weights": half_precision_bits}


def _read_ranker(arrays: ArrayReader) -> Ranker:
    features = FingerprintSet.from_stored_keys(arrays.read("fingerprints"))
    bits = read_ids(arrays, "weights", len(features.keys), 1 << 16).astype(np.uint16)
    weights = bits.view(np.float16)
    require(np.isfinite(weights).all())
    return Ranker(features, weights.astype(np.float32))


def _serialize_table(table: ReadingTable) -> dict[str, Array]:
    return {
        **add_prefix("forms", serialize_form_index(table.form_index)),
        "lemma-ids": table.lemma_ids,
        "tag-ids": table.tag_ids,
        "casings": table.casings,
        "frequencies": table.frequencies,
        **add_prefix("tags", _serialize_texts(table.tags)),
        **add_prefix("scripts", _serialize_scripts(table.scripts)),
        **add_prefix("encrypted", _serialize_texts(table.encrypted_lemmas)),
        "lemmas/fingerprints": table.lemma_keys.keys,
        "lemmas/counts": table.form_counts,
    }


def _read_table(arrays: ArrayReader) -> ReadingTable:
    form_index = read_form_index(arrays.select("forms"))
    count = int(form_index.offsets[-1])
    tags = _read_texts(arrays.select("tags"))
    scripts = _read_scripts(arrays.select("scripts"))
    encrypted_lemmas = _read_texts(arrays.select("encrypted"))
    for ciphertext in encrypted_lemmas:
        a2b_base64(ciphertext, strict_mode=True)  # binascii.Error is a ValueError
    frequencies = read_ids(arrays, "frequencies", count, 1 << 48)
    require(frequencies.all())
    lemma_keys = FingerprintSet.from_stored_keys(arrays.read("lemmas/fingerprints"))
    return ReadingTable(
        form_index,
        lemma_ids=read_ids(arrays, "lemma-ids", count, len(scripts) + len(encrypted_lemmas)),
        tag_ids=read_ids(arrays, "tag-ids", count, len(tags)),
        casings=read_ids(arrays, "casings", count, 1 << 8),
        frequencies=frequencies,
        tags=tags,
        scripts=scripts,
        encrypted_lemmas=encrypted_lemmas,
        lemma_keys=lemma_keys,
        form_counts=read_ids(arrays, "lemmas/counts", len(lemma_keys.keys), 1 << 8),
    )


def _serialize_scripts(scripts: list[EditScript]) -> dict[str, Array]:
    return _serialize_texts(list(chain.from_iterable(scripts)))


def _read_scripts(arrays: ArrayReader) -> list[EditScript]:
    texts = _read_texts(arrays)
    return list(map(EditScript._make, batched(texts, len(EditScript._fields), strict=True)))


def _serialize_texts(texts: list[str]) -> dict[str, Array]:
    encoded = list(map(to_bytes, texts))
    lengths = to_smallest_dtype(np.array(list(map(len, encoded)), np.intp))
    return {"text": np.frombuffer(b"".join(encoded), np.uint8), "lengths": lengths}


def _read_texts(arrays: ArrayReader) -> list[str]:
    buffer = arrays.read("text")
    lengths = read_ids(arrays, "lengths", arrays.get_count("lengths"), len(buffer) + 1)
    require(buffer.dtype == np.uint8 and lengths.sum() == len(buffer))
    return StringArray.from_contiguous(buffer, lengths.astype(np.intp)).to_list()
