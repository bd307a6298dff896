"""A toy language with regular inflection, as column files."""

from itertools import product

NOUNS = [
    first + second for first, second in product(["bal", "dom", "fir", "gut"], ["ak", "ol", "un"])
]
VERBS = [
    first + second for first, second in product(["kel", "lom", "mir", "nup"], ["ak", "ol", "un"])
]


def list_sentences():
    """Return sentences of (form, lemma, tag) tokens."""
    sentences = []
    for noun, verb in zip(NOUNS, VERBS, strict=True):
        sentences.append(
            [("The", "the", "DET"), (noun + "es", noun, "NOUN"), ("were", "be", "AUX")]
        )
        sentences.append(
            [("the", "the", "DET"), (noun, noun, "NOUN"), (f"ge{verb}t", verb + "en", "VERB")]
        )
        name = noun.title() + "ia"
        sentences.append([(name + "s", name, "PROPN"), (verb + "es", verb + "en", "VERB")])
    return sentences


def write_sentences(path, sentences, header="word\tlemma\tpos"):
    """Write `sentences` as a column file, and return its path."""
    blocks = ["".join("\t".join(token) + "\n" for token in sentence) for sentence in sentences]
    path.write_text(f"{header}\n" * bool(header) + "\n".join(blocks), encoding="utf-8")
    return path
