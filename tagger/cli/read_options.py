"""The options of every command that reads data, gathered into one argument, `reading`."""

import json
import os
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from tagger.errors import TaggerError
from tagger.formats.registry import FORMATS, get_format_by_name
from tagger.formats.schema.input_schema import ReadOptions
from tagger.io.chunks import BLOCK_BYTES, read_utf8_blocks, resolve_codec
from tagger.tokenization.tokenizer import TOKENIZER_NAMES

type Command = Callable[..., Any]
_DELIMITER_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def add_read_options(command: Command) -> Command:
    """Add the input options to a click `command`, which receives them as `reading`."""

    @click.option(
        "--input-format",
        metavar="NAME",
        help=f"{', '.join(FORMATS)}.  [default: recognised]",
    )
    @click.option(
        "--columns",
        metavar="I,J",
        help="The columns that templates see as 0, 1, ..., by number from 0 or by name."
        "  [default: the word, and other inputs before the label]",
    )
    @click.option(
        "--label-column",
        metavar="I|NAME",
        help="The column of labels, by number or by name; UPOS+FEATS joins two. LEMMA,UPOS gives a"
        " layer for each, and all for every annotated column."
        "  [default: recognised; UPOS]",
    )
    @click.option(
        "--sentence-column",
        metavar="I|NAME",
        help="A sentence ends where this column changes; with none, only at blank lines."
        "  [default: recognised]",
    )
    @click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first row names the columns.  [default: recognised]",
    )
    @click.option(
        "--label-names",
        metavar="A,B|FILE",
        help="The names of the labels 0, 1, ...: a list, or a file with one a line or in JSON.",
    )
    @click.option(
        "--encoding", default="utf-8", show_default=True, metavar="NAME", help="Of the data files."
    )
    @click.option(
        "--delimiter",
        metavar="CHAR",
        help="What separates the columns, such as , or tab; fields may then be quoted as in CSV."
        "  [default: recognised]",
    )
    @click.option(
        "--tokenizer",
        type=click.Choice(TOKENIZER_NAMES),
        help="How text is tokenised.  [default: as the training data was]",
    )
    @click.option(
        "--empty-records",
        type=click.Choice(["keep", "skip"]),
        help="For a run of records without spans that is too long to be chance: keep them as"
        " texts without entities, or skip them as unlabelled.  [default: an error]",
    )
    @wraps(command)
    def run_with_read_options(
        *args: Any, encoding: str, delimiter: str | None, **kwargs: Any
    ) -> Any:
        resolve_codec(encoding)
        columns, format_name, names = map(kwargs.pop, ("columns", "input_format", "label_names"))
        reading = ReadOptions(
            encoding,
            _DELIMITER_NAMES.get(delimiter.lower(), delimiter) if delimiter else delimiter,
            None if columns is None else tuple(columns.split(",")),
            kwargs.pop("label_column"),
            get_format_by_name(format_name).name if format_name else None,
            kwargs.pop("sentence_column"),
            kwargs.pop("header"),
            _parse_label_names(names) if names else (),
            kwargs.pop("tokenizer"),
            empty_records=kwargs.pop("empty_records"),
        )
        return command(*args, reading=reading, **kwargs)

    return run_with_read_options


def _parse_label_names(argument: str) -> tuple[str, ...]:
    """Parse a comma-separated list, or a file: lines, a JSON list, `id2label` or its inverse."""
    names: Any = argument.split(",")
    if "," not in argument or os.path.isfile(argument):  # noqa: PTH113 (a long list is too long a path)
        text = b"".join(read_utf8_blocks(argument, "utf-8-sig", BLOCK_BYTES)).decode()
        try:
            names = (
                json.loads(text) if text.lstrip()[:1] in ("[", "{") else text.strip().splitlines()
            )
        except ValueError, RecursionError:
            names = None
    if isinstance(names, dict):
        names = names.get("id2label", names)
    if isinstance(names, dict):
        name_by_id = {}
        for key, value in names.items():
            label_id, name = (key, value) if key.isdecimal() else (str(value), key)
            name_by_id[label_id] = name
        names = [name_by_id.get(str(index)) for index in range(len(names))]
    are_strings = isinstance(names, list) and all(
        isinstance(name, str) and name.strip() for name in names
    )
    if not are_strings or not names or len({name.strip() for name in names}) < len(names):
        raise TaggerError(
            f"--label-names {argument[:60]}: give one distinct name for each of 0, 1, ..."
        )
    return tuple(name.strip() for name in names)
