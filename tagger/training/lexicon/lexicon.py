"""A lexicon whose columns are matched to the layers of the training data."""

from typing import NamedTuple

from tagger.corpus.layers import LayerRole, LayerSchema
from tagger.errors import TaggerError
from tagger.formats.lexicon_file import LexiconTable, read_lexicon
from tagger.formats.schema.input_schema import InputSchema
from tagger.io.files import PathLike
from tagger.labels.encoder import LabelEncoder
from tagger.messages import log_info
from tagger.optimizers.problem import Learner
from tagger.training.extraction import TrainingDataSource
from tagger.training.lemmas.tables import Entry
from tagger.training.lexicon.matching import (
    LayerLexicon,
    find_lemma_column,
    list_lemma_entries,
    match_tag_layer,
    validate_form_column,
)


class Lexicon(NamedTuple):
    """The readings of a lexicon for each layer that it applies to."""

    name: str  # of the file
    tag_layers: dict[tuple[int, ...], LayerLexicon]  # by the layer's columns in the training files
    lemma_entries: list[Entry]

    def validate_layer(self, schema: InputSchema, encoder: LabelEncoder, learner: Learner) -> None:
        """Reject the layer of `schema` if the lexicon has its labels but cannot score them."""
        if schema.labels not in self.tag_layers:
            return
        if encoder.scheme:
            raise TaggerError(
                f"{self.name}: a lexicon lists tags and lemmas, but these labels mark spans; put"
                " known names in a word list, for the template filter list:"
            )
        if not learner.has_probabilities:
            raise TaggerError(
                "a lexicon's tags are weighed against probabilities, which this algorithm does not"
                " give; use -a crf, or leave out --lexicon"
            )


def load_lexicon(lexicon: Lexicon | PathLike, source: TrainingDataSource) -> Lexicon:
    """Read the file `lexicon`, and match its columns to the layers of `source`."""
    if isinstance(lexicon, Lexicon):
        return lexicon
    schema, corpus = source.schema, source.sample
    table = read_lexicon(lexicon, schema.names)
    validate_form_column(table, corpus.columns[0].values)
    layers = schema.column_layers if schema.layers else [LayerSchema("", schema.labels)]
    tag_layers = {}
    uses: list[tuple[str, str]] = []  # a column of the lexicon, and the layer that uses it
    # A lemmatizer takes a word's category from its first tag.
    for layer in sorted(layers, key=lambda layer: not layer.is_upos):
        if layer.role is LayerRole.LEMMAS:
            continue
        layer_schema = schema.select_layer(layer.name) if layer.name else schema
        labels = corpus.layers[layer.name] if layer.name else corpus.labels
        if layer_lexicon := match_tag_layer(table, layer_schema, labels.values):
            tag_layers[layer_schema.labels] = layer_lexicon
            uses += [(name, layer.name or "the labels") for name in layer_lexicon.column_names]

    tag_columns = list(dict.fromkeys(column_name for column_name, _ in uses))
    lemma_entries = []
    for layer in layers:
        is_lemma_layer = layer.role is LayerRole.LEMMAS
        if is_lemma_layer and (name := find_lemma_column(table, layer.name, tag_columns)):
            lemma_entries = list_lemma_entries(table, name, tag_columns)
            uses.append((name, layer.name))
    if not uses:
        raise TaggerError(
            f"{table.name}: no column has the training data's labels, such as"
            f" {corpus.labels.values[0][:40]!r}; put the form first and use the data's tag set, or"
            " add a header such as FORM, LEMMA, UPOS, FEATS. Lemmas also need a lemma column in"
            " --label-column"
        )
    log_info(_describe_uses(table, uses))
    return Lexicon(table.name, tag_layers, lemma_entries)


def _describe_uses(table: LexiconTable, uses: list[tuple[str, str]]) -> str:
    descriptions = []
    for name in table.columns:
        layer_names = dict.fromkeys(layer_name for column, layer_name in uses if column == name)
        use = f"for {' and '.join(layer_names)}" if layer_names else "matches no layer"
        descriptions.append(f"{name} {use}")
    sizes = f"{len(table.forms.ids):,} readings of {len(table.forms.values):,} forms"
    return f"{table.name}: {sizes}; {', '.join(descriptions)}"
