"""A small labelled corpus that can be formatted with any columns, and a model's schema for it."""

import numpy as np

from tagger.formats.schema.input_schema import DetectionHints, InputSchema

WORDS = (
    "Anna Lee flew to Oslo . | The Otter Guild hired Wren . | It was a quiet week in Fernby"
    " | Nobody saw old Badger leave home"
)
LABELS = "B-PER I-PER O O B-LOC O | O B-ORG I-ORG O B-PER O | O O O O O O B-LOC | O O O B-PER O O"
NER_HINTS = DetectionHints(
    frozenset(LABELS.split()) - {"|"}, lambda fields: np.isin(fields, WORDS.split()).mean()
)
NER_SCHEMA = InputSchema.create_default(1)._replace(hints=NER_HINTS, separator="\t")


def format_table(pattern, header=""):
    """Format the corpus with one column for each item of `pattern`.

    The placeholders are {w}ord, {l}abel, {i}ndex, {p}OS, {c}hunk, le{m}ma, {n}ested layer and
    {b}are type.
    """
    text = header
    for words, labels in zip(WORDS.split(" | "), LABELS.split(" | "), strict=True):
        for index, (word, label) in enumerate(zip(words.split(), labels.split(), strict=True), 1):
            row = "\t".join(pattern.split()).format(
                w=word,
                l=label,
                i=index,
                m=word.lower(),
                p="NNP" if word.istitle() else "VB",
                c="B-NP" if word.istitle() else "B-VP",
                n="B-LOC" if word == "Otter" else "O",
                b=label[2:] or "O",
            )
            text += row + "\n"
        text += "\n"
    return text
