"""Template files and presets: their lines, their settings and the resources that they name."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
lazy from importlib.resources import files

from tagger.errors import TaggerError
from tagger.features.templates.filters import DOCUMENT_FILTERS
from tagger.features.templates.resources import (
    DICTIONARY,
    FREQUENCIES,
    VALUE_SCALES,
    FrequencyTable,
    PhraseTrie,
    build_dictionary,
    get_readable_phrases,
    parse_table,
    parse_value_scales,
    redact_dictionary,
)
from tagger.features.templates.syntax import Filter, TemplateLine, make_intercept_line, parse_line
from tagger.io.files import PathLike
lazy from tagger.encoder.encoder import Encoder
lazy from tagger.features.dense.word_vectors import WordVectors
lazy from tagger.features.lookups import expand_lookups

PRESETS = ("pos", "morph", "ner", "chunk", "char", "hmm")
_OPTIONAL_COLUMNS, _OPTIONAL_VECTORS = "optional-columns", "optional-vectors"
HIDE_RARE_STRINGS = "hide-rare-strings"
_TEMPLATE_SETTINGS = (_OPTIONAL_COLUMNS, _OPTIONAL_VECTORS, HIDE_RARE_STRINGS)


class Template:
    """An immutable feature template: parsed lines, settings and the text of each resource."""

    def __init__(
        self,
        name: str,
        lines: Iterable[TemplateLine],
        resources: Mapping[str, str] | None = None,
        settings: Mapping[str, tuple[str, str]] | None = None,
        vectors: WordVectors | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        self.name = name
        self.vectors = vectors
        self.encoder = encoder
        self.lines = tuple(lines)
        self.resources = dict(resources or {})
        self.settings = dict(settings or {})  # name -> (value, location)
        value, location = self.settings.get(HIDE_RARE_STRINGS, ("no", name))
        if value not in ("yes", "no"):
            raise TaggerError(f"{location}: {HIDE_RARE_STRINGS} must be yes or no, not {value!r}")
        self.hides_rare_strings = value == "yes"
        macros = [macro for line in self.lines for macro in line.all_macros]
        filters = {view_filter for macro in macros for view_filter in macro.view.filters}
        self.column_count = 1 + max((macro.view.column for macro in macros), default=0)
        self.reads_documents = any(view_filter.name in DOCUMENT_FILTERS for view_filter in filters)
        self.reads_vectors = any(line.vector_macro for line in self.lines)
        self.reads_encoder = any(line.encoder_macro for line in self.lines)
        self.has_values = any(line.value_macros for line in self.lines)
        self.has_pairwise_macros = any(line.is_pairwise and line.all_macros for line in self.lines)
        self.reads_frequencies = any(view_filter.kind == "frequencies" for view_filter in filters)
        self.reads_dictionary = any(view_filter.kind == "dictionary" for view_filter in filters)
        self.frequencies = FrequencyTable(self.resources.get(FREQUENCIES, "{}"))
        self.value_scales = parse_value_scales(self.resources.get(VALUE_SCALES, "{}"))
        self.arguments = {
            view_filter: self._resolve_argument(view_filter) for view_filter in filters
        }

    def _resolve_argument(self, view_filter: Filter) -> Any:
        """Return the argument for the filter's function, replacing a resource name by its data."""
        if view_filter.kind == "table":
            return parse_table(self.resources[view_filter.argument], view_filter.argument)
        if view_filter.kind == "list":
            return PhraseTrie(self.resources[view_filter.argument])
        if view_filter.kind == "dictionary":
            return PhraseTrie(self.resources.get(DICTIONARY, ""), has_hashes=True)
        return self.frequencies if view_filter.kind == "frequencies" else view_filter.argument

    def _is_enabled(self, setting: str) -> bool:
        return setting in self.settings and self.settings[setting][0] == "yes"

    @property
    def options(self) -> dict[str, tuple[str, str]]:
        """The settings that are training options."""
        return {key: value for key, value in self.settings.items() if key not in _TEMPLATE_SETTINGS}

    def restrict_to_columns(self, column_count: int) -> Template:
        """Return the template for data with `column_count` input columns.

        A line that reads a later column is an error, or is dropped if `optional-columns` is set.
        """
        for line in self.lines:
            column = line.max_column
            if column >= column_count and not self._is_enabled(_OPTIONAL_COLUMNS):
                reason = "the label" if column == column_count else "which the data lacks"
                inputs = f"inputs are 0 to {column_count - 1}"
                if column_count == 1:
                    inputs = "only input is column 0"
                raise TaggerError(
                    f"{line.location}: reads column {column}, {reason}; "
                    f"the {inputs} (see --columns)"
                )
        return self.drop_columns_from(column_count)

    def drop_columns_from(self, column: int) -> Template:
        """Return the template without the lines that read `column` or a later one."""
        lines = [line for line in self.lines if line.max_column < column]
        return self._with_lines_and_resources(lines, {})

    def with_settings(self, values: Mapping[str, str]) -> Template:
        """Return the template with these `#:` settings, replacing any of the same name."""
        settings = self.settings | {name: (value, self.name) for name, value in values.items()}
        return Template(self.name, self.lines, self.resources, settings, self.vectors, self.encoder)

    def select_lines(self, indices: Iterable[int]) -> Template:
        """Return the template with only these lines, in this order."""
        return self._with_lines_and_resources([self.lines[index] for index in indices], {})

    def with_frequencies(
        self, counts: Mapping[str, int], initial_template: Template | None
    ) -> Template:
        """Return the template with the `frequency` table of `initial_template` plus `counts`."""
        initial_table = initial_template.frequencies if initial_template else FrequencyTable()
        table = initial_table.format_merged(counts)
        return self._with_lines_and_resources(self.lines, {FREQUENCIES: table})

    def with_dictionary(
        self, spans: Iterable[Sequence[str]], initial_template: Template | None
    ) -> Template:
        """Return the template with the `dictionary` of `initial_template` plus repeated `spans`."""
        initial_dictionary = (
            initial_template.resources.get(DICTIONARY, "") if initial_template else ""
        )
        return self._with_lines_and_resources(
            self.lines, {DICTIONARY: build_dictionary(spans, initial_dictionary)}
        )

    def with_resources(self, resources: Mapping[str, str]) -> Template:
        """Return the template with `resources` added, replacing any of the same name."""
        return self._with_lines_and_resources(self.lines, resources)

    def get_readable_phrases(self) -> list[str]:
        """Return the entries of the `dictionary` filter that are not hidden."""
        return get_readable_phrases(self.resources.get(DICTIONARY, ""))

    def redact(self, public_words: Collection[str], public_phrases: Collection[str]) -> Template:
        """Return the template with its non-public words and dictionary phrases hashed."""
        resources = {}
        if FREQUENCIES in self.resources:
            resources[FREQUENCIES] = self.frequencies.format_redacted(public_words)
        if DICTIONARY in self.resources:
            resources[DICTIONARY] = redact_dictionary(self.resources[DICTIONARY], public_phrases)
        return self.with_resources(resources)

    def with_value_scales(self, scales: Mapping[str, tuple[float, float]]) -> Template:
        """Return the template in which each %v line has the value (v - center) / scale.

        So that centering does not restrict the model, each such line gets an intercept line without
        %v, unless the template already has a line with the same %x macros.
        """
        lines = list(self.lines)
        for line in self.lines:
            intercept_keys = [
                (other.is_pairwise, other.macros) for other in lines if not other.value_macros
            ]
            if (line.is_pairwise, line.macros) not in intercept_keys:
                lines.append(make_intercept_line(line))
        resources = {VALUE_SCALES: json.dumps(scales, sort_keys=True)}
        return self._with_lines_and_resources(lines, resources)

    def with_clusters(self, path: PathLike) -> Template:
        """Return the template plus the lines of clusters.template, for the table at `path`."""
        text = _read_resource(path)
        parse_table(text, str(path))  # so that an error names the user's file
        cluster_lines, _ = _parse_lines(read_preset("clusters"), "preset clusters")
        cluster_lines, resources = expand_lookups(cluster_lines, {"clusters": text})
        return self._with_lines_and_resources([*self.lines, *cluster_lines], resources)

    def with_extra_lines(self, text: str) -> Template:
        """Return the template plus the lines of `text`, which must not need a resource."""
        lines, _ = _parse_lines(text, self.name)
        return self._with_lines_and_resources([*self.lines, *lines], {})

    def with_vectors(self, vectors: WordVectors | None) -> Template:
        """Return the template with `vectors`, adding vectors.template if no line has %e.

        Without vectors, a %e line is an error, or is dropped if `optional-vectors` is set.
        """
        lines = list(self.lines)
        if vectors and not self.reads_vectors:
            lines += _parse_lines(read_preset("vectors"), "preset vectors")[0]
        elif not vectors and self.reads_vectors:
            if not self._is_enabled(_OPTIONAL_VECTORS):
                location = next(line.location for line in lines if line.vector_macro)
                raise TaggerError(f"{location}: %e needs word vectors; give --vectors FILE")
            lines = [line for line in lines if not line.vector_macro]
        return Template(self.name, lines, self.resources, self.settings, vectors, self.encoder)

    def with_encoder(self, encoder: Encoder | None) -> Template:
        """Return the template with `encoder`, adding encoder.template if no line has %h."""
        lines = list(self.lines)
        if encoder and not self.reads_encoder:
            lines += _parse_lines(read_preset("encoder"), "preset encoder")[0]
        elif not encoder and self.reads_encoder:
            location = next(line.location for line in lines if line.encoder_macro)
            raise TaggerError(f"{location}: %h needs an encoder; give --encoder NAME_OR_DIRECTORY")
        return Template(self.name, lines, self.resources, self.settings, self.vectors, encoder)

    def cache_encoder_states(self) -> AbstractContextManager[None]:
        """Return a context in which the encoder, if there is one, encodes each sentence once."""
        return self.encoder.cache_states() if self.encoder else nullcontext()

    def _with_lines_and_resources(
        self, lines: Iterable[TemplateLine], extra_resources: Mapping[str, str]
    ) -> Template:
        resources = {**self.resources, **extra_resources}
        return Template(self.name, lines, resources, self.settings, self.vectors, self.encoder)


