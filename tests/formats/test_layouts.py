"""A random corpus is read and tagged identically in every file layout."""

import csv
import io
import json
import random
from functools import cache

import pytest

from tagger.formats.reading import read_batches, read_corpus
from tagger.formats.schema.input_schema import DetectionHints, InputSchema, ReadOptions

NAMES = ("O", "B-PER", "I-PER", "B-LOC", "I-LOC")  # of the integer labels
UNUSUAL_WORDS = [",", '"', ";", "#", "7", "1", "and/or", "é", "京", "it's", "word", ".", "a_b", "O"]
SMALL_BATCH_BYTES_BY_SEED = {0: 50, 1: 110, 2: 190, 3: 290}


@cache
def generate_corpus(seed):
    """Generate sentences of (word, label) pairs. The first sentence has no unusual word."""
    rng = random.Random(seed)
    plain_words = ["".join(rng.choices("aeioukmnrst", k=rng.randint(2, 7))) for _ in range(60)]
    sentences = []
    for _ in range(rng.randint(8, 30)):
        labels = []
        for _ in range(rng.randint(1 if sentences else 3, 8)):
            span_type = rng.choice(["PER", "LOC", "", "", "", ""])
            if span_type:
                labels += [f"B-{span_type}"] + [f"I-{span_type}"] * rng.randint(0, 1)
            else:
                labels.append("O")
        vocabulary = plain_words + UNUSUAL_WORDS if sentences else plain_words
        sentences.append([(rng.choice(vocabulary), label) for label in labels])
    return sentences


def split_pairs(sentence):
    """Return the words and the labels of `sentence`."""
    return [word for word, _ in sentence], [label for _, label in sentence]


def make_row_formatter(pattern, header="", terminator="\n", comment=""):
    """Make a formatter of one token per line, with `comment` before each sentence.

    The placeholders are {w}ord, {l}abel, {i}ndex, {z}ero-based index, {s}entence, {d}ocument,
    row {n}umber, {p}robability and {o}ffset.
    """

    def format_sentences(sentences):
        lines = [header]
        row_number = 0
        for sentence_id, sentence in enumerate(sentences, 1):
            lines.append(comment.format(s=sentence_id))
            for index, (word, label) in enumerate(sentence, 1):
                row = pattern.format(
                    w=word,
                    l=label,
                    i=index,
                    z=index - 1,
                    s=sentence_id,
                    d=sentence_id // 4,
                    n=row_number,
                    p=(row_number % 7 + 1) / 9,
                    o=5 * index,
                )
                lines.append(row + "\n")
                row_number += 1
            lines.append(terminator)
        return "".join(lines)

    return format_sentences


def make_csv_formatter(build_rows, delimiter=","):
    def format_sentences(sentences):
        stream = io.StringIO()
        csv.writer(stream, delimiter=delimiter).writerows(build_rows(sentences))
        return stream.getvalue()

    return format_sentences


def make_line_formatter(format_line, header=""):
    """Make a formatter of one sentence per line, from `format_line(index, words, labels)`."""

    def format_sentences(sentences):
        lines = [
            format_line(index, *split_pairs(sentence)) for index, sentence in enumerate(sentences)
        ]
        return header + "\n".join(lines) + "\n"

    return format_sentences


def make_word_tag_formatter(delimiter):
    return make_line_formatter(
        lambda _, words, labels: " ".join(map(delimiter.join, zip(words, labels, strict=True)))
    )


def build_kaggle_rows(sentences, repeat_ids=False):
    """Build rows that have the sentence id on the first token or, with `repeat_ids`, on all."""
    rows = [("Sentence #", "Word", "Tag")]
    for sentence_id, sentence in enumerate(sentences, 1):
        for index, token in enumerate(sentence):
            rows.append((f"Sentence: {sentence_id}" if repeat_ids or index == 0 else "", *token))
    return rows


def build_sentence_rows(sentences, format_list):
    rows = [("id", "tokens", "ner_tags")]
    for index, sentence in enumerate(sentences):
        words, labels = split_pairs(sentence)
        rows.append((index, format_list(words), format_list(labels)))
    return rows


def format_hugging_face_record(index, words, labels):
    label_ids = list(map(NAMES.index, labels))
    pos_ids = list(map(len, words))
    return json.dumps(
        {"id": str(index), "ner_tags": label_ids, "tokens": words, "pos_tags": pos_ids}
    )


