"""Writing CoNLL-U. When tagging, labels are written into their fields and no other byte changes."""

import re
from collections.abc import Sequence
from typing import override

import numpy as np

from tagger.arrays.ragged import concatenate_ranges
from tagger.arrays.strings import StringArray
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.errors import TaggerError
from tagger.formats.format import OutputFields, Writer
from tagger.formats.schema.input_schema import CONLLU_FIELDS, InputSchema
from tagger.formats.schema.profile import are_upos
from tagger.formats.tabular.batch import TokenBatch
from tagger.formats.tabular.columns_writer import format_documents
from tagger.formats.tabular.conllu import find_field
from tagger.formats.tabular.conllu_fields import format_attribute_key
from tagger.formats.tabular.serialization import format_comments, reject_unwritable_values
from tagger.formats.tabular.token_table import TokenTable, gather_strings, interleave_strings
lazy from tagger.formats.records.tagged_records import TaggedRecords
lazy from tagger.formats.tabular.conllu_texts import format_texts_as_conllu


class ConlluWriter(Writer):
    """Writes CoNLL-U, or CoNLL-U Plus if a column is not a field of CoNLL-U."""

    is_always_utf8 = True

    @override
    def uses_records(self, schema: InputSchema) -> bool:
        """Use records only for words: span labels would go into MISC, which is not read back."""
        return schema.is_segmentation

    @override
    def serialize_records(self, tagged: TaggedRecords) -> bytes:
        return format_texts_as_conllu(tagged)

    @override
    def serialize_tokens(self, corpus: LabeledCorpus, names: Sequence[str]) -> bytes:
        reject_unwritable_values(corpus, self.format.title)
        indices = concatenate_ranges(0, corpus.lengths)
        columns = {
            "ID": Column(indices, list(map(str, range(1, corpus.lengths.max() + 1)))),
            "FORM": corpus.columns[0],
        }
        for name, column in zip(names[1:], (*corpus.columns[1:], corpus.labels), strict=True):
            name = "UPOS" if are_upos(column) else re.sub(r"\W+", "_", name.upper())
            is_free_field = name in CONLLU_FIELDS and name not in columns
            columns[name if is_free_field else f"TAGGER:{name}"] = column
        is_plus = not columns.keys() <= set(CONLLU_FIELDS)
        fields = list(columns) if is_plus else CONLLU_FIELDS
        declaration = f"# global.columns = {' '.join(fields)}\n" if is_plus else ""
        missing = Column(np.zeros_like(indices), ["_"])
        output_columns = [columns.get(name, missing) for name in fields]
        return declaration.encode() + format_documents(output_columns, corpus, b"# newdoc\n")

    @override
    def serialize_batch(self, batch: TokenBatch[TokenTable], output: OutputFields) -> bytes:
        table = batch.parsed
        lines = table.select_non_token_lines(keep_all_blanks=True)
        if not output.in_place:
            lines = table.drop_score_comments(lines)
        # CRLF is preserved, so the added lines need it too.
        line_feeds = table.fields.line_feeds.take(table.end_lines)
        has_crlf = table.fields.buffer.take(line_feeds - 1) == ord("\r")
        extra_lines, insert_indices = table.merge_non_token_lines(
            lines,
            table.get_complete_lines(lines),
            gather_strings(["\n", "\r\n"], has_crlf),
            batch.repeat_counts,
            format_comments(output),
        )
        if batch.has_tokens:
            token_fields = _format_rows(batch, output)
        else:
            token_fields = [gather_strings([], table.token_lines)]
        data = interleave_strings(token_fields, extra_lines, insert_indices).join_bytes().tobytes()
        if "rank" in output.fields:
            return re.sub(rb"(?m)(?:^#.*\n)+", _rewrite_nbest_comments, data)
        return data


def _format_rows(batch: TokenBatch[TokenTable], output: OutputFields) -> list[StringArray]:
    """Return the substrings of each token's row. A label without a field goes into MISC."""
    replacements: dict[int, list[StringArray]] = {}  # the substrings that replace each column
    attributes = []
    for name, labels in output.labels_by_layer.items():
        if label_columns := batch.mapping.get_layer_columns(name):
            components = batch.reader.create_joiner(label_columns, name).split_column(labels)
            for column, component in zip(label_columns, components, strict=True):
                replacements[column] = [gather_strings(component.values, component.ids)]
        else:  # a `|` would end the attribute; treebanks escape it as \p
            escaped = [label.replace("|", "\\p") for label in labels.values]
            key = format_attribute_key("Label", name)
            attributes.append((key, gather_strings(escaped, labels.ids)))
    for name, probabilities in output.list_extra_columns():
        attributes.append((format_attribute_key("Prob", name), probabilities))
    if attributes:
        misc_column = find_field(batch.reader.table, "MISC")
        if misc_column is None:
            raise TaggerError(
                f"{batch.chunk.name}: has no column for the {attributes[0][0].lower()}; add MISC"
                " to its columns, name one with --label-column, or give --format jsonl"
            )
        [misc] = replacements.get(misc_column) or [batch.get_fields(misc_column)]
        replacements[misc_column] = _append_attributes(misc, attributes)
    lines = batch.parsed.get_complete_lines(batch.parsed.token_lines[batch.token_indices])
    substrings = []
    offsets = lines.starts  # of the first byte of each line that is not yet written
    for column in sorted(replacements):
        fields = batch.get_fields(column)
        substrings.append(StringArray(lines.buffer, offsets, fields.starts - offsets))
        substrings += replacements[column]
        offsets = fields.starts + fields.lengths
    return [*substrings, StringArray(lines.buffer, offsets, lines.starts + lines.lengths - offsets)]


def _append_attributes(
    misc: StringArray, attributes: list[tuple[str, StringArray]]
) -> list[StringArray]:
    """Return the substrings of each MISC field followed by `attributes`, which replace a `_`."""
    is_empty = (misc.lengths == 1) & (misc.buffer.take(misc.starts) == ord("_"))
    substrings = [misc._replace(lengths=misc.lengths - is_empty)]
    for key, values in attributes:
        substrings += [gather_strings([f"|{key}=", f"{key}="], is_empty), values]
        is_empty = np.zeros_like(is_empty)
    return substrings


def _rewrite_nbest_comments(comments: re.Match[bytes]) -> bytes:
    """Give each later copy of a sentence a unique id, and remove its paragraph marker."""
    rank = re.search(rb"(?m)^# rank = ([1-9]\d*)", comments[0])
    if not rank:
        return comments[0]
    text = re.sub(rb"(?m)^# (?:newpar|global\.columns)\b.*\n", b"", comments[0])
    return re.sub(rb"(?m)^(# sent_id *= *\S+)", rb"\1-rank" + rank[1], text)
