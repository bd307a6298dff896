"""Writing a corpus from memory, as a new file of any format."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tagger.corpus.corpus import LabeledCorpus, RecordCorpus
from tagger.errors import TaggerError
from tagger.formats.output.conversion import export_records, export_tokens
from tagger.formats.output.destination import RerunPolicy, describe_origin, open_destination
from tagger.formats.records.json_writer import describe_schema_source
from tagger.formats.records.record_fields import TOOL_NAMES
from tagger.formats.registry import get_format_by_name
from tagger.formats.schema.input_schema import InputSchema
from tagger.io.compression import get_compression_suffix
from tagger.io.files import PathLike
from tagger.tokenization.span_alignment import extract_records

_FORMAT_BY_SUFFIX = {
    "conll": "columns",
    "tsv": "columns",
    "conllu": "conllu",
    "conllup": "conllu",
    "vrt": "vertical",
    "vert": "vertical",
}


def write_corpus(
    corpus: LabeledCorpus, schema: InputSchema, path: PathLike, format_name: str | None
) -> None:
    """Write `corpus` to `path`. The default format is that of the suffix, or else of `schema`."""
    if not len(corpus.lengths):
        raise TaggerError(f"{path}: there are no sentences to write")
    file_name = Path(path).name.lower().removesuffix(get_compression_suffix(path))
    output_format = get_format_by_name(
        format_name or _infer_format_name(schema, Path(file_name).suffix.removeprefix("."))
    )
    writer = output_format.create_writer()
    if writer.uses_records(schema):
        source = describe_schema_source(schema)
        detached = _extract_partial_texts(corpus)
        data = export_records(detached, schema, output_format, source, format_name is not None)
    else:
        data = export_tokens(corpus, schema, output_format)
    inputs = set(corpus.files.values) - {"", "-"} if corpus.files else set()
    policy = RerunPolicy(describe_origin("Dataset.write", inputs))
    with (
        open_destination(Path(path), inputs, output_format.name, policy) as destination,
        writer.open_sink(destination) as write,
    ):
        write(data)


def _infer_format_name(schema: InputSchema, suffix: str) -> str:
    if suffix not in ("json", "jsonl"):
        return _FORMAT_BY_SUFFIX.get(suffix, schema.format)
    if schema.format in TOOL_NAMES:
        return schema.format
    return "doccano" if schema.has_records else "jsonl"


def _extract_partial_texts(corpus: LabeledCorpus) -> LabeledCorpus:
    """Turn each partly selected text into a separate text, without its record's fields."""
    if not isinstance(corpus, RecordCorpus):
        return corpus
    records, tokenization = extract_records(corpus)
    complete_records = set(corpus.records)
    shifts = np.zeros(len(records), np.intp)
    for index, record in enumerate(records):
        if record not in complete_records:
            text = record.text.lstrip()
            shift = len(record.text) - len(text)
            shifts[index] = shift
            spans = [(start - shift, end - shift, label) for start, end, label in record.spans]
            records[index] = replace(
                record, text=text, spans=spans, token_offsets=None, fields=None
            )
    offsets = corpus.offsets - shifts[tokenization.text_ids].repeat(corpus.lengths)[:, None]
    return replace(corpus, records=np.array(records)[tokenization.text_ids], offsets=offsets)
