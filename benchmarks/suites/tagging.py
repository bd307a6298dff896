"""The suite `tagging`: tagging time, output options and start-up."""

import sys

from corpora import MILLION, prepare_columns, write_first_sentences, write_repeated
from measurement import (
    format_time_ratio,
    measure_command,
    measure_peer_tagging,
    measure_tagger,
    print_comparison,
    print_comparison_header,
    print_row,
    print_table_header,
)
from window_models import measure_peer_on_million_tokens


def run_tagging_suite():
    """Compare tagging time, and measure output options and start-up."""
    _, test = prepare_columns("CoNLL-2000")
    million, peer_run = measure_peer_on_million_tokens()
    tag = ["tag", "-m", "our.crf"]
    print_comparison_header("Tagging")
    print_comparison(
        "47 thousand tokens",
        measure_peer_tagging("window", test, "peer.crf"),
        measure_tagger(*tag, test),
    )
    tagger_run = measure_tagger(*tag, million)
    print_comparison("1 million tokens", peer_run, tagger_run)
    print_comparison(
        "1 million, through a pipe", peer_run, measure_tagger(*tag, stdin_path=million)
    )
    print_comparison(
        "1 million, one thread", peer_run, measure_tagger(*tag, million, "--threads", 1)
    )
    large = write_repeated(test, 10 * MILLION)
    print_comparison(
        "10 million tokens",
        measure_peer_tagging("window", large, "peer.crf"),
        measure_tagger(*tag, large),
    )

    print_table_header(
        "Against our own baselines", "work", "baseline", "its cost", "the work's cost", "ratio"
    )
    for options in (["--marginals"], ["--nbest", "5"], ["--format", "jsonl"]):
        run = measure_tagger(*tag, million, *options)
        print_row(
            f"1 million, `{' '.join(options)}`",
            "plain tagging",
            tagger_run,
            run,
            format_time_ratio(run, tagger_run),
        )
    imports = measure_command(sys.executable, "-c", "import numpy, click")
    run = measure_tagger(*tag, write_first_sentences(test, 1))
    print_row(
        "tag one sentence", "`import numpy, click`", imports, run, format_time_ratio(run, imports)
    )
    imports = measure_command(
        sys.executable, "-c", "import numpy, click, scipy.sparse, tqdm, threadpoolctl"
    )
    run = measure_tagger(
        "train", write_first_sentences(prepare_columns("CoNLL-2000")[0], 100), "-m", "m"
    )
    print_row(
        "train on 100 sentences",
        "importing our dependencies",
        imports,
        run,
        format_time_ratio(run, imports),
    )
