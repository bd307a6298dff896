"""Distinguishing comments from tokens that start with `#`, such as `# O` and `#rain B-TAG`.

Such a line is a comment only where it cannot be a token: it has the form of metadata, or it
precedes a sentence and is unlike the rows, or similar lines precede every sentence.
"""

import re

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import to_bytes, to_text
from tagger.corpus.corpus import LabeledCorpus
from tagger.errors import TaggerError
from tagger.formats.detection.sampling import METADATA_COMMENT, FileSample, split_row
from tagger.formats.schema.headers import is_span_label
from tagger.formats.schema.input_schema import TAB, IdColumns
from tagger.formats.schema.thresholds import MIN_PATTERN_ROWS
from tagger.formats.tabular.fields import FieldTable, LineType


class CommentDetector:
    """Detects the comment lines of a column file, using a sample from its start."""

    def __init__(self, sample: FileSample) -> None:
        self.table_sample = sample.table
        source = sample.source
        # Usually the labels.
        self.last_fields = {row[-1] for row in self.table_sample.rows} | source.known_tags
        candidates = [
            row.text.strip() for row in sample.comment_candidates if row.is_sentence_start
        ]
        min_count = max(2, sum(self.table_sample.is_sentence_start) - 1)  # one per sentence
        prose = list(filter(self._is_prose, candidates))
        self.has_recurring_prose = len(prose) >= min_count
        if prose and not source.is_labeled:  # streaming may read only one sentence ahead
            self.has_recurring_prose = (
                prose[0][:2] == b"##" or self.last_fields == source.known_tags
            )
        self.recurring_prefix = self._find_recurring_prefix(
            candidates, min_count if source.is_labeled else 1
        )

    def _find_recurring_prefix(self, candidates: list[bytes], min_count: int) -> bytes | None:
        """Return the common prefix of lines that have the wrong width or are numbered."""
        first_line = candidates[0] if candidates else b"#"
        prefix = re.findall(rb"#+ ?[A-Za-z_]*", first_line)[0]
        lines = [line for line in candidates if line.startswith(prefix)]
        width = self.table_sample.width
        wrong_width_count = sum(self._count_fields(line) != width for line in lines)
        numbers = set(filter(bytes.isdigit, (line.split()[-1] for line in lines)))
        is_numbered = len(numbers) >= max(min_count, MIN_PATTERN_ROWS)
        return prefix if wrong_width_count >= min_count or is_numbered else None

    def mark_comments(self, fields: FieldTable, line_types: Array, id_columns: IdColumns) -> None:
        """Set `line_types` to COMMENT, in place, for each comment line."""
        starts_with_hash = fields.get_first_bytes() == ord("#")
        hash_lines = (starts_with_hash & (line_types == LineType.TOKEN)).nonzero()[0]
        sample = self.table_sample
        has_leading_id = sample.width and 0 in id_columns.columns and sample.rows[0][0][:1] != "#"
        if has_leading_id or not sample.width or not len(hash_lines):
            line_types[hash_lines] = LineType.COMMENT  # no token row can start with `#`
            return
        texts = map(to_bytes, fields.get_trimmed_lines(hash_lines).to_list())
        for line, text in zip(hash_lines.tolist(), texts, strict=True):
            previous_type = line_types[line - 1] if line else LineType.BLANK
            if METADATA_COMMENT.match(text) or (
                previous_type != LineType.TOKEN and self._is_comment(text, previous_type)
            ):
                line_types[line] = LineType.COMMENT

    def _count_fields(self, text: bytes) -> int:
        return len(split_row(text, self.table_sample.separator))

    def _is_comment(self, text: bytes, previous_type: LineType) -> bool:
        """Return whether `text`, a line above a sentence, differs from the token rows."""
        width, count = self.table_sample.width, self._count_fields(text)
        if self.recurring_prefix and text.startswith(self.recurring_prefix):
            words = to_text(text).split()
            is_token = words[0] == "#" and words[-1] in self.last_fields and len(words) == width
            if not is_token and (count != width or words[-1].isdecimal()):
                return True
        if not text.strip(b"#"):
            return width > 1 and (previous_type == LineType.COMMENT or len(text) > 2)
        has_space_after_hash = text.lstrip(b"#")[:1] == b" "
        if self.table_sample.separator == TAB and count == 1:
            return has_space_after_hash or (width > 1 and text.count(b" ") > 1)
        if count != width:
            return has_space_after_hash or self._is_prose(text)
        return self.has_recurring_prose and self._is_prose(text)

    def _is_prose(self, text: bytes) -> bool:
        """Return whether the first word is only `#`s and the last is unlike a label."""
        first, *remainder = to_text(text).split()
        if not remainder or first.strip("#"):
            return False
        last = remainder[-1]
        is_label = last in self.last_fields or is_span_label(last) or last.isupper()
        return not is_label and any(map(str.isalnum, last))


def reject_comments_as_tokens(corpus: LabeledCorpus) -> None:
    """Raise `TaggerError` if a comment with the width of a row may have become a token."""
    words, labels, sentence_starts = corpus.columns[0], corpus.labels, corpus.sentence_offsets[:-1]
    if "#" not in words.values:
        return
    hash_tokens = sentence_starts[words.ids[sentence_starts] == words.values.index("#")]
    if not len(hash_tokens):
        return
    label_ids = labels.ids[hash_tokens]
    has_unique_label = np.bincount(label_ids)[label_ids] == labels.count_ids()[label_ids]
    for token in hash_tokens[has_unique_label].tolist():
        label = labels.values[labels.ids[token]]
        if not (label.isupper() or is_span_label(label)) and any(map(str.isalnum, label)):
            raise TaggerError(
                f"{corpus.format_location(token)}: could be a comment, or the token '#' with"
                f" the label {label[:30]!r}; remove it, or write the comment as `# note = ...`"
            )
