"""The suite `transformer`: few labels, beside a fine-tuned RoBERTa and spaCy."""

import sys
from pathlib import Path

from corpora import MILLION, find_corpus, read_sentences, write_first_sentences, write_grown
from encoders import CACHE_OPTION, ROBERTA, prepare_few_labels
from measurement import (
    BENCHMARK_DIRECTORY,
    format_primary_metric,
    measure_command,
    measure_tagger,
    print_row,
    print_table_header,
    run_json_command,
)

FINE_TUNING_EPOCHS = 6  # with 4, its dev score is 1.5 points below that of the frozen encoder
SPACY_DEV_SENTENCES = 300  # for its early stopping; the other systems get no dev data


def run_transformer_suite():
    """Compare scores, training times and tagging speeds on BC5CDR with 300 gold sentences."""
    gold, unlabeled, test = prepare_few_labels("BC5CDR")
    print_table_header(
        "BC5CDR, 300 gold sentences", "", "test F1", "training", "words a second in tagging"
    )

    def print_system(name, training, tag_command, speed_path=None):
        tagging = measure_command(*tag_command, test, output="tagged", single_run=True)
        if speed_path:
            tagging = measure_command(*tag_command, speed_path)
        word_count = sum(map(len, read_sentences(speed_path or test)))
        score = format_primary_metric(run_json_command("eval", "tagged"))
        print_row(name, score, training, f"{word_count / tagging.seconds:,.0f}")

    tag = [Path(sys.executable).with_name("tagger"), "tag", "-m"]
    large_file = write_grown(test, MILLION)
    print_system("tagger", measure_tagger("train", gold, "-m", "m"), [*tag, "m"], large_file)
    training = measure_tagger("train", gold, "-m", "teacher", "--encoder", ROBERTA)
    print_system("tagger with the encoder", training, [*tag, "teacher"])
    distill = ["distill", gold, "--unlabelled", unlabeled, "--teacher", "teacher", *CACHE_OPTION]
    measure_tagger(*distill, "-m", "student", single_run=True)
    print_system("its student", "", [*tag, "student"], large_file)

    peer = [sys.executable, BENCHMARK_DIRECTORY / "transformer_peer.py"]
    training = measure_command(*peer, "train", ROBERTA, gold, "roberta", FINE_TUNING_EPOCHS)
    print_system("fine-tuned RoBERTa", training, [*peer, "tag", "roberta"])

    peer = [sys.executable, BENCHMARK_DIRECTORY / "spacy_peer.py"]
    dev = find_corpus("bc5cdr-chem/dev.txt")
    training = measure_command(
        *peer, "train", gold, write_first_sentences(dev, SPACY_DEV_SENTENCES), "spacy"
    )
    print_system("spaCy", training, [*peer, "tag", "spacy/model-best"])

    script = BENCHMARK_DIRECTORY / "encoder_speed.py"
    measure_command(sys.executable, script, ROBERTA, gold, output="speeds", single_run=True)
    encoder_speed, model_speed = map(float, Path("speeds").read_text().split())
    print(
        f"\nWords a second after loading: the encoder {encoder_speed:,.0f}, the whole model in"
        f" float32 {model_speed:,.0f}; {encoder_speed / model_speed:.2f} times as fast."
    )