LAYOUTS = {
    "spaces": make_row_formatter("{w} {l}"),
    "tabs": make_row_formatter("{w}\t{l}"),
    "label first": make_row_formatter("{l}\t{w}"),
    "index": make_row_formatter("{i}\t{w}\t{l}"),
    "index, no blank lines": make_row_formatter("{i}\t{w}\t{l}", terminator=""),
    "index from 0, no blank lines": make_row_formatter("{z} {w} {l}", terminator=""),
    "padded index, no blank lines": make_row_formatter("{i:03} {w} {l}", terminator=""),
    "index with its sentence": make_row_formatter("{s}-{i}\t{w}\t{l}", terminator=""),
    "index after the word": make_row_formatter("{w}\t{i}\t{l}"),
    "sentence id": make_row_formatter("{s}\t{w}\t{l}", terminator=""),
    "named sentence id": make_row_formatter("train-s{s}\t{w}\t{l}", terminator=""),
    "sentence id and blank lines": make_row_formatter("{s}\t{w}\t{l}"),
    "sentence id last": make_row_formatter("{w}\t{l}\t{s}.0", terminator=""),
    "sentence id last, header": make_row_formatter(
        "{w}\t{l}\t{s}", "words\tlabels\tsentence_id\n", ""
    ),
    "all id columns": make_row_formatter("doc{d}\t{s}\t{z}\t{w}\t{l}", terminator=""),
    "data frame": make_row_formatter("{n}\t{s}\t{w}\t{l}", "\tsentenceId\tToken\tNER\n", ""),
    "offsets": make_row_formatter("{o}\t{o}9\t{w}\t{l}"),
    "constant first": make_row_formatter("story\t{z}\t{w}\t{l}"),
    "probability last": make_row_formatter("{w}\t{l}\t{p}"),
    "placeholders last": make_row_formatter("{i}\t{w}\t{l}\t-\t-"),
    "id comments": make_row_formatter("{w} {l}", comment="# id {s}a\tdomain=en\n"),
    "numbered comments": make_row_formatter("{w} {l}", comment="## {s}\n"),
    "comments without spaces": make_row_formatter("{w}\t{l}", comment="#id={s}\n"),
    "header in another language": make_row_formatter("{s}\t{w}\t{l}", "Satz\tWort\tEtikett\n", ""),
    "source comments": make_row_formatter("{i}\t{w}\t{l}", comment="#\tsource {s}\t[2020]\n"),
    "conllu plus": make_row_formatter("{w}\t{l}\t{i}", "# global.columns = FORM OUR:NE ID\n"),
    "kaggle": make_csv_formatter(build_kaggle_rows),
    "kaggle, repeated ids": make_csv_formatter(
        lambda sentences: build_kaggle_rows(sentences, repeat_ids=True)
    ),
    "kaggle, semicolons": make_csv_formatter(build_kaggle_rows, ";"),
    "kaggle, reversed": make_csv_formatter(
        lambda sentences: [row[::-1] for row in build_kaggle_rows(sentences)]
    ),
    "kaggle, no header": make_csv_formatter(
        lambda sentences: build_kaggle_rows(sentences, repeat_ids=True)[1:]
    ),
    "word/tag": make_word_tag_formatter("/"),
    "word_tag": make_word_tag_formatter("_"),
    "word|tag": make_word_tag_formatter("|"),
    "sentence rows": make_line_formatter(
        lambda _, words, labels: f"{' '.join(words)}\t{' '.join(labels)}"
    ),
    "sentence rows, labels first": make_line_formatter(
        lambda index, words, labels: f"s{index}\t{' '.join(labels)}\t{' '.join(words)}"
    ),
    "sentence rows, commas": make_line_formatter(
        lambda _, words, labels: f"{' '.join(words)}\t{','.join(labels)}", "text\tlabels\n"
    ),
    "sentence rows in a sheet": make_csv_formatter(
        lambda sentences: build_sentence_rows(sentences, " ".join)
    ),
    "lists in a sheet": make_csv_formatter(lambda sentences: build_sentence_rows(sentences, repr)),
    "json": make_line_formatter(
        lambda _, words, labels: json.dumps({"tokens": words, "labels": labels})
    ),
    "hugging face": make_line_formatter(format_hugging_face_record),
}


def get_sentences(corpus):
    tokens = zip(corpus.columns[0].to_list(), corpus.labels.to_list(), strict=True)
    return corpus.split_by_sentence(list(tokens))


def read_words(path, options, schema, batch_bytes):
    batches = read_batches(path, options, schema, batch_bytes)
    return [
        words
        for batch in batches
        for words in batch.corpus.split_by_sentence(batch.words.to_list())
    ]


@pytest.mark.parametrize("seed", SMALL_BATCH_BYTES_BY_SEED)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_corpus(write, layout, seed):
    sentences = generate_corpus(seed)
    path = write(LAYOUTS[layout](sentences))
    options = ReadOptions(label_names=NAMES if layout == "hugging face" else ())
    corpus, file_schema = read_corpus(path, options)
    assert get_sentences(corpus) == sentences
    assert len(corpus.columns) == 1
    assert get_sentences(read_corpus([path, path], options)[0]) == 2 * sentences

    # The file's schema and a word-only schema find the same words, at any batch size.
    expected_words = [[word for word, _ in sentence] for sentence in sentences]
    for schema in (file_schema, InputSchema.create_default(1)):
        schema = schema._replace(hints=DetectionHints(frozenset(NAMES)))
        for batch_bytes in (1 << 20, SMALL_BATCH_BYTES_BY_SEED[seed]):
            assert read_words(path, options, schema, batch_bytes) == expected_words
        assert get_sentences(read_corpus(path, options, schema)[0]) == sentences


@pytest.mark.parametrize("layout", ["word/tag", "word|tag", "json", "hugging face", "conllu plus"])
def test_rendering_gold_labels_preserves_the_corpus(write, layout):
    text = LAYOUTS[layout](generate_corpus(0))
    corpus, schema = read_corpus(write(text), ReadOptions(label_names=NAMES))
    (batch,) = read_batches(write(text), ReadOptions(), schema)
    output = batch.render(corpus.labels).decode()
    parse_line = json.loads if text[0] == "{" else str
    assert list(map(parse_line, output.splitlines())) == list(map(parse_line, text.splitlines()))
