"""The types that describe how a file is read.

`ReadOptions` holds the user's options, and `TableSample` a file's first rows. Together they
determine the file's `ColumnMapping`. A model stores that of its training files as an `InputSchema`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tagger.corpus.layers import LayerRole, LayerSchema
from tagger.errors import TaggerError
from tagger.tokenization.tokenizer import Tokenizer

CONLLU_FIELDS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
LABEL_JOINER = "+"  # between the components of a label that joins several columns
LAYER_SEPARATOR = ","  # between the layers in `ReadOptions.label_column`
ALL_LAYERS = "all"  # as `ReadOptions.label_column`: a layer for every annotated column

# What separates fields. With BLANKS, rows hold both spaces and tabs, and either separates.
TAB, SPACE, BLANKS = "\t", " ", " \t"


class ReadOptions(NamedTuple):
    """A column is given by its number from 0, or by its name in a header, record or CoNLL-U."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    columns: tuple[int | str, ...] | None = None
    label_column: int | str | None = None  # also UPOS+FEATS, LEMMA,UPOS or all
    format: str | None = None  # a registered format name; by default it is detected
    sentence_column: int | str | None = None  # "none": only blank lines end sentences
    header: bool | None = None  # whether the first row names the columns
    label_names: tuple[str, ...] = ()  # of the labels 0, 1, 2 ...
    tokenizer: str | None = None  # one of `TOKENIZER_NAMES`; by default the model's own
    record: str | None = None  # of raw text: a line, a paragraph or a file
    keep_long_lines: bool = False  # a very long line is not split for tagging
    predictions: bool = False  # the labels to read are a system's, and may be the only column
    empty_records: str | None = None  # "keep" or "skip" a run of records that have no span
    keep_markup: bool = False  # lines of markup in raw text are copied, and not tokenized


class Row(NamedTuple):
    """One line of a file, with its line number."""

    line: int
    text: bytes
    is_sentence_start: bool = False


class TableSample(NamedTuple):
    """The first tokens of a file, in any format. The defaults describe a file without any."""

    name: str
    separator: str = TAB
    width: int = 0
    line: int = 0  # the first line that has this width
    rows: tuple[list[str], ...] = ()  # the fields of the first tokens
    is_sentence_start: tuple[bool, ...] = ()  # for each row
    names: tuple[str, ...] = ()  # of the columns, if they have any
    header: Row | None = None
    has_fields: bool = False  # the columns are fields of records, and by default only one is input

    def make_error(self, message: str, error_type: type[TaggerError] = TaggerError) -> TaggerError:
        """Create an error that names the file and `line`."""
        return error_type(f"{self.name}, line {self.line}: {message}")

    def with_sentences(self, sentences: Sequence[Sequence[list[str]]]) -> TableSample:
        """Return a copy whose rows are those of `sentences`."""
        return self._replace(
            rows=tuple(row for rows in sentences for row in rows),
            is_sentence_start=tuple(index == 0 for rows in sentences for index in range(len(rows))),
        )

    def get_column(self, column: int) -> list[str]:
        """Return the sampled values of `column`."""
        return [row[column] for row in self.rows]


class IdColumns(NamedTuple):
    """The columns that identify a token's position rather than describe it."""

    token: int | None = None  # the token index
    sentence: int | None = None
    document: int | None = None
    others: tuple[int, ...] = ()  # offsets, row numbers and the like

    @property
    def columns(self) -> set[int]:
        """The indices of all ID columns."""
        return {column for column in (*self[:3], *self.others) if column is not None}

    def map_columns(self, map_column: Callable[[int], int]) -> IdColumns:
        """Return a copy with `map_column` applied to each column index."""
        token, sentence, document = (
            None if column is None else map_column(column) for column in self[:3]
        )
        return IdColumns(token, sentence, document, tuple(map(map_column, self.others)))


