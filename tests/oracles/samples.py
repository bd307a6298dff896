"""Seeded random corpora."""

import random
from functools import cache

WORDS = ["red", "Red", "fox", "owl", "Owl", "a"]
POS_TAGS = ["N", "V", "Adj"]
NUMBERS = ["1", "0", "-0.5", "2.25"]


def generate_sentences(seed, count, max_length, words=WORDS):
    """Generate `count` sentences of 1 to `max_length` tokens, each (word, POS tag, number)."""
    choose = random.Random(seed).choice

    def generate_sentence():
        length = choose(range(1, max_length + 1))
        return [(choose(words), choose(POS_TAGS), choose(NUMBERS)) for _ in range(length)]

    return [generate_sentence() for _ in range(count)]


def generate_labels(seed, sentences, label_names):
    """Draw a label from `label_names` for each token of `generate_sentences`."""
    choose = random.Random(seed).choice
    return [[choose(label_names) for _ in sentence] for sentence in sentences]


def format_columns(sentences, labels):
    """Format a space-separated column file with the label in the last column."""
    lines = []
    for sentence, sentence_labels in zip(sentences, labels, strict=True):
        for token, label in zip(sentence, sentence_labels, strict=True):
            lines.append(" ".join([*token, label]) + "\n")
        lines.append("\n")
    return "".join(lines)


@cache
def generate_word(seed):
    """Generate a word of six letters. Cached, because seeding a generator is slow."""
    return "".join(random.Random(seed).choices("aeioubdgklmnprst", k=6))


def generate_ner_corpus(seed, count, noise=0.1):
    """Generate `count` sentences with named entities, and return (sentences, IOB2 labels).

    A cue word often indicates the entity type. Most names are rare, some capitalized words are not
    entities, and a fraction `noise` of the types is redrawn, so no tagger can be perfect.
    """
    rng = random.Random(seed)

    def draw_word(category, vocabulary_size):
        rank = int(vocabulary_size ** rng.random())  # approximately Zipf's law
        return generate_word(f"{category}{rank}")

    all_words = []
    all_labels = []
    for _ in range(count):
        words = []
        tags = []
        for _ in range(rng.randint(2, 3)):
            words += [draw_word("plain", 300) for _ in range(rng.randint(1, 3))]
            span_type = rng.choice(["PER", "LOC", "ORG", None])
            if rng.random() < 0.6:
                words.append(draw_word(f"cue {span_type}", 8))
            else:
                words.append(draw_word("plain", 300))
            tags += ["O"] * (len(words) - len(tags))
            span_length = rng.randint(1, 2)
            words += [draw_word(span_type, 20_000).title() for _ in range(span_length)]
            if rng.random() < noise:
                span_type = rng.choice(["PER", "LOC", None])
            tags += [f"{prefix}-{span_type}" if span_type else "O" for prefix in "BI"[:span_length]]
        all_words.append(words)
        all_labels.append(tags)
    return all_words, all_labels
