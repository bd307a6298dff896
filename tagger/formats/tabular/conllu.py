"""Reading CoNLL-U, and CoNLL-U Plus, whose first line declares its columns."""

import re
from collections.abc import Sequence
from typing import override

from tagger.arrays import Array
from tagger.arrays.strings import to_text
from tagger.corpus.layers import LayerSchema
from tagger.formats.detection.sampling import FileSample
from tagger.formats.detection.tabular import COLUMNS_DECLARATION
from tagger.formats.schema import thresholds
from tagger.formats.schema.header_stage import find_by_stored_names
from tagger.formats.schema.input_schema import (
    CONLLU_FIELDS,
    LABEL_JOINER,
    LAYER_SEPARATOR,
    ColumnMapping,
    IdColumns,
    InputSchema,
    TableSample,
)
from tagger.formats.schema.option_stage import is_all_layers_request, parse_column, parse_labels
from tagger.formats.schema.resolver import require_gold_layers, resolve_model_columns
from tagger.formats.schema.statistics import TableStatistics
from tagger.formats.schema.validation import EVAL_MODEL_HINT
from tagger.formats.tabular.columns import ColumnsReader
from tagger.formats.tabular.conllu_fields import format_attribute_key, get_default_field
from tagger.formats.tabular.fields import FieldTable, LineType
from tagger.formats.tabular.reader import TokenReader
from tagger.formats.tabular.token_table import TokenTable
from tagger.io.chunks import Chunk
lazy from tagger.formats.schema.layer_stage import find_named_layers

_TAG_FIELDS = ("LEMMA", "UPOS", "XPOS", "FEATS")
_MAX_STRAY_FRACTION = 0.001  # of the lines; treebanks have a few values in otherwise empty fields


def find_field(table: TableSample, name: str) -> int | None:
    """Return the index of the column `name`, or None if `table` lacks it."""
    return table.names.index(name) if name in table.names else None


