"""The suite `words`: treebanks from raw text with all layers, compared with UDPipe."""

import subprocess

from corpora import find_corpus, write_lines
from measurement import (
    BIN_DIRECTORY,
    format_time_ratio,
    measure_command,
    measure_tagger,
    print_row,
    print_table_header,
)

from suites.text import PEER, compute_ud_scores, read_paragraphs

# UDPipe's defaults are 100 epochs for its tokenizer and 20 iterations for its tagger.
UDPIPE_EPOCHS, UDPIPE_ITERATIONS = 10, 5
TOKENIZER_METRICS = ("Tokens", "Sentences", "Words")
ALL_METRICS = (*TOKENIZER_METRICS, "UPOS", "XPOS", "UFeats", "AllTags", "Lemmas")


def run_words_suite():
    """Measure Hebrew's multiword tokens, and all layers of Latin."""
    measure_hebrew()
    measure_latin()


def measure_hebrew():
    """Compare tokenization on HTB, whose dev file is the training data."""
    train, test = (find_corpus(f"ud-he-htb/he_htb-ud-{split}.conllu") for split in ("dev", "test"))
    print_table_header("Hebrew HTB from raw text", "F1", *TOKENIZER_METRICS)
    run_udpipe(train, test, "none")
    name = f"UDPipe, {UDPIPE_EPOCHS} of 100 epochs"
    print_row(name, *compute_ud_scores(test, "udpipe.out", TOKENIZER_METRICS))
    run_tagger(train, test)
    print_row("tagger", *compute_ud_scores(test, "tagger.out", TOKENIZER_METRICS))
    validate_conllu("tagger.out.tree", "he")


def measure_latin():
    """Compare each of UD's scores on Perseus, and the times of training and tagging."""
    train, test = (
        find_corpus(f"ud-la-perseus/la_perseus-ud-{split}.conllu") for split in ("train", "test")
    )
    title = "Latin Perseus from raw text, all layers"
    print_table_header(title, "F1", *ALL_METRICS, "training", "tagging")
    peer_runs = run_udpipe(train, test, f"iterations={UDPIPE_ITERATIONS}")
    name = f"UDPipe, {UDPIPE_EPOCHS} of 100 epochs and {UDPIPE_ITERATIONS} of 20 iterations"
    print_row(name, *compute_ud_scores(test, "udpipe.out", ALL_METRICS), *peer_runs)
    tagger_runs = run_tagger(train, test, "--label-column", "all")
    print_row("tagger", *compute_ud_scores(test, "tagger.out", ALL_METRICS), *tagger_runs)
    ratios = map(format_time_ratio, peer_runs, tagger_runs)
    print_row("speed-up", *[""] * len(ALL_METRICS), *(f"{ratio}x" for ratio in ratios))
    validate_conllu("tagger.out.tree", "la")


def run_udpipe(train, test, tagger_options):
    """Train UDPipe and tag the text of `test` into udpipe.out. Return both measurements."""
    raw = write_lines("test.raw", read_paragraphs(test))
    budget = f"epochs={UDPIPE_EPOCHS}", tagger_options
    training = measure_command(*PEER, "train", train, "udpipe", *budget, single_run=True)
    tag_arguments = ["none"] if tagger_options == "none" else []
    return training, measure_command(
        *PEER, "tag", "udpipe", raw, *tag_arguments, output="udpipe.out"
    )


def run_tagger(train, test, *options):
    """Train a model and tag the text of `test` into tagger.out. Return both measurements."""
    raw = write_lines("test.raw", read_paragraphs(test))
    training = measure_tagger("train", train, "-m", "m", *options, single_run=True)
    arguments = ["tag", "-m", "m", "--text", raw, "--format", "conllu"]
    return training, measure_tagger(*arguments, output="tagger.out")


def validate_conllu(path, language):
    """Run UD's validator on `path`, at the level that checks the format of every field."""
    command = [BIN_DIRECTORY / "udvalidate", "-q", f"--lang={language}", "--level=2", path]
    subprocess.run(command, check=True)
