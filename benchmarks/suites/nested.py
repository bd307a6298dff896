"""The suite `nested`: F1 over all spans, with one layer and beside spaCy's span categorizer."""

import sys
from pathlib import Path

from corpora import find_corpus, write_lines
from measurement import (
    BENCHMARK_DIRECTORY,
    format_calibration_errors,
    format_primary_metric,
    measure_command,
    measure_tagger,
    print_row,
    print_table_header,
    run_json_command,
)

_PEER = [sys.executable, BENCHMARK_DIRECTORY / "spancat_peer.py"]
_PEER_MAX_STEPS = 4000
_PEER_DEV_FRACTION = 0.1  # of GENIA's training file, since GENIA has no dev file here
_OPTIONS_BY_SYSTEM = {"tagger": [], "tagger --span-layers 1": ["--span-layers", 1]}


def run_nested_suite():
    """Train on NEREL-BIO and GENIA with the default settings, and score their test files."""
    nerel_paths = [find_corpus(f"nerel-bio/{split}.jsonl") for split in ("train", "dev", "test")]
    genia_train, genia_test = (find_corpus(f"genia/genia.{name}.iob2") for name in ("dev", "test"))
    columns = ("corpus", "system", "test F1", "span calibration error", "training", "tagging")
    print_table_header("Nested spans", *columns)
    _print_tagger_rows("NEREL-BIO", nerel_paths[0], nerel_paths[2])
    _print_tagger_rows("GENIA", genia_train, genia_test)
    _print_peer_row("NEREL-BIO", "ru", *nerel_paths)
    lines = _convert_to_records(genia_train).read_text("utf-8").splitlines()
    dev_count = round(_PEER_DEV_FRACTION * len(lines))
    peer_train = write_lines("genia.peer-train.jsonl", lines[:-dev_count])
    peer_dev = write_lines("genia.peer-dev.jsonl", lines[-dev_count:])
    _print_peer_row("GENIA", "en", peer_train, peer_dev, _convert_to_records(genia_test))


def _print_tagger_rows(corpus_name, train, test):
    for system, options in _OPTIONS_BY_SYSTEM.items():
        training = measure_tagger("train", train, "-m", "m", *options, single_run=True)
        tagging = measure_tagger("tag", "-m", "m", test)
        scores = run_json_command("eval", "-m", "m", test)
        _, span_error = format_calibration_errors(scores)
        print_row(corpus_name, system, format_primary_metric(scores), span_error, training, tagging)


def _print_peer_row(corpus_name, language, train, dev, test):
    arguments = [language, train, dev, "spancat.out", _PEER_MAX_STEPS]
    training = measure_command(*_PEER, "train", *arguments, single_run=True)
    output = "spancat.jsonl"
    tag = [*_PEER, "tag", "spancat.out/model-best", test]
    tagging = measure_command(*tag, output=output, single_run=True)
    scores = run_json_command("eval", "--gold", test, output, "--empty-records", "keep")
    print_row(corpus_name, "spaCy spancat", format_primary_metric(scores), "", training, tagging)


def _convert_to_records(path):
    """Convert a column file to doccano's format, and return the new path."""
    records_path = Path(f"{path.stem}.jsonl")
    if not records_path.exists():
        measure_tagger("convert", path, records_path, "--to", "doccano", single_run=True)
    return records_path