class ColumnMapping(NamedTuple):
    """The columns to read from one file."""

    inputs: tuple[int, ...] = ()
    labels: tuple[int, ...] = ()  # read if `gold`; otherwise predictions may be written to them
    gold: bool = False  # whether the labels are read
    extra: int | None = None  # a column of allowed or of predicted labels
    id_columns: IdColumns = IdColumns()
    label_names: tuple[str, ...] = ()  # of the file's labels, if those are integers
    # The named layers, each with its columns in this file, if any. `labels` are the first of those.
    layers: tuple[LayerSchema, ...] = ()

    @property
    def label_columns(self) -> tuple[int, ...]:
        """The columns of all label layers."""
        return _list_label_columns(self.layers) or self.labels

    def get_layer_columns(self, name: str) -> tuple[int, ...]:
        """Return the columns of the layer `name`, which is "" if it is unnamed."""
        if not name:
            return self.labels
        return next((layer.columns for layer in self.layers if layer.name == name), ())

    def with_layers(self, layers: Iterable[LayerSchema]) -> ColumnMapping:
        """Return a copy that has the named `layers`, if there are any."""
        layers = tuple(layers)
        if not layers:
            return self
        labels = next((layer.columns for layer in layers if layer.columns), ())
        return self._replace(labels=labels, layers=layers)

    @property
    def word(self) -> int:
        """The first input or, for a model that reads none, the first column that is not an ID."""
        if self.inputs:
            return self.inputs[0]
        id_columns = self.id_columns.columns
        return min(set(range(len(id_columns) + 1)) - id_columns)

    @property
    def required_columns(self) -> list[int]:
        """Every column that will be read, the word first."""
        columns = (self.word, *self.inputs, *(self.label_columns if self.gold else ()), self.extra)
        return [column for column in dict.fromkeys(columns) if column is not None]


class DetectionHints(NamedTuple):
    """A model's labels and vocabulary, which help to identify a file's columns."""

    labels: frozenset[str] = frozenset()
    # Computes the fraction of some words that occurred in the training data.
    vocabulary_coverage: Callable[[Sequence[str]], float] | None = None
    tokenizer: Tokenizer | None = None
    # The labels of each of several layers, by name; empty for a layer that predicts lemmas.
    layer_labels: Mapping[str, frozenset[str]] = frozendict()


