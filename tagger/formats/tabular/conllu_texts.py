"""Serializing tokenized texts as CoNLL-U, with `# text`, SpaceAfter and multiword tokens."""

from unicodedata import normalize

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.arrays.strings import StringArray, format_probabilities
from tagger.corpus.column import Column
from tagger.formats.records.tagged_records import TaggedRecords
from tagger.formats.tabular.conllu_fields import LABEL_FIELDS, assign_fields, format_attribute_key
from tagger.formats.tabular.joined_labels import LabelJoiner
from tagger.formats.tabular.surface_forms import NO_SPACE_AFTER
from tagger.formats.tabular.token_table import (
    append_suffixes,
    gather_strings,
    interleave_strings,
    repeat_string,
)
from tagger.tokenization.tokenized_text import Tokenization, slice_text


def format_texts_as_conllu(tagged: TaggedRecords) -> bytes:
    """Serialize `tagged` in NFC. Sentence 2 of text 7 has the id 7-2."""
    tokenization = tagged.get_word_tokenization()
    if not len(tokenization.lengths):
        return b""
    word_count = len(tokenization.offsets)
    first_words = np.arange(word_count)  # [tokens]: a multiword token has several words
    if tokenization.is_continuation is not None:
        first_words = first_words[~tokenization.is_continuation]
    token_offsets = tokenization.get_token_offsets()
    word_counts = np.diff(first_words, append=word_count)
    word_ids = concatenate_ranges(1, tokenization.lengths)
    is_adjacent = np.concatenate([token_offsets[:-1, 1] == token_offsets[1:, 0], [False]])
    has_no_space = np.zeros(word_count, bool)
    has_no_space[first_words] = is_adjacent & (word_counts == 1)
    words = tokenization.words
    word_fields = [
        gather_strings([f"{index}\t" for index in range(word_ids.max() + 1)], word_ids),
        gather_strings(list(map(_collapse_whitespace, words.values)), words.ids),
        *_format_label_fields(tagged, tokenization, has_no_space),
    ]

    is_multiword = word_counts > 1
    multiword_starts = first_words[is_multiword]
    multiwords = zip(
        word_ids[multiword_starts].tolist(),
        word_counts[is_multiword].tolist(),
        slice_text(tokenization.text, token_offsets[is_multiword]),
        np.where(is_adjacent[is_multiword], NO_SPACE_AFTER, "_").tolist(),
        strict=True,
    )
    empty_fields = "\t_" * len(LABEL_FIELDS)
    range_rows = [
        f"{first}-{first + count - 1}\t{_collapse_whitespace(text)}{empty_fields}\t{misc}\n"
        for first, count, text, misc in multiwords
    ]
    sentence_offsets = compute_offsets(tokenization.lengths)
    comments = _format_comments(tokenization, sentence_offsets, tagged.first_record_index)
    insert_indices = np.concatenate([sentence_offsets[:-1], multiword_starts, [word_count]])
    order = insert_indices.argsort(kind="stable")
    extra_lines = StringArray.from_texts([*comments, *range_rows, "\n"]).take(order)
    strings = interleave_strings(word_fields, extra_lines, insert_indices[order])
    data = strings.join_bytes().tobytes()
    return data if data.isascii() else normalize("NFC", data.decode()).encode()


def _format_label_fields(
    tagged: TaggedRecords, tokenization: Tokenization, has_no_space: Array
) -> list[StringArray]:
    """Return the substrings of each word's row from LEMMA on, including the line feed."""
    labels_by_layer = tagged.layer_labels or {"": tagged.labels}
    probabilities = dict(tagged.layer_probabilities)
    if tagged.token_probabilities is not None and not tagged.layer_labels:
        probabilities[""] = tagged.token_probabilities
    if tokenization is not tagged.tokenization:  # segmented words have no labels
        labels_by_layer, probabilities = {}, {}
    word_count = len(has_no_space)
    columns: dict[str, Column] = {}
    attributes: list[StringArray] = []  # each string is empty, or starts with `|`
    for name, fields in assign_fields(tagged.schema, list(labels_by_layer)).items():
        labels = labels_by_layer[name]
        if fields:
            joiner = LabelJoiner.for_columns(range(len(fields)), fields)
            columns.update(zip(fields, joiner.split_column(labels), strict=True))
        else:
            values = [_format_label_attribute(label, name) for label in labels.values]
            attributes.append(gather_strings(values, labels.ids))
    attributes.append(gather_strings(["", f"|{NO_SPACE_AFTER}"], has_no_space))
    for name, token_probabilities in probabilities.items():
        keys = repeat_string(f"|{format_attribute_key('Prob', name)}=", word_count)
        attributes.append(append_suffixes(keys, format_probabilities(token_probabilities)))
    strings = []
    empty_fields = ""  # the fields without a layer since the last one that has one
    for field in LABEL_FIELDS:
        if column := columns.get(field):
            values = [f"{empty_fields}\t{_collapse_whitespace(v) or '_'}" for v in column.values]
            strings.append(gather_strings(values, column.ids))
        empty_fields = "" if column else f"{empty_fields}\t_"
    strings.append(repeat_string(f"{empty_fields}\t", word_count))
    is_empty = np.ones(word_count, bool)  # whether MISC has no attribute so far
    for attribute in attributes:
        is_first = is_empty & (attribute.lengths > 0)  # such an attribute loses its `|`
        starts, lengths = attribute.starts + is_first, attribute.lengths - is_first
        strings.append(StringArray(attribute.buffer, starts, lengths))
        is_empty &= ~is_first
    return [*strings, gather_strings(["\n", "_\n"], is_empty)]


def _format_label_attribute(label: str, layer_name: str) -> str:
    """Return `|` and the MISC attribute of a label without a field, or "" for the label `_`."""
    escaped = label.replace("|", "\\p").replace(" ", "\\s")
    return "" if label == "_" else f"|{format_attribute_key('Label', layer_name)}={escaped}"


def _format_comments(
    tokenization: Tokenization, sentence_offsets: Array, first_record_index: int
) -> list[str]:
    """Return the lines above each sentence, starting with the previous sentence's blank line."""
    record_numbers = (tokenization.text_ids + first_record_index + 1).tolist()
    sentence_numbers = concatenate_ranges(1, np.bincount(tokenization.text_ids)).tolist()
    starts = tokenization.offsets[sentence_offsets[:-1], 0]
    ends = tokenization.offsets[sentence_offsets[1:] - 1, 1]
    texts = slice_text(tokenization.text, np.stack([starts, ends], 1))
    comments = []
    for record, sentence, text in zip(record_numbers, sentence_numbers, texts, strict=True):
        paragraph = "# newpar\n" if sentence == 1 else ""
        text = _collapse_whitespace(text)
        comments.append(f"\n{paragraph}# sent_id = {record}-{sentence}\n# text = {text}\n")
    comments[0] = comments[0].removeprefix("\n")
    return comments


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())
