"""Serializing tokens with their predictions as tab-separated lines."""

from collections.abc import Callable

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import StringArray
from tagger.corpus.corpus import Corpus, LabeledCorpus
from tagger.errors import TaggerError
from tagger.formats.format import Batch, OutputFields
from tagger.formats.tabular.token_table import (
    TokenTable,
    gather_strings,
    interleave_strings,
    repeat_string,
)

_SENTENCE_FIELD_FORMATS = {"rank": "%d", "probability": "%.6g", "score": "%.4f"}


def format_token_fields(output: OutputFields, line_end: str = "\n") -> list[StringArray]:
    """Return the strings that follow each token's input fields, including `line_end`."""
    *other_layers, labels = output.labels_by_layer.values()
    strings = [
        gather_strings([f"\t{label}" for label in layer.values], layer.ids)
        for layer in other_layers
    ]
    label_end, *extra_ends = [output.separator] * len(output.extra_columns) + [line_end]
    strings.append(gather_strings([f"\t{label}{label_end}" for label in labels.values], labels.ids))
    for column, end in zip(output.extra_columns, extra_ends, strict=True):
        strings += [column, repeat_string(end, len(labels.ids))]
    return strings


def format_comments(output: OutputFields) -> StringArray | None:
    """Return the line above each sentence: `output.fields` as a comment, or else its header."""
    if not output.fields:
        return output.headers
    assignments = [f"{name} = {_SENTENCE_FIELD_FORMATS[name]}" for name in output.fields]
    pattern = "# " + " ".join(assignments)
    rows = zip(*(values.tolist() for values in output.fields.values()), strict=True)
    return StringArray.from_texts([pattern % row for row in rows])


def format_table(
    table: TokenTable,
    batch: Batch,
    output: OutputFields,
    is_space_separated: bool = False,
    format_non_token_lines: Callable[[Array], StringArray] | None = None,
) -> bytes:
    """Serialize each row of `table` with `output`, separated by tabs, and keep its other lines."""
    rows = table.fields.get_tsv_lines(table.token_lines, is_space_separated)
    lines = table.select_non_token_lines(keep_all_blanks=False)
    if output.fields:
        lines = table.drop_score_comments(lines)
    extra_lines, insert_indices = table.merge_non_token_lines(
        lines,
        (format_non_token_lines or table.get_complete_lines)(lines),
        repeat_string("\n", len(table.lengths)),
        batch.repeat_counts,
        format_comments(output),
    )
    token_fields = [rows.take(batch.token_indices), *format_token_fields(output)]
    return interleave_strings(token_fields, extra_lines, insert_indices).join_bytes().tobytes()


def reject_unwritable_values(corpus: Corpus, title: str, allow_spaces: bool = True) -> None:
    """Raise TaggerError for a value that is blank, or contains a separator of the format."""
    separators = "\t\n\r" if allow_spaces else "\t\n\r "
    labels = [corpus.labels] if isinstance(corpus, LabeledCorpus) else []
    for column in (*corpus.columns, *labels):
        for value_id, value in enumerate(column.values):
            if not value.strip(" ") or any(separator in value for separator in separators):
                location = corpus.format_location(int(np.argmax(column.ids == value_id)))
                raise TaggerError(
                    f"{location}: {value[:40]!r} cannot be written as {title}; write JSON lines"
                    " instead"
                )


def require_plain_labels(batch: Batch, output: OutputFields) -> None:
    """Raise TaggerError if `output` has anything but the labels of one layer."""
    if output.layers:
        raise TaggerError(
            f"{batch.reader.source.name}: {batch.reader.format.title} cannot store the layers"
            f" {', '.join(output.layers)}; give --format jsonl or --format conll"
        )
    if output.extra_columns or output.fields:
        raise TaggerError(
            f"{batch.reader.source.name}: {batch.reader.format.title} cannot store"
            " probabilities, scores or n-best lists; give --format jsonl or --format conll"
        )