class InputSchema(NamedTuple):
    """The role of each column of a model's training files, numbered as in those files."""

    width: int
    inputs: tuple[int, ...]  # the word comes first
    labels: tuple[int, ...]
    format: str = "columns"  # a registered format name
    id_columns: IdColumns = IdColumns()
    separator: str | None = None  # None if there was no file
    # (column, its most frequent values), for the inputs and labels that have few values.
    profile: tuple[tuple[int, tuple[str, ...]], ...] = ()
    is_upos: bool = False  # whether the labels are universal POS tags
    names: tuple[str, ...] = ()
    has_fields: bool = False  # as in `TableSample`
    label_names: tuple[str, ...] = ()
    has_spaced_words: bool = False  # whether words hold spaces
    has_records: bool = False  # whether the files held texts with spans
    is_segmentation: bool = False  # whether those spans were the words
    target: str = ""  # the name that Label Studio's results give to the text
    offset_unit: str = ""  # of the exports: "code-point" or "utf-16"; empty if they did not show it
    controls: tuple[tuple[str, str], ...] = ()  # (span type, Label Studio control), if several
    has_id_input: bool = False  # whether `--columns` put an index or ID in the word's position
    hints: DetectionHints = DetectionHints()  # not stored: the model supplies it
    has_explicit_inputs: bool = False  # not stored: whether `--columns` selected the inputs
    # In the order of output; empty for one unnamed layer. `labels` and `is_upos` are the first's.
    layers: tuple[LayerSchema, ...] = ()

    @classmethod
    def create_default(cls, input_count: int) -> InputSchema:
        """Create the schema of `input_count` input columns followed by the label."""
        return cls(input_count + 1, tuple(range(input_count)), (input_count,))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> InputSchema:
        """Invert `to_json`. Raises KeyError, TypeError or ValueError for invalid `fields`."""
        if "indexed" in fields:
            fields = _migrate_format_1(fields)
        token, sentence, document, others = fields["keys"]
        schema = cls(
            width=int(fields["width"]),
            inputs=tuple(map(int, fields["inputs"])),
            labels=tuple(map(int, fields["labels"])),
            format=str(fields["format"]),
            id_columns=IdColumns(token, sentence, document, others).map_columns(int),
            separator=fields["separator"] and str(fields["separator"]),
            profile=tuple(
                (int(column), tuple(map(str, values))) for column, values in fields["profile"]
            ),
            is_upos=bool(fields["upos"]),
            names=tuple(map(str, fields["names"])),
            has_fields=bool(fields["has_fields"]),
            label_names=tuple(map(str, fields["label_names"])),
            has_spaced_words=bool(fields["spaced"]),
            has_records=bool(fields.get("of_texts")),
            is_segmentation=bool(fields.get("segments")),
            target=str(fields.get("target", "")),
            offset_unit=str(fields.get("offset_unit", "")),
            controls=tuple(
                (str(name), str(control)) for name, control in fields.get("controls", ())
            ),
            has_id_input=bool(fields.get("has_id_input")),
            layers=tuple(map(LayerSchema.from_json, fields.get("layers", ()))),
        )
        used_columns = [*schema.inputs, *schema.labels, *schema.id_columns.columns]
        used_columns += schema.label_columns
        if not schema.labels or min(used_columns) < 0 or max(used_columns) >= schema.width:
            raise ValueError("a column is out of range")
        if len(schema.names) not in (0, schema.width):
            raise ValueError("the number of names differs from the number of columns")
        return schema

    def to_json(self) -> dict[str, Any]:
        """Serialize to the model header's `layout` field. The keys are a file format."""
        ids = self.id_columns
        return {
            "width": self.width,
            "inputs": self.inputs,
            "labels": self.labels,
            "format": self.format,
            "keys": (ids.token, ids.sentence, ids.document, ids.others),
            "separator": self.separator,
            "profile": self.profile,
            "upos": self.is_upos,
            "names": self.names,
            "has_fields": self.has_fields,
            "label_names": self.label_names,
            "spaced": self.has_spaced_words,
            "of_texts": self.has_records,
            "segments": self.is_segmentation,
            "target": self.target,
            "offset_unit": self.offset_unit,
            "controls": self.controls,
            "has_id_input": self.has_id_input,
            "layers": [layer.to_json() for layer in self.layers],
        }

    def to_mapping(self) -> ColumnMapping:
        """Return the mapping that reads a training file with exactly these columns."""
        return ColumnMapping(
            self.inputs,
            self.labels,
            True,
            None,
            self.id_columns,
            self.label_names,
            self.column_layers,
        )

    def select_layer(self, name: str) -> InputSchema:
        """Return the schema of a model that has only the layer `name`, if `layers` lists it."""
        for layer in self.layers:
            if layer.name == name:
                labels = self.hints.layer_labels.get(name, self.hints.labels)
                hints = self.hints._replace(labels=labels, layer_labels=frozendict())
                return self._replace(
                    labels=layer.columns or self.labels,
                    is_upos=layer.is_upos,
                    hints=hints,
                    layers=(),
                )
        return self

    @property
    def label_columns(self) -> tuple[int, ...]:
        """The columns of all label layers."""
        return _list_label_columns(self.layers) or self.labels

    @property
    def column_layers(self) -> tuple[LayerSchema, ...]:
        """The named layers that are read from columns, rather than derived from spans."""
        return tuple(layer for layer in self.layers if layer.columns)

    @property
    def known_tags(self) -> frozenset[str]:
        """The model's labels, and the most common values of its other tag columns."""
        return self.hints.labels.union(*(values for _, values in self.profile))

    @property
    def input_count(self) -> int:
        """The number of input columns."""
        return len(self.inputs)

    @property
    def has_known_width(self) -> bool:
        """Whether `width` is exact. CRF++ models record only the columns that they read."""
        return self.format != "crf++"

    def limit_inputs(self, count: int) -> InputSchema:
        """Return a copy with only the first `count` inputs."""
        return self._replace(inputs=self.inputs[:count])

    def list_roles(self) -> list[str]:
        """Return the name of each column's role."""
        id_roles = ("token index", "sentence id", "document id")
        role_by_column = dict(zip(self.id_columns[:3], id_roles, strict=True))
        role_by_column |= dict.fromkeys(self.inputs, "input")
        role_by_column |= dict.fromkeys(self.inputs[:1], "word")
        role_by_column |= dict.fromkeys(self.label_columns, "label")
        for layer in self.layers:
            if layer.role is LayerRole.LEMMAS:
                role_by_column |= dict.fromkeys(layer.columns, "lemma")
        return [role_by_column.get(column, "unused") for column in range(self.width)]

    def describe(self) -> str:
        """Return the roles in one line, omitting the unused fields of a record format."""
        return ", ".join(
            f"{format_column(column, self.names)} {role}"
            for column, role in enumerate(self.list_roles())
            if role != "unused" or not self.has_fields
        )


def _list_label_columns(layers: Sequence[LayerSchema]) -> tuple[int, ...]:
    return tuple(column for layer in layers for column in layer.columns)


def _migrate_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    names = CONLLU_FIELDS if fields["format"] == "conllu" else ()
    keys = IdColumns(0 if fields["indexed"] else None)
    return fields | {
        "keys": keys,
        "names": names,
        "has_fields": bool(names),
        "label_names": (),
        "spaced": False,
    }


def format_column(column: int, names: Sequence[str]) -> str:
    """Format a column index, with its name if it has one."""
    name = names[column][:40] if names else ""
    return f"{column} ({name if name.isprintable() else repr(name)})" if name else str(column)


def format_column_count(count: int) -> str:
    """Format `count` as "1 column" or "N columns"."""
    return "1 column" if count == 1 else f"{count} columns"
