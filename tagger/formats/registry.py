"""The registry: the name, detection, reader and writer of every format.

A format's module is imported only when the format is used, which keeps start-up fast.
"""

import os

from tagger.errors import TaggerError
from tagger.formats.detection import tabular
from tagger.formats.detection.sampling import SAMPLE_ROWS, FileSample
from tagger.formats.detection.unsupported import reject_unsupported_format
from tagger.formats.format import Format, Reader, Writer
from tagger.formats.input_file import InputFile
lazy from tagger.formats.records.brat import BratReader, BratWriter
lazy from tagger.formats.records.json_reader import JsonRecordReader, is_tool_export
lazy from tagger.formats.records.json_writer import JsonRecordWriter
lazy from tagger.formats.records.label_studio_reader import LabelStudioReader
lazy from tagger.formats.records.markup_text import MarkupTextReader
lazy from tagger.formats.records.raw_text import RawTextReader
lazy from tagger.formats.records.segmented import SegmentedReader, SegmentedWriter
lazy from tagger.formats.tabular.columns import ColumnsReader
lazy from tagger.formats.tabular.columns_writer import ColumnsWriter
lazy from tagger.formats.tabular.conllu import ConlluReader
lazy from tagger.formats.tabular.conllu_writer import ConlluWriter
lazy from tagger.formats.tabular.crfpp import CrfppReader
lazy from tagger.formats.tabular.jsonl import JsonLinesReader, JsonLinesWriter
lazy from tagger.formats.tabular.sentence_rows import SentenceRowsReader, SentenceRowsWriter
lazy from tagger.formats.tabular.vertical import VerticalReader
lazy from tagger.formats.tabular.vertical_writer import VerticalWriter
lazy from tagger.formats.tabular.word_tag import WordTagReader, WordTagWriter


def is_brat_path(path: str) -> bool:
    """Return whether `path` is a brat annotation file or a directory."""
    return path.endswith(".ann") or os.path.isdir(path)  # noqa: PTH112 (Path treats "" as ".")


def _is_segmented_text(source: InputFile) -> bool:
    """Accept any input of a segmentation model, except labeled CoNLL-U."""
    if not (source.schema and source.schema.is_segmentation):
        return False
    return not (source.is_labeled and tabular.has_conllu_prefix(source))


def _define_json_export(name: str, title: str, aliases: tuple[str, ...] = ()) -> Format:
    """Define the format of an annotation tool that exports JSON records."""
    return Format(
        name,
        title,
        lambda: LabelStudioReader if name == "label-studio" else JsonRecordReader,
        lambda: JsonRecordWriter,
        detect_file=lambda source: (
            source.first_json_record is not None and is_tool_export(name, source)
        ),
        overrides=("text", "jsonl"),
        aliases=aliases,
        writes_records=True,
    )


# Detection tries the formats in this order.
_FORMAT_LIST = (
    Format(
        "brat",
        "brat",
        lambda: BratReader,
        lambda: BratWriter,
        detect_path=is_brat_path,
        overrides=("text",),
        writes_records=True,
    ),
    _define_json_export("label-studio", "Label Studio", ("labelstudio", "label_studio")),
    _define_json_export("prodigy", "Prodigy"),
    _define_json_export("doccano", "doccano"),
    Format(
        "segmented",
        "segmented text",
        lambda: SegmentedReader,
        lambda: SegmentedWriter,
        detect_file=_is_segmented_text,
        overrides=("text",),
        writes_records=True,
    ),
    Format(
        "jsonl",
        "JSON lines",
        lambda: JsonLinesReader,
        lambda: JsonLinesWriter,
        detect_sample=tabular.is_json_lines,
        overrides=("text",),
        aliases=("json",),
    ),
    Format(
        "vertical",
        "a vertical file",
        lambda: VerticalReader,
        lambda: VerticalWriter,
        detect_file=tabular.has_vertical_prefix,
        detect_sample=tabular.is_vertical,
        aliases=("vrt", "vert"),
    ),
    Format(
        "word-tag",
        "word/TAG lines",
        lambda: WordTagReader,
        lambda: WordTagWriter,
        detect_sample=tabular.is_word_tag,
        aliases=("word/tag", "slash"),
    ),
    Format(
        "sentence-rows",
        "sentence rows",
        lambda: SentenceRowsReader,
        lambda: SentenceRowsWriter,
        detect_sample=tabular.is_sentence_rows,
        aliases=("rows",),
    ),
    Format(
        "conllu",
        "CoNLL-U",
        lambda: ConlluReader,
        lambda: ConlluWriter,
        detect_sample=tabular.is_conllu,
        aliases=("conll-u", "conllup", "conllu-plus"),
        writes_records=True,
    ),
    Format(
        "columns",
        "columns",
        lambda: ColumnsReader,
        lambda: ColumnsWriter,
        detect_sample=lambda sample: sample.is_complete,
        aliases=("conll", "csv", "tsv"),
    ),
    Format(
        "crf++", "CRF++ columns", lambda: CrfppReader, lambda: ColumnsWriter, reads_raw_bytes=True
    ),
    Format("text", "raw text", lambda: RawTextReader, lambda: Writer),
)
FORMATS = frozendict({file_format.name: file_format for file_format in _FORMAT_LIST})


def get_format_by_name(name: str) -> Format:
    """Return the format with the name or alias `name`, in any case."""
    for file_format in _FORMAT_LIST:
        if name.lower() in (file_format.name, *file_format.aliases):
            return file_format
    raise TaggerError(f"unknown format {name!r}; use one of {', '.join(FORMATS)}")


def detect_path_format(path: str, requested: Format | None) -> Format | None:
    """Return the format that `path` itself identifies, whose reader opens the path, if any."""
    for candidate in _list_candidates(requested):
        if candidate.detect_path and (candidate is requested or candidate.detect_path(path)):
            return candidate
    return None


def create_detected_reader(source: InputFile, requested: Format | None) -> Reader:
    """Detect the format of `source` from its content, and create its reader."""
    samples = [FileSample(source, SAMPLE_ROWS)]
    if not source.is_labeled:  # with one sentence per line, a pipe may send only one line
        samples.insert(0, FileSample(source, 1))
    candidates = _list_candidates(requested)
    for candidate in candidates:
        if candidate.detect_file and candidate.detect_file(source):
            return candidate.create_reader(samples[-1])
    for sample in samples:
        if requested is None:
            reject_unsupported_format(sample)
        for candidate in candidates:
            if candidate.detect_sample and candidate.detect_sample(sample):
                return candidate.create_reader(sample)
    assert requested is not None  # "columns" accepts every complete sample
    if requested.name == "text" and source.options.keep_markup:
        return MarkupTextReader(requested, samples[-1])
    return requested.create_reader(samples[-1])


def _list_candidates(requested: Format | None) -> list[Format]:
    return [
        candidate
        for candidate in _FORMAT_LIST
        if requested is None or requested is candidate or requested.name in candidate.overrides
    ]
