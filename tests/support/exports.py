"""Building, reading and tagging small exports of annotation tools."""

import json
from io import BytesIO

from tagger.formats.output.conversion import convert_data
from tagger.formats.reading import read_corpus
from tagger.formats.schema.input_schema import ReadOptions
from tagger.messages import redirect_messages
from tagger.model.decoding import DecodeOptions
from tagger.tagging.streaming import tag_files
from tagger.tokenization.span_alignment import extract_records

TEXT = "Anna flew to New York."
SPANS = [[0, 4, "PER"], [13, 21, "LOC"]]
GOLD_SPAN_TEXTS = [[("Anna", "PER"), ("New York", "LOC")]]
ASTRAL_TEXT = "😀😀 " + TEXT
CODE_POINT_SPANS = [[3, 7, "PER"], [16, 24, "LOC"]]
UTF16_SPANS = [[5, 9, "PER"], [18, 26, "LOC"]]
UNANNOTATED_TASK = {"id": 7, "data": {"source": "a long name of a source file.txt", "body": TEXT}}
_NAMES = ["Mirel Tovash", "Ansa Drell", "Corvin Plaid", "Hedda Quorn", "Tamsin Orle", "Ruvan Skell"]
_CITIES = ["Quennby", "Harlowick", "Ostmere", "North Tarn", "Brindlow", "Calvermoor"]


def to_jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def make_span_objects(spans=SPANS, start_key="start", end_key="end"):
    return [{start_key: start, end_key: end, "label": label} for start, end, label in spans]


def make_label_values(text=TEXT, spans=SPANS):
    """Return the `value` of the Label Studio region of each span."""
    return [
        {"start": start, "end": end, "text": text[start:end], "labels": [label]}
        for start, end, label in spans
    ]


def make_annotation(text=TEXT, spans=SPANS, **extra_fields):
    """Return a Label Studio annotation."""
    region = {"from_name": "ner", "to_name": "doc", "type": "labels"}
    regions = [region | {"value": value} for value in make_label_values(text, spans)]
    return {"result": regions, **extra_fields}


def make_doccano_records(start_shift=0, end_shift=0, suffix=" last spring."):
    """Return six records with two spans each, whose offsets have the given shifts."""
    records = []
    for name, city in zip(_NAMES, _CITIES, strict=True):
        text = f"We met {name} in {city}{suffix}"
        spans = [
            [text.index(word) + start_shift, text.index(word) + len(word) + end_shift, label]
            for word, label in [(name, "PER"), (city, "LOC")]
        ]
        records.append({"text": text, "label": spans})
    return records


def to_prodigy(record, answer="accept"):
    return {"text": record["text"], "spans": make_span_objects(record["label"]), "answer": answer}


def read_records(paths, logged_messages=None, **options):
    """Return the text records of labeled files, appending any messages to `logged_messages`."""
    notify = None if logged_messages is None else logged_messages.append
    with redirect_messages(notify):
        corpus, _ = read_corpus(paths, ReadOptions(**options))
    return extract_records(corpus)[0]


def read_export(path, **options):
    """Return each record's (span text, label) pairs, the format name, and the logged messages."""
    logged_messages = []
    with redirect_messages(logged_messages.append):
        corpus, schema = read_corpus(path, ReadOptions(**options))
    span_texts = [
        [(record.text[start:end], label) for start, end, label in record.spans]
        for record in extract_records(corpus)[0]
    ]
    return span_texts, schema.format, "\n".join(logged_messages)


def read_span_texts(path, **options):
    return read_export(path, **options)[0]


def tag_file(model, path, output_format=None, marginals=False, **options):
    """Return the output of tagging `path`, as text."""
    stream = BytesIO()
    read_options = ReadOptions(**options)
    decode_options = DecodeOptions(marginals=marginals)
    tag_files(model.model, path, read_options, decode_options, stream, output_format=output_format)
    return stream.getvalue().decode()


def convert_file(path, output_format):
    """Return the output of converting `path`, as text."""
    return b"".join(convert_data(path, ReadOptions(), output_format, None)).decode()


def parse_records(text):
    """Parse a JSON array or JSON lines."""
    return json.loads(text) if text.startswith("[") else list(map(json.loads, text.splitlines()))


def tag_records(model, path, output_format=None):
    return parse_records(tag_file(model, path, output_format))


def convert_records(path, output_format):
    return parse_records(convert_file(path, output_format))
