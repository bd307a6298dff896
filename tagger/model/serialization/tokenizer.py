"""Serialization of a tokenizer, apart from its learned models."""

from binascii import a2b_base64

from tagger.corpus.digests import DigestTable
from tagger.model.model import Model
from tagger.model.serialization.container import Header, require
from tagger.tokenization.multiwords import MultiwordSplitter
from tagger.tokenization.prefixes import MAX_PREFIX_DEPTH, SpanPrefixes
from tagger.tokenization.rules import JOINERS, TokenizerRules
from tagger.tokenization.tokenizer import PreTokenTagger, SequenceUnit, Tokenizer
lazy from tagger.labels.edit_scripts import EditScript
lazy from tagger.tokenization.word_scripts import (
    COLUMN_COUNT,
    TABLE_LABEL,
    UNSPLIT_LABEL,
    WORD_SEPARATOR,
    ScriptTagger,
)


def serialize_tokenizer(
    tokenizer: Tokenizer, learned_header: Header | None, script_header: Header | None
) -> Header:
    """Return the header's `tokenizer` field, with the headers of its boundary and script models."""
    rules, multiwords, prefixes = tokenizer.rules, tokenizer.multiwords, tokenizer.prefixes
    return {
        "rules": {
            "unit": rules.unit,
            "joiners": rules.joiners,
            "clitics": rules.clitics,
            "elision": rules.elision,
            "tags": rules.tags,
            "marks": rules.marks,
            "exceptions": sorted(rules.exceptions),
            "hidden_exceptions": sorted(rules.hidden_exceptions),
        },
        "multiwords": {
            "table": dict(multiwords.table),
            "endings": multiwords.suffixes,
            "hidden_table": dict(multiwords.hidden_table),
            "hidden_endings": dict(multiwords.hidden_suffixes),
            "scripts": dict(multiwords.learned.scripts) if multiwords.learned else {},
            "learned": script_header,
        },
        "learned": learned_header,
        "sequence": tokenizer.sequence,
        "unwraps": tokenizer.unwraps,
        "documents": tokenizer.documents,
        "spaced": tokenizer.allows_inner_spaces,
        "splits_paragraphs": tokenizer.splits_paragraphs,
        "prefixes": {"strings": sorted(prefixes.strings), "depth": prefixes.depth},
    }


def deserialize_tokenizer(
    fields: Header, learned: PreTokenTagger | None, script_model: Model | None
) -> Tokenizer:
    """Read the header's `tokenizer` field. The other arguments are its models, if any."""
    require(fields["sequence"] in SequenceUnit)
    return Tokenizer(
        rules=_deserialize_rules(fields["rules"]),
        learned=learned,
        sequence=SequenceUnit(fields["sequence"]),
        multiwords=_deserialize_multiwords(fields["multiwords"], script_model),
        unwraps=bool(fields["unwraps"]),
        documents=bool(fields["documents"]),
        allows_inner_spaces=bool(fields["spaced"]),
        splits_paragraphs=bool(fields["splits_paragraphs"]),
        prefixes=_deserialize_prefixes(fields.get("prefixes")),
    )


def _deserialize_rules(fields: Header) -> TokenizerRules:
    require(fields["unit"] in ("words", "whitespace", "characters"))
    require(isinstance(fields["joiners"], str) and set(fields["joiners"]) <= set(JOINERS))
    return TokenizerRules(
        unit=fields["unit"],
        joiners=fields["joiners"],
        clitics=bool(fields["clitics"]),
        elision=bool(fields["elision"]),
        tags=bool(fields["tags"]),
        marks=bool(fields["marks"]),
        exceptions=frozenset(fields["exceptions"]),
        hidden_exceptions=frozenset(fields["hidden_exceptions"]),
    )


def _deserialize_prefixes(fields: Header | None) -> SpanPrefixes:
    if fields is None:  # formats 1 to 4
        return SpanPrefixes()
    require(type(fields["depth"]) is int and 0 <= fields["depth"] <= MAX_PREFIX_DEPTH)
    return SpanPrefixes(frozenset(fields["strings"]), fields["depth"])


def _deserialize_multiwords(fields: Header, script_model: Model | None) -> MultiwordSplitter:
    table = {token: tuple(words) for token, words in fields["table"].items()}
    for words in (fields["endings"], *table.values()):
        require(all(map(str.strip, words)))
    require(all(table.values()) and all(map(a2b_base64, fields["hidden_table"].values())))
    require(all(type(size) is int and size > 0 for size in fields["hidden_endings"].values()))
    return MultiwordSplitter(
        table=table,
        suffixes=tuple(fields["endings"]),
        hidden_table=DigestTable(fields["hidden_table"]),
        hidden_suffixes=fields["hidden_endings"],
        learned=_deserialize_scripts(fields["scripts"], script_model) if script_model else None,
    )


def _deserialize_scripts(fields: Header, model: Model) -> ScriptTagger:
    scripts = {label: EditScript(*strings) for label, strings in fields.items()}
    for script in scripts.values():
        words = "".join([script.new_prefix, "stem", script.new_suffix]).split(WORD_SEPARATOR)
        require(len(words) > 1 and all(map(str.strip, words)))
        require(isinstance(script.old_prefix, str) and isinstance(script.old_suffix, str))
    layer = model.layer
    require(set(layer.labels) <= {UNSPLIT_LABEL, TABLE_LABEL, *scripts})
    require(layer.vocabulary and layer.template.column_count <= COLUMN_COUNT)
    return ScriptTagger(model, scripts)