class ConlluReader(ColumnsReader):
    """Reads columns that are identified by their field names."""

    @override
    def _sample_table(self, sample: FileSample) -> TableSample:
        table = super()._sample_table(sample)
        self.has_quoted_fields = False
        self.has_spacing |= not self.source.is_labeled  # read only for output that shows spacing
        declaration = COLUMNS_DECLARATION.match(self.source.first_row.text)
        names = tuple(to_text(declaration[1]).split()) if declaration else CONLLU_FIELDS
        if table.width not in (0, len(names)):
            raise table.make_error(
                f"has {table.width} columns, but should have {len(names)}: {' '.join(names)[:200]};"
                " declare them in a first line `# global.columns = ...`"
            )
        return table._replace(names=names if table.width else (), has_fields=True)

    @override
    def infer_schema(self) -> InputSchema:
        """Use UPOS as the label by default, unless a custom column holds span labels."""
        upos_column = find_field(self.table, "UPOS")
        if self.options.label_column is None and upos_column is not None:
            statistics = TableStatistics(self.table)
            span_columns = [
                column
                for column, name in enumerate(self.table.names)
                if name not in CONLLU_FIELDS
                and (statistics[column].has_span_prefixes or statistics[column].is_all_outside)
            ]
            if span_columns:
                raise statistics.create_ambiguity_error([*span_columns, upos_column])
            self.options = self.options._replace(label_column="UPOS")
        elif is_all_layers_request(self.table, self.options):
            self.options = self.options._replace(label_column=self._list_annotated_layers())
        return TokenReader.infer_schema(self)._replace(id_columns=self._get_id_columns())

    @override
    def map_model_columns(
        self, schema: InputSchema, allowed_column: int | None = None
    ) -> ColumnMapping:
        table, gold = self.table, self.source.is_labeled
        if table.width and schema.input_count > 1 and not (schema.names or self.options.columns):
            raise self.make_error(
                f"this is CoNLL-U, but the model reads {schema.input_count} columns of a plain"
                " column file; name its fields with --columns, such as --columns FORM,UPOS"
            )
        mapping = resolve_model_columns(table, self.options, schema, False, allowed_column)
        if not table.width:  # a labeled file without tokens is already rejected
            return mapping
        if schema.column_layers:
            mapping = mapping._replace(gold=gold, id_columns=self._get_id_columns())
            if self.options.label_column is None or is_all_layers_request(table, self.options):
                mapping = mapping.with_layers(self._find_layer_fields(schema, mapping))
            return require_gold_layers(table, mapping)
        labels = parse_labels(table, self.options)
        labels = labels or find_by_stored_names(table, schema, schema.labels)
        if not labels and schema.is_upos and "UPOS" in table.names:
            labels = (table.names.index("UPOS"),)
        labels = labels or tuple(
            column for column in mapping.labels if table.names[column] not in CONLLU_FIELDS
        )
        if gold and not labels:
            raise self.make_error(
                "this is CoNLL-U, but the model was trained on other files;"
                " name the column of gold labels with --label-column"
            )
        return ColumnMapping(mapping.inputs, labels, gold, allowed_column, self._get_id_columns())

    @override
    def parse_chunk(self, chunk: Chunk, document_starts: Sequence[int]) -> TokenTable:
        parsed = super().parse_chunk(chunk, document_starts)
        self._reject_other_declarations(chunk, parsed)
        misc_column = find_field(self.table, "MISC")
        if misc_column is not None and not self.mapping.gold:
            misc = parsed.get_column(misc_column)
            attributes = misc.take(misc.lengths > 1).join_bytes().tobytes()
            if any(key in attributes for key in (b"Prob=", b"Label=", b"Prob[", b"Label[")):
                cleaned = self._remove_old_predictions(chunk, misc_column)
                parsed = super().parse_chunk(cleaned, document_starts)
        id_column = find_field(self.table, "ID")
        if id_column is not None:
            ids = parsed.get_column(id_column)
            is_restart = (ids.lengths == 1) & (ids.buffer.take(ids.starts) == ord("1"))
            is_restart[parsed.lengths.cumsum() - parsed.lengths] = False
            if is_restart.any():
                line = int(parsed.token_lines[is_restart.argmax()])
                raise chunk.make_error(
                    line, "word 1 is inside a sentence; put a blank line before it"
                )
        return parsed

    @override
    def _map_scoring_columns(self) -> ColumnMapping:
        raise self.make_error(
            f"CoNLL-U cannot store both gold and predicted labels; {EVAL_MODEL_HINT}"
        )

    @override
    def _get_id_columns(self) -> IdColumns:
        return IdColumns(find_field(self.table, "ID"))

    @override
    def _get_boundary_columns(self) -> IdColumns:
        return IdColumns()

    @override
    def _mark_headers(self, fields: FieldTable, line_types: Array) -> None:
        if self.table.header:
            super()._mark_headers(fields, line_types)

    def _list_annotated_layers(self) -> str:
        """Return the `label_column` that selects every annotated field that is not an input."""
        table = self.table
        inputs = {parse_column(table, name, "--columns") for name in self.options.columns or ()}
        names = [
            name
            for column, name in enumerate(table.names)
            if (name in _TAG_FIELDS or name not in CONLLU_FIELDS)
            and column not in inputs
            and self._is_annotated(column)
        ]
        if not names:
            raise self.make_error(
                f"none of the fields {', '.join(_TAG_FIELDS)} is annotated; name another one with"
                " --label-column"
            )
        if "UPOS" in names and "FEATS" in names:
            names.remove("FEATS")
            names[names.index("UPOS")] = f"UPOS{LABEL_JOINER}FEATS"
        return LAYER_SEPARATOR.join(names)

    def _is_annotated(self, column: int) -> bool:
        """Return whether `column` has values other than `_`, besides strays in a standard field."""
        values = self.table.get_column(column)
        if len(values) - values.count("_") >= thresholds.MIN_PATTERN_ROWS:
            return True
        value = re.compile(rb"(?m)^(?!#)(?:[^\t\n]*\t){%d}(?!_?\s)" % column)
        value_count = line_count = 0
        for chunk in self.source.peek_line_chunks():
            value_count += len(value.findall(chunk.data))
            line_count += chunk.data.count(b"\n")
        is_standard = self.table.names[column] in CONLLU_FIELDS
        return value_count > (_MAX_STRAY_FRACTION * line_count if is_standard else 0)

    def _find_layer_fields(self, schema: InputSchema, mapping: ColumnMapping) -> list[LayerSchema]:
        """Find each layer's fields by name or content. A gold field that is all `_` is absent."""
        table = self.table
        layers = []
        used_columns = set(mapping.inputs)
        for named, matched in zip(find_named_layers(table, schema), mapping.layers, strict=True):
            columns = named.columns
            field = find_field(table, get_default_field(named))
            if not columns and field is not None and field not in used_columns:
                columns = (field,)
            if not columns and all(table.names[i] not in CONLLU_FIELDS for i in matched.columns):
                columns = matched.columns
            if mapping.gold and not any(map(self._is_annotated, columns)):
                columns = ()
            used_columns.update(columns)
            layers.append(named._replace(columns=columns))
        return layers

    def _reject_other_declarations(self, chunk: Chunk, parsed: TokenTable) -> None:
        fields = parsed.fields
        lines = (parsed.line_types == LineType.COMMENT).nonzero()[0]
        third_bytes = fields.buffer.take(fields.line_starts[lines] + 2, mode="clip")
        lines = lines[third_bytes == ord("g")]
        for line, text in zip(lines.tolist(), fields.get_lines(lines).to_list(), strict=True):
            match = COLUMNS_DECLARATION.match(text.encode())
            if match and self.table.width and tuple(to_text(match[1]).split()) != self.table.names:
                raise chunk.make_error(line, "declares other columns; give the files one by one")

    def _remove_old_predictions(self, chunk: Chunk, misc_column: int) -> Chunk:
        """Remove the MISC attributes of a previous tagging, which new ones would contradict."""
        names = [layer.name for layer in self.source.schema.layers] if self.source.schema else []
        label_keys = [
            f"{format_attribute_key('Label', name)}=".encode()
            for name in names or [""]
            if not self.mapping.get_layer_columns(name)
        ]
        keys = (b"Prob=", b"Prob[", *label_keys)

        def remove_attributes(match: re.Match[bytes]) -> bytes:
            attributes = [item for item in match[2].split(b"|") if not item.startswith(keys)]
            return match[1] + (b"|".join(attributes) or b"_")

        pattern = rb"(?m)^(?!# )((?:[^\t\n]*\t){%d})([^\t\r\n=]*=[^\t\r\n]*)" % misc_column
        return chunk._replace(data=re.sub(pattern, remove_attributes, chunk.data))
