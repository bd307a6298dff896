"""The suite `vectors`: training and tagging with word vectors."""

from corpora import MILLION, find_corpus, prepare_columns, write_repeated
from measurement import (
    format_calibration_errors,
    format_file_size,
    format_primary_metric,
    format_time_ratio,
    measure_tagger,
    print_row,
    print_table_header,
    run_json_command,
)
from vector_files import convert_vectors

LANGUAGES = {"WNUT-17": "en", "Spanish": "es", "Dutch": "nl", "Danish": "da"}
LANGUAGES |= {"fashion-brands": "en", "EWT": "en", "Weibo": "zh"}


def get_splits(name):
    """Return the training and the test path of the corpus `name`."""
    if name == "fashion-brands":
        return [
            find_corpus(f"{name}/fashion_brands_{split}.jsonl") for split in ("training", "eval")
        ]
    return prepare_columns(name)


def run_vectors_suite():
    """Measure accuracy, time and model size with word vectors."""
    print_table_header(
        "Word vectors", "corpus", "training", "score", "model", "token ECE", "span ECE"
    )
    for name, language in LANGUAGES.items():
        train, test = get_splits(name)
        run = measure_tagger(
            "train", train, "-m", name, "--vectors", convert_vectors(language), single_run=True
        )
        scores = run_json_command("eval", "-m", name, test)
        print_row(
            name,
            run,
            format_primary_metric(scores),
            format_file_size(name),
            *format_calibration_errors(scores),
        )

    print_table_header("The cost of vectors", "work", "without", "with", "times as long")
    for name in ("WNUT-17", "Dutch"):
        train, test = prepare_columns(name)
        measure_tagger("train", train, "-m", "m", single_run=True)
        for work, path in (
            ("its test file", test),
            ("1 million tokens", write_repeated(test, MILLION)),
        ):
            runs = [measure_tagger("tag", "-m", model, path) for model in ("m", name)]
            print_row(f"{name}: tag {work}", *runs, format_time_ratio(runs[1], runs[0]))
    source = find_corpus("vectors/en.vec")
    run = measure_tagger("vectors", source, "-o", "converted", single_run=True)
    gigabytes = source.stat().st_size / 1e9
    print(f"\n`tagger vectors` on {gigabytes:.1f} GB: {run}; {format_file_size('converted')}")
