"""`tagger cluster`: induce word classes from raw text or word vectors."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import to_bytes
from tagger.cli.process import create_progress_bar
from tagger.cli.read_options import add_read_options
from tagger.clusters.inputs import read_sentences
from tagger.corpus.corpus import Corpus
from tagger.formats.reading import stream_corpus
from tagger.formats.schema.input_schema import ReadOptions
from tagger.io.chunks import to_path_list
from tagger.io.files import (
    VECTORS_FILE,
    WORD_CLASSES_FILE,
    check_writable,
    open_atomic,
    open_output_stream,
)
from tagger.io.vector_files import read_vectors, write_vectors
from tagger.messages import log_info

# scipy is slow to import, and `tagger --help` loads every command.
lazy from tagger.clusters.word_classes import (
    build_cluster_tree,
    compute_embeddings,
    count_neighbors,
)

_DEFAULT_MIN_COUNT = 3


@click.command("cluster")
@click.argument("files", nargs=-1, type=click.Path(allow_dash=True), metavar="[FILE...]")
@click.option(
    "-o",
    "--output",
    type=click.Path(),
    default="-",
    help="The file to write.  [default: standard output]",
)
@click.option("--vectors", is_flag=True, help="Read FILE as word vectors, not as text.")
@click.option("--save-vectors", type=click.Path(), help="Also write the word vectors to this file.")
@click.option(
    "--labelled",
    is_flag=True,
    help="Read the words from labelled files, in any format that train accepts.",
)
@click.option(
    "--classes",
    type=click.IntRange(2),
    default=1000,
    show_default=True,
    help="The maximum number of classes.",
)
@click.option(
    "--min-count",
    type=click.IntRange(1),
    help=f"Omit words with fewer occurrences.  [default: {_DEFAULT_MIN_COUNT}]",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="The seed of the random initialisation.",
)
@add_read_options
def command(
    files: tuple[str, ...],
    output: str,
    vectors: bool,
    save_vectors: str | None,
    labelled: bool,
    classes: int,
    min_count: int | None,
    seed: int,
    reading: ReadOptions,
) -> None:
    """Induce word classes from raw text or word vectors, for `train --clusters`.

    Each output line is a word, a tab, and the path to its class in a binary tree.

    \b
    Examples:
      tagger cluster news.txt.gz -o classes.tsv
      tagger cluster news.txt.gz -o classes.tsv --save-vectors news.vec
      tagger cluster --vectors glove.txt -o classes.tsv
      tagger train train.txt -m ner.model --clusters classes.tsv
    """
    paths = to_path_list(files)
    if vectors and (labelled or min_count or save_vectors or len(paths) > 1):
        raise click.UsageError(
            "--vectors takes one file, and no --labelled, --min-count or --save-vectors"
        )
    if not labelled and reading != ReadOptions(reading.encoding):
        raise click.UsageError("--delimiter, --columns and --label-column need --labelled")
    if output != "-":
        check_writable(output, paths, WORD_CLASSES_FILE)
    if save_vectors:
        check_writable(save_vectors, paths, VECTORS_FILE)
        if Path(save_vectors).resolve() == Path(output).resolve():
            raise click.UsageError("-o and --save-vectors name the same file")
    if vectors:
        words, embeddings = _read_unique_vectors(paths[0], reading.encoding)
    else:
        batches = _read_batches(paths, reading, labelled)
        words, neighbor_counts = count_neighbors(batches, min_count or _DEFAULT_MIN_COUNT)
        embeddings = compute_embeddings(neighbor_counts, seed)
    if save_vectors:
        with open_atomic(save_vectors) as stream:
            write_vectors(stream, words, embeddings)
    with create_progress_bar("clustering", "splits", min(classes, len(words)) - 1) as bar:
        leaves = build_cluster_tree(embeddings, classes, seed, bar.update)
    with open_output_stream(output) as stream:
        for tree_path, word_ids in leaves:
            lines = [f"{words[word_id]}\t{tree_path}\n" for word_id in word_ids.tolist()]
            stream.write(to_bytes("".join(lines)))
        stream.flush()
    log_info(f"wrote {len(words):,} word(s) in {len(leaves):,} class(es)")


def _read_batches(
    paths: list[str], read_options: ReadOptions, is_labeled: bool
) -> Iterator[Corpus]:
    """Yield batches of sentences from raw text or labelled files, with a progress bar."""
    batches: Iterable[Corpus]
    if is_labeled:
        batches = (batch for batch, _ in stream_corpus(paths, read_options))
    else:
        batches = read_sentences(paths, read_options)
    with create_progress_bar("reading", "tokens") as bar:
        for batch in batches:
            bar.update(batch.token_count)
            yield batch


def _read_unique_vectors(path: str, encoding: str) -> tuple[list[str], Array]:
    """Return the words and vectors of a file. A repeated word keeps its first vector."""
    vector_by_word: dict[str, Array] = {}
    with create_progress_bar("reading", "words") as bar:
        for words, vectors in read_vectors(path, encoding):
            for word, vector in zip(words, vectors, strict=True):
                vector_by_word.setdefault(word, vector)
            bar.update(len(words))
    return list(vector_by_word), np.array(list(vector_by_word.values()))
