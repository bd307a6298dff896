"""The suite `growth`: time and memory at a typical input size and at ten times that size."""

from corpora import (
    find_corpus,
    prepare_columns,
    read_sentences,
    write_grown,
    write_lines,
    write_repeated,
)
from measurement import measure_tagger, print_row, print_table_header
from vector_files import convert_vectors

TOKENS = 200_000
FORMATS = ("conllu", "jsonl", "word-tag", "sentence-rows", "segmented")
FORMATS += ("doccano", "prodigy", "label-studio", "brat")


def run_growth_suite():
    """Measure each command and input format at both sizes."""
    train, test = prepare_columns("Dutch")
    sizes = (TOKENS, 10 * TOKENS)
    print_table_header(
        "Ten times the size", "work", *(f"{token_count:,} tokens" for token_count in sizes)
    )

    def print_measurements(work, paths, *command):
        print_row(work, *(measure_tagger(*command, path, single_run=True) for path in paths))

    with_vectors = ["--vectors", convert_vectors("nl")]
    corpora = [write_grown(train, token_count) for token_count in sizes]
    print_measurements("train, 10 iterations", corpora, "train", "-m", "m", "--max-iter", 10)
    print_measurements(
        "train with vectors, 2 epochs", corpora, "train", "-m", "m", *with_vectors, "--epochs", 2
    )
    unpruned_models = [f"exact-{token_count}" for token_count in sizes]
    for path, model in zip(corpora, unpruned_models, strict=True):
        measure_tagger("train", path, "-m", model, "--max-iter", 10, "--prune", 0, single_run=True)
    print_measurements(
        "`prune` the exact model of 10 iterations", unpruned_models, "prune", "-o", "m"
    )
    quick_cv = ["cv", "--folds", 2, "--max-iter", 5]
    print_measurements("`cv --errors`, 2 folds of 5 iterations", corpora, *quick_cv, "--errors")
    print_measurements("`cv --curve`, likewise", corpora, *quick_cv, "--curve")
    morphology = [
        write_grown(prepare_columns("EWT UPOS+FEATS")[0], token_count) for token_count in sizes
    ]
    print_measurements(
        "EWT UPOS+FEATS: train, 1 epoch", morphology, "train", "-m", "m", "--epochs", 1
    )
    measure_tagger(
        "train", find_corpus("ud-en-ewt/en_ewt-ud-train.conllu"), "-m", "m", single_run=True
    )
    english = [
        write_raw_text(write_repeated(prepare_columns("EWT")[1], token_count))
        for token_count in sizes
    ]
    print_measurements(
        "EWT: `tag --text`, by a learned tokeniser", english, "tag", "-m", "m", "--text"
    )

    measure_tagger("train", train, "-m", "m", *with_vectors, "--epochs", 2, single_run=True)
    texts = [write_repeated(test, token_count) for token_count in sizes]
    print_measurements("tag columns", texts, "tag", "-m", "m")
    print_measurements("`tag --least-sure 100`", texts, "tag", "-m", "m", "--least-sure", 100)
    print_measurements(
        "`tag --text`", [write_raw_text(path) for path in texts], "tag", "-m", "m", "--text"
    )
    for name in FORMATS:
        paths = [f"{name}-{token_count}" for token_count in sizes]
        for source, path in zip(texts, paths, strict=True):
            measure_tagger("convert", source, path, "--to", name, single_run=True)
        print_measurements(f"tag `{name}`", paths, "tag", "-m", "m", "--input-format", name)
        print_measurements(
            f"read `{name}` with its labels (`check`)", paths, "check", "--input-format", name
        )


def write_raw_text(path):
    """Write the words of the column file `path` with one sentence per line."""
    lines = (" ".join(line.split()[0] for line in sentence) for sentence in read_sentences(path))
    return write_lines(f"{path}.text", lines)
