"""Write the vectors of a spaCy model as a word2vec text file.

python spacy_vectors.py MODEL/vocab OUT.vec
"""

import sys
from pathlib import Path

from spacy.vocab import Vocab


def main(vocab_directory, path):
    """Write the vectors in `vocab_directory` to `path`, omitting words that contain whitespace."""
    vocab = Vocab().from_disk(vocab_directory)
    table = vocab.vectors.data
    rows = [(vocab.strings[key], row) for key, row in vocab.vectors.key2row.items()]
    rows = [(word, row) for word, row in rows if word.split() == [word]]
    row_format = " ".join(["%.4f"] * table.shape[1])
    formatted_vectors = [row_format % tuple(vector) for vector in table]
    with Path(path).open("w", encoding="utf-8") as output:
        output.write(f"{len(rows)} {table.shape[1]}\n")
        output.writelines(f"{word} {formatted_vectors[row]}\n" for word, row in rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