def load_template(name: PathLike) -> Template:
    """Load a preset by name, or a template file. `./ner` is a file, and `ner` is the preset."""
    if name in PRESETS:
        return parse_template(read_preset(str(name)), f"preset {name}")
    if not Path(name).exists():
        raise TaggerError(f"{name}: no such template file or preset ({', '.join(PRESETS)})")
    return parse_template(read_normalized_text(name), str(name), Path(name).parent)


def parse_template(text: str, name: str = "template", directory: Path = Path()) -> Template:
    """Parse the text of a template, and read its resource files relative to `directory`."""
    lines, settings = _parse_lines(text, name)
    if not lines:
        raise TaggerError(f"{name}: has no U or B line; a minimal template is U0:%x[0,0]")
    resources = {}
    for line in lines:
        filters = [view_filter for macro in line.all_macros for view_filter in macro.view.filters]
        for view_filter in filters:
            file_name = view_filter.argument
            if view_filter.kind in ("table", "list") and file_name not in resources:
                path = directory / file_name
                if "\0" in file_name or not path.is_file():
                    raise TaggerError(
                        f"{line.location}: there is no file {str(path)!r}; "
                        "give its path relative to the template's directory"
                    )
                resources[file_name] = _read_resource(path)
    lines, resources = expand_lookups(lines, resources)
    return Template(name, lines, resources, settings)


