"""The suite `encoder`: accuracy with a frozen encoder."""

from corpora import prepare_columns
from encoders import CACHE_OPTION, ROBERTA, XLM_ROBERTA, prepare_few_labels
from measurement import (
    format_calibration_errors,
    format_primary_metric,
    measure_tagger,
    print_row,
    print_table_header,
    run_json_command,
    score_tagger,
)

ENCODERS = {"BC5CDR": ROBERTA, "WNUT-17": ROBERTA, "Danish": XLM_ROBERTA, "EWT": ROBERTA}


def run_encoder_suite():
    """Compare the default model with and without an encoder."""
    print_table_header(
        "An encoder", "corpus", "encoder", "without", "with", "token ECE", "span ECE"
    )
    for name, encoder in ENCODERS.items():
        train, *_, test = prepare_few_labels(name) if name == "BC5CDR" else prepare_columns(name)
        measure_tagger("train", train, "-m", "plain", single_run=True)
        options = ("--encoder", encoder, *CACHE_OPTION)
        measure_tagger("train", train, "-m", "encoded", *options, single_run=True)
        scores = run_json_command("eval", "-m", "encoded", test, *CACHE_OPTION)
        print_row(
            name,
            encoder,
            score_tagger("plain", test),
            format_primary_metric(scores),
            *format_calibration_errors(scores),
        )
