"""`tagger vectors`, and the loading of vectors with a progress bar for `train` and `cv`."""

from typing import Any

import click

from tagger.api.vectors import load_vectors, save_vectors
from tagger.cli.process import create_progress_bar
from tagger.features.dense.word_vectors import WordVectors
from tagger.io.files import PACKED_VECTORS_FILE, check_writable
from tagger.limits import DEFAULT_VECTOR_WORDS
from tagger.messages import log_info


def load_vectors_with_progress(path: str | None, **kwargs: Any) -> WordVectors | None:
    """Call `load_vectors` with a progress bar. Returns None if `path` is None."""
    if path is None:
        return None
    with create_progress_bar("reading vectors", "words") as bar:
        return load_vectors(path, on_progress=bar.update, **kwargs)


@click.command("vectors")
@click.argument("path", type=click.Path(allow_dash=True), metavar="FILE")
@click.option("-o", "--output", required=True, type=click.Path(), help="The file to write.")
@click.option(
    "--words",
    type=click.IntRange(1),
    default=DEFAULT_VECTOR_WORDS,
    show_default=True,
    help="The number of words to keep, from the start of the file.",
)
@click.option("--encoding", default="utf-8", show_default=True, help="The encoding of a text file.")
def command(path: str, output: str, words: int, encoding: str) -> None:
    """Convert word vectors to a compact file that loads quickly.

    FILE is from word2vec (text or binary), GloVe or fastText (.vec), compressed or not.

    \b
    Example:
      tagger vectors cc.nl.300.vec.gz -o dutch.vectors
      tagger train train.txt -m ner.model --vectors dutch.vectors
    """
    check_writable(output, [path], PACKED_VECTORS_FILE)
    vectors = load_vectors_with_progress(path, words=words, encoding=encoding)
    assert vectors
    save_vectors(vectors, output)
    log_info(f"wrote {output}: {vectors.word_count:,} word(s), {vectors.table.shape[1]} dimensions")
