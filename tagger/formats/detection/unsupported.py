"""Detecting unsupported formats, which would otherwise be misread as columns."""

import re

from tagger.errors import TaggerError
from tagger.formats.detection.sampling import FileSample

_CONVERSION_HINT = "convert it to one token a line with its label, as in CoNLL"
_XML_DESCRIPTION = (
    "XML, but not a vertical file; put each tag on a line of its own, and between them one token"
    " a line with tab-separated attributes, or running text for `tag --text --format vertical`"
)
_DESCRIPTION_BY_PREFIX = {
    rb"#FORMAT=WebAnno": "WebAnno TSV; export as CoNLL 2002 or CoNLL-U",
    rb'\[\s*\{\s*"|\[\s*\[\s*["\[]': "JSON, all in one array; give one record a line (jq -c '.[]')",
    rb"<\?xml|<!DOCTYPE|<\w+ +[\w:]+=[\"']": _XML_DESCRIPTION,
    rb"T\d+\t\S+ \d+ \d+": "brat's standoff annotation; give its directory, with the .txt files",
    rb"\d+\|t\|": f"PubTator; {_CONVERSION_HINT}",
    rb"\(\s*(?:\(\s*)?[A-Z][\w-]*\s+\([A-Z]": f"a treebank in brackets; {_CONVERSION_HINT}",
    rb"\S+ qid:\d+ \d+:": f"SVMlight's feature format; {_CONVERSION_HINT}",
    rb"\S+\t\w+\[-?\d\]=": "CRFsuite's feature format; give the columns that it was made from",
}
_INLINE_SPAN = re.compile(
    rb"<START:|<(\w{1,20})[^<>]{0,99}>[^<>]{1,200}</\1>|\[[^\[\]]{1,99}\](?:\(\w+\)|\{\")"
)
_XML_ELEMENT = re.compile(rb"</?\w+(?: [^<>]*)?>")
_BRACKETED_SPAN = re.compile(rb"\s(?:\([\w-]+)+\*(?!\S)")


def reject_unsupported_format(sample: FileSample) -> None:
    """Raise TaggerError, naming the format, if `sample` is in a known unsupported format."""
    source = sample.source
    for pattern, description in _DESCRIPTION_BY_PREFIX.items():
        if re.match(pattern, source.prefix):
            raise TaggerError(f"{source.name}, line 1: this is {description}")
    if not sample.is_complete:
        return
    texts = [row.text.strip() for row in sample.lines]
    if texts[:1] in ([b"["], [b"{"]) and re.match(rb'\{$|\{?\s*"[^"]*"\s*:', b"".join(texts[1:2])):
        raise source.make_error(
            "this is JSON over several lines; give one record a line (jq -c '.[]')"
        )
    asterisk_count = sum(b"*" in text for text in texts)
    if 2 * asterisk_count > len(texts) and any(map(_BRACKETED_SPAN.search, texts)):
        raise source.make_error(
            "this is CoNLL-2012 (OntoNotes), with spans in brackets; keep the words (column 3),"
            " and rewrite the entities (column 10) as labels: (PER* as B-PER, the rows up to *)"
            " as I-PER, and the others as O"
        )
    record_count = sum(text[:2] == b'{"' and text[-1:] == b"}" for text in texts)
    if 2 * record_count > len(texts) and source.prefix[:1] != b"{":
        raise source.make_error("is not a record, though JSON lines follow it; remove it")
    if source.prefix[:1] == b"<":
        tags = list(filter(_XML_ELEMENT.fullmatch, texts))
        if len(tags) > 1 and (source.is_labeled or any(tag[1:2] == b"/" for tag in tags)):
            raise source.make_error(f"this is {_XML_DESCRIPTION}")
    if not source.is_labeled:
        return
    inline_count = sum(text.count(b" ") > 2 and bool(_INLINE_SPAN.search(text)) for text in texts)
    if 3 * inline_count > len(texts):
        raise source.make_error(f"this is text with its spans marked inline; {_CONVERSION_HINT}")
