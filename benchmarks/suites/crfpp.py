"""The suite `crfpp`: the CRF++ commands."""

from pathlib import Path

from corpora import prepare_columns
from measurement import (
    BIN_DIRECTORY,
    format_file_size,
    measure_command,
    measure_peer_tagging,
    print_comparison,
    print_comparison_header,
    score_tagger,
)
from window_models import WINDOW, measure_peer_on_million_tokens


def run_crfpp_suite():
    """Measure `crf_learn` and `crf_test`."""
    train, test = prepare_columns("CoNLL-2000")
    million, peer_run = measure_peer_on_million_tokens()
    learn = measure_command(
        BIN_DIRECTORY / "crf_learn",
        "-c",
        1,
        WINDOW[1],
        train,
        "crfpp",
        output="crf_learn.log",
        single_run=True,
    )
    last = [line for line in Path("crf_learn.log").read_text().splitlines() if "obj=" in line][-1]
    print_comparison_header("The CRF++ commands")
    tag = [BIN_DIRECTORY / "crf_test", "-m", "crfpp"]
    print_comparison(
        "`crf_test`, 47 thousand tokens",
        measure_peer_tagging("window", test, "peer.crf"),
        measure_command(*tag, test),
    )
    print_comparison("`crf_test`, 1 million tokens", peer_run, measure_command(*tag, million))
    f1 = score_tagger("crfpp", test)
    print(f"\n`crf_learn -c 1`: {learn}; `{last}`; F1 {f1}; {format_file_size('crfpp')}")
