"""A generated treebank with lemmas, tags and spans, for the tests of layered models."""

import random

import tagger

NOUNS = ["cat", "dog", "bird", "fox", "river", "stone", "cloud", "horse"]
VERBS = ["walk", "jump", "call", "watch", "paint", "lift"]
HEADER = "word\tlemma\tchunk\tpos\n"
LAYERS = "lemma,chunk,pos"  # the reverse of the order of application


def generate_rows(seed, sentence_count):
    """Return sentences of (word, lemma, chunk, POS) rows."""
    rng = random.Random(seed)

    def generate_noun_phrase():
        noun = rng.choice(NOUNS)
        if rng.random() < 0.5:
            return [(f"{noun}s", noun, "B-NP", "NOUN")]
        return [("the", "the", "B-NP", "DET"), (noun, noun, "I-NP", "NOUN")]

    sentences = []
    for _ in range(sentence_count):
        verb = rng.choice(VERBS)
        predicate = [(f"{verb}ed", verb, "B-VP", "VERB"), *generate_noun_phrase()]
        sentences.append([*generate_noun_phrase(), *predicate, (".", ".", "O", "PUNCT")])
    return sentences


def write_table(path, sentences):
    """Write `sentences` as a column file with a header, and return `path`."""
    blocks = ["".join("\t".join(row) + "\n" for row in sentence) for sentence in sentences]
    path.write_text(HEADER + "\n".join(blocks), encoding="utf-8")
    return path


def read_table(directory, seed=0, sentence_count=30, label_column=LAYERS):
    """Return a `Dataset` of generated sentences with the layers `label_column`."""
    path = write_table(directory / f"table-{seed}.tsv", generate_rows(seed, sentence_count))
    return tagger.read(path, columns=["word"], label_column=label_column, header=True)
