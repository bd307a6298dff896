"""brat's directories: each NAME.txt has its annotations in NAME.ann. Offsets count code points."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, override

from tagger.corpus.text_record import TextRecord
from tagger.errors import TaggerError
from tagger.formats.format import OutputFile, Sink, Writer
from tagger.formats.records.alignment import validate_alignment
from tagger.formats.records.links import Links, read_links
from tagger.formats.records.offsets import UNITS_BY_TOOL, InvalidRecordError, RawSpan
from tagger.formats.records.reader import RecordChunk, RecordReader
from tagger.formats.records.span_parsing import WarningCollector, set_spans
from tagger.formats.records.tagged_records import RecordSource, ScoredSpan, TaggedRecords
from tagger.io.chunks import convert_to_utf8
from tagger.limits import MAX_RECORD_CHARACTERS

_SPAN = re.compile(r"T\S*\t(\S+) (\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)(?:\t(.*))?")
_OTHER_LINE = re.compile(r"[REAMN#*]\S*\t|\s*$")  # relations, events, attributes and notes
_LINE_FRAGMENT = re.compile(r"\S(?:[^\r\n]*\S)?")
_FILE_NAME = re.compile(r"\w[\w.-]{0,60}")
_FRAGMENTS_WARNING = "warning: %s span(s) have gaps, so each of their fragments counts as a span"


class BratReader(RecordReader):
    """Reads a directory of documents, or one .ann file with its text."""

    needs_all_records = True
    default_output_format = "doccano"  # a stream cannot hold a directory

    @override
    def _iter_chunks(self) -> Iterator[RecordChunk]:
        root = Path(self.source.name)
        warnings = WarningCollector()
        if root.is_dir():
            directory = str(root)
            names, annotated = _list_documents(root)
        else:
            directory, names, annotated = str(root.parent), [root.stem], {root.stem}
        prefix = "" if directory == "." else directory.rstrip(os.sep) + os.sep
        if self.source.is_labeled and (orphan := min(annotated.difference(names), default=None)):
            raise TaggerError(
                f"{prefix}{orphan}.ann: has no text; put {Path(orphan).name}.txt beside it"
            )
        if not (annotated if self.source.is_labeled else names):
            raise TaggerError(
                f"{root}: is a directory without brat's .txt and .ann files; name a file"
            )
        records: list[TextRecord] = []
        size = 0
        for name in names:
            file = f"{prefix}{name}.txt"
            if self.source.is_labeled and name not in annotated:
                warnings.add("left out %s text(s) without an .ann file", file)
                continue
            record = TextRecord(self._read_text(file), file, 1, name, fields={})
            if self.source.is_labeled:
                self._read_annotations(record, f"{prefix}{name}.ann", warnings)
            records.append(record)
            size += len(record.text)
            if size >= self.source.block_size:
                yield RecordChunk(records, size)
                records, size = [], 0
        if not self.options.predictions:
            validate_alignment(warnings.sampled_spans)
        yield RecordChunk(records, size)
        warnings.log_messages()

    def _read_text(self, file: str) -> str:
        with open(file, "rb") as stream:  # noqa: PTH123 (a Path costs as much as a short file)
            if os.fstat(stream.fileno()).st_size > MAX_RECORD_CHARACTERS:
                raise TaggerError(
                    f"{file}: is over {MAX_RECORD_CHARACTERS:,} bytes; split it into smaller files"
                )
            return b"".join(convert_to_utf8(file, [stream.read()], self.options.encoding)).decode()

    def _read_annotations(self, record: TextRecord, file: str, warnings: WarningCollector) -> None:
        spans: list[RawSpan] = []
        lines: list[int] = []  # the line number of each span
        record.brat_annotations = self._read_text(file).lstrip("\ufeff")
        for number, line in enumerate(record.brat_annotations.split("\n"), 1):
            if match := _SPAN.fullmatch(line.removesuffix("\r")):
                fragments = _parse_fragments(record.text, match)
                if len(fragments) > 1:
                    warnings.add(_FRAGMENTS_WARNING, f"{file}, line {number}")
                spans += fragments
                lines += [number] * len(fragments)
            elif not _OTHER_LINE.match(line):
                raise TaggerError(
                    f"{file}, line {number}: is not a brat annotation; write a span as"
                    " T1, a tab, TYPE START END, a tab and its text"
                )
        try:
            set_spans(record, spans, UNITS_BY_TOOL["brat"], warnings)
        except InvalidRecordError as error:
            raise TaggerError(f"{file}, line {lines[error.span_index]}: {error}") from None


class BratWriter(Writer):
    """Writes a .txt and an .ann file for each record, into a directory."""

    is_always_utf8 = True

    @override
    def serialize_records(self, tagged: TaggedRecords) -> list[OutputFile]:
        files = []
        keeps_ids = tagged.source.format_name == self.format.name or (
            tagged.has_gold_spans and _are_ids_file_names(tagged.records)
        )
        records = zip(tagged.records, tagged.group_spans_by_record(), strict=True)
        for number, (record, spans) in enumerate(records, tagged.first_record_index + 1):
            if record.fields is None and not record.text.strip():
                continue
            annotations = record.brat_annotations  # with its ids, events and attributes
            if not tagged.has_gold_spans or record.fields is None or annotations is None:
                relations = _format_relations(spans, read_links(tagged, record))
                annotations = "".join([*_format_spans(record.text, spans), *relations])
            name = record.id if keeps_ids else number
            files.append(OutputFile(f"{name}.txt", record.text.encode()))
            files.append(OutputFile(f"{name}.ann", annotations.encode()))
        return files

    @contextmanager
    @override
    def open_sink(self, destination: Any, source: RecordSource | None = None) -> Iterator[Sink]:
        """Yield a function that creates files in `destination`, the path of a new directory."""
        yield partial(_write_files, destination)


def _write_files(directory: Path, files: list[OutputFile]) -> None:
    for relative_path, content in files:
        path = directory / relative_path
        if path.exists():
            name = relative_path.rpartition(".")[0]
            raise TaggerError(f"two texts are named {name}; tag each directory separately")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def _format_spans(text: str, spans: list[ScoredSpan]) -> Iterator[str]:
    """Yield the T line of each span. A span is split into fragments at line breaks."""
    for number, (start, end, label, _) in enumerate(spans, 1):
        fragments = list(_LINE_FRAGMENT.finditer(text, start, end))
        offsets = ";".join(f"{fragment.start()} {fragment.end()}" for fragment in fragments)
        quote = " ".join(fragment[0] for fragment in fragments)
        yield f"T{number}\t{'_'.join(label.split())} {offsets}\t{quote}\n"


def _format_relations(spans: list[ScoredSpan], links: Links) -> list[str]:
    """Return the R lines of `links`, where span i has the id T(i + 1)."""
    id_by_span = {span[:3]: f"T{number}" for number, span in enumerate(spans, 1)}
    return [
        f"R{number}\t{'_'.join(relation.label.split()) or 'Relation'}"
        f" Arg1:{id_by_span[relation.head]} Arg2:{id_by_span[relation.child]}\n"
        for number, relation in enumerate(links.relations, 1)
    ]


def _are_ids_file_names(records: Sequence[TextRecord]) -> bool:
    """Return whether every record has an id that can name its files, without a collision."""
    names = {
        str(record.id).casefold()
        for record in records
        if record.fields is not None
        and (record.brat_annotations is not None or _FILE_NAME.fullmatch(str(record.id)))
    }
    return len(names) == len(records)


def _list_documents(root: Path) -> tuple[list[str], set[str]]:
    """Return the sorted names of the texts under `root`, such as "a/b", and the annotated names.

    Hidden files are skipped: macOS puts ._a.txt in archives, and Jupyter keeps hidden copies.
    """
    texts, annotations = list[str](), set[str]()
    for directory, subdirectories, files in os.walk(root, onerror=_raise_error):
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
        prefix = "".join(f"{part}/" for part in Path(directory).relative_to(root).parts)
        visible = [prefix + name for name in files if not name.startswith(".")]
        texts += [name for name in visible if name.endswith(".txt")]
        annotations.update(name.removesuffix(".ann") for name in visible if name.endswith(".ann"))
    texts.sort(key=lambda name: name.split("/"))
    return [name.removesuffix(".txt") for name in texts], annotations


def _raise_error(error: OSError) -> None:
    """Raise `error`: by default, `os.walk` skips a directory that it cannot open."""
    raise error


def _parse_fragments(text: str, match: re.Match[str]) -> list[RawSpan]:
    """Return the fragments of a span, merging those that only whitespace separates."""
    pairs = sorted([int(offset) for offset in part.split()] for part in match[2].split(";"))
    fragments = pairs[:1]
    for start, end in pairs[1:]:
        if text[fragments[-1][1] : start].strip():
            fragments.append([start, end])
        else:
            fragments[-1][1] = max(end, fragments[-1][1])
    return [
        RawSpan(start, end, match[1], None if fragments[1:] else match[3])
        for start, end in fragments
    ]