def read_normalized_text(path: PathLike) -> str:
    """Read a UTF-8 file and normalize it to NFC, like a corpus."""
    try:
        return unicodedata.normalize("NFC", Path(path).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise TaggerError(f"{path}, line {line_number}: is not UTF-8; save it as UTF-8") from None


def _read_resource(path: PathLike) -> str:
    text = read_normalized_text(path)
    if not text.strip():
        raise TaggerError(f"{path}: is empty; give a table or a list with one entry per line")
    return text


def _parse_lines(text: str, name: str) -> tuple[list[TemplateLine], dict[str, tuple[str, str]]]:
    """Return the `U` and `B` lines, and the (value, location) of each `#:` setting."""
    lines, settings = [], {}
    for line_number, line in enumerate(text.split("\n"), 1):
        line = line.strip().lstrip("\ufeff")
        location = f"{name}, line {line_number}"
        if line.startswith("#:"):
            match = re.fullmatch(r"#:\s*([\w.-]+)\s*=\s*([^\s#]+)\s*(#.*)?", line)
            if not match:
                raise TaggerError(f"{location}: write a setting as `#: name = value`")
            settings[match[1].lower().replace("_", "-")] = (match[2], location)
        elif line and not line.startswith("#"):
            lines.append(parse_line(line, location))
    return lines, settings


def read_preset(name: str) -> str:
    """Return the text of the template `name` that is distributed with the package."""
    package = files("tagger")
    directory = package / "templates"
    if not directory.is_dir():  # in a source checkout, the directory is next to the package
        directory = package / ".." / "templates"
    text = (directory / f"{name}.template").read_text(encoding="utf-8")
    return unicodedata.normalize("NFC", text)
