"""The suite `text`: from raw text and exports, with default settings, compared with the peers."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from corpora import find_corpus, read_sentences, write_lines, write_sentences
from measurement import (
    BENCHMARK_DIRECTORY,
    BIN_DIRECTORY,
    format_primary_metric,
    format_speedups,
    format_time_ratio,
    measure_command,
    measure_peer_training,
    measure_tagger,
    print_row,
    print_table_header,
    run_json_command,
    score_peer,
    score_tagger,
)

PEER = [sys.executable, BENCHMARK_DIRECTORY / "text_peer.py"]
# UDPipe's defaults are 100 epochs for its tokeniser and 20 iterations for its tagger, which take
# about an hour on EWT. Like ours, its tagger learns UPOS alone.
EWT_EPOCHS, EWT_ITERATIONS = 3, 2
UNSPACED_EPOCHS = {"Thai PUD": 25, "Chinese GSD": 100}
ONLY_UPOS = ";".join(
    f"{verb}_{field}=0" for verb in ("use", "provide") for field in ("lemma", "xpostag", "feats")
)
TIMED_TOKENS = 500_000
# The metric names of UD's scorer, and the corresponding keys of `tagger eval --json`.
UD_MEASURES = {"Words": "words", "Sentences": "sentences", "UPOS": "labels"}


def run_text_suite():
    """Measure accuracy from raw text, and the time that tokenization adds."""
    costs = [measure_english(), *measure_exports(), *measure_unspaced_scripts()]
    columns = "corpus", "tokens", "ready tokens, one a line", "raw text", "times as long"
    print_table_header("Tagging raw text against ready tokens", *columns)
    for fields in costs:
        print_row(*fields)


def get_forms(sentence):
    """Return the word forms in the lines of a CoNLL-U sentence."""
    return [line.split("\t")[1] for line in sentence if re.match(r"\d+\t", line)]


def read_paragraphs(treebank):
    """Reconstruct the raw paragraphs of `treebank`. Without paragraph markers there is one."""
    texts = [""]
    for sentence in read_sentences(treebank):
        if any(line.startswith(("# newpar", "# newdoc")) for line in sentence):
            texts.append("")
        text_line = next(line for line in sentence if line.startswith("# text = "))
        texts[-1] += text_line.removeprefix("# text = ").strip()
        texts[-1] += "" if "SpaceAfter=No" in sentence[-1] else " "
    return [text.strip() for text in texts if text]


def compute_ud_scores(gold, tagged, metrics=UD_MEASURES):
    """Compute F1 with UD's scorer. It requires a tree, so each word's head is the previous word."""
    rows = [line.split("\t") for line in Path(tagged).read_text("utf-8").splitlines()]
    for fields in rows:
        if fields[0].isdigit():
            fields[6:8] = str(int(fields[0]) - 1), "root" if fields[0] == "1" else "dep"
    tree_path = write_lines(f"{tagged}.tree", map("\t".join, rows))
    command = [BIN_DIRECTORY / "udeval", "-v", gold, tree_path]
    output = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    output_rows = (line.split("|") for line in output.splitlines())
    row_by_metric = {fields[0].strip(): fields for fields in output_rows}
    return [row_by_metric[name][3].strip() for name in metrics]


def measure_tokenization(name, model, texts, tokens):
    """Time tagging of `tokens` and of the same `texts` untokenized, and return a table row."""
    copies = max(1, TIMED_TOKENS // sum(map(len, tokens)))
    tokenized = write_lines("ready", ["\n".join(words) + "\n" for words in tokens] * copies)
    tokenized_run = measure_tagger("tag", "-m", model, tokenized)
    raw_run = measure_tagger("tag", "-m", model, "--text", write_lines("raw", texts * copies))
    count = copies * sum(map(len, tokens))
    return name, f"{count:,}", tokenized_run, raw_run, format_time_ratio(raw_run, tokenized_run)


def measure_english():
    """Compare with UDPipe on EWT, and return its `measure_tokenization` row."""
    train, test = (
        find_corpus(f"ud-en-ewt/en_ewt-ud-{split}.conllu") for split in ("train", "test")
    )
    raw = write_lines("test.raw", read_paragraphs(test))
    timing_input = write_lines("train.raw", 2 * read_paragraphs(train))
    title = "English EWT from raw text, a paragraph a line"
    print_table_header(
        title, "", "words F1", "sentences F1", "UPOS F1", "training", "tagging its text twice"
    )

    budget = f"epochs={EWT_EPOCHS}", f"iterations={EWT_ITERATIONS};{ONLY_UPOS}"
    peer = [measure_command(*PEER, "train", train, "udpipe", *budget, single_run=True)]
    peer.append(measure_command(*PEER, "tag", "udpipe", timing_input, single_run=True))
    measure_command(*PEER, "tag", "udpipe", raw, output="udpipe.out", single_run=True)
    name = f"UDPipe, cut to {EWT_EPOCHS} of 100 epochs and {EWT_ITERATIONS} of 20 iterations"
    print_row(name, *compute_ud_scores(test, "udpipe.out"), *peer)

    tag = ["tag", "-m", "ewt", "--text", "--format", "conllu"]
    tagger_runs = [measure_tagger("train", train, "-m", "ewt"), measure_tagger(*tag, timing_input)]
    measure_tagger(*tag, raw, output="ewt.out", single_run=True)
    subprocess.run(
        [BIN_DIRECTORY / "udvalidate", "-q", "--lang=en", "--level=1", "ewt.out"], check=True
    )
    print_row("tagger", *compute_ud_scores(test, "ewt.out"), *tagger_runs)
    scores = run_json_command("eval", "-m", "ewt", "--text", test)
    metrics = [format_primary_metric(scores[key]) for key in UD_MEASURES.values()]
    print_row("tagger, by `eval --text`", *metrics, "", "")
    print_row("speed-up", "", "", "", *format_speedups(peer, tagger_runs))
    return measure_tokenization(
        "English EWT", "ewt", read_paragraphs(train), list(map(get_forms, read_sentences(train)))
    )


def read_records(path):
    """Parse a JSON Lines file."""
    return list(map(json.loads, Path(path).read_text("utf-8").splitlines()))


def extract_address_words(record):
    """Return (word, IOB2 label) for the whitespace-separated words of an address record."""
    return [
        (word, f"I-{name}" if index else f"B-{name}")
        for start, end, name in record["label"]
        for index, word in enumerate(record["text"][start:end].split())
    ]


def measure_exports():
    """Print scores on annotation exports, and yield their `measure_tokenization` rows."""
    train, test = (find_corpus(f"us-addresses/{split}.jsonl") for split in ("train", "test"))
    gold = [list(map(extract_address_words, read_records(path))) for path in (train, test)]
    for name, rows in zip(("words.train", "words.test"), gold, strict=True):
        write_lines(
            name, ("".join(f"{word}\t{label}\n" for word, label in pairs) for pairs in rows)
        )
    measure_tagger("train", train, "-m", "addresses", single_run=True)
    measure_tagger("train", "words.train", "-m", "words", single_run=True)
    measure_command(*PEER, "addresses", test, output="usaddress.out", single_run=True)

    def split_into_characters(pairs):
        return [(char, label) for word, label in pairs for char in word if char.isalnum()]

    def count_correct_records(model, path):
        scores = run_json_command("eval", "-m", model, path)
        return round(scores["sentence_accuracy"] * scores["sentences"])

    fields = ([(word, label[2:]) for word, label in pairs] for pairs in gold[1])
    address_pairs = zip(fields, read_records("usaddress.out"), strict=True)
    peer_correct_count = sum(
        split_into_characters(expected) == split_into_characters(actual)
        for expected, actual in address_pairs
    )
    print_table_header(
        "Straight from the exports", "corpus", "measure", "tagger", "with gold tokens", "peer"
    )
    print_row(
        "us-addresses",
        f"whole records right, of {len(gold[1])}",
        count_correct_records("addresses", test),
        count_correct_records("words", "words.test"),
        f"{peer_correct_count} (usaddress's own model)",
    )
    words = [[word for word, _ in pairs] for pairs in gold[0]]
    yield measure_tokenization(
        "us-addresses", "addresses", [record["text"] for record in read_records(train)], words
    )

    train, test = (
        find_corpus(f"fashion-brands/fashion_brands_{split}.jsonl")
        for split in ("training", "eval")
    )
    measure_tagger("train", train, "-m", "fashion", single_run=True)
    for path, name in ((train, "fashion.train"), (test, "fashion.test")):
        measure_tagger("convert", path, name, "--to", "columns", single_run=True)
        lines = Path(name).read_text("utf-8").split("\n")
        write_lines(name, [line for line in lines if "-DOCSTART-" not in line])
    measure_peer_training("words", "fashion.train", "crfsuite", c1=0.1, c2=0.1, max_iterations=100)
    peer = f"{score_peer('words', 'crfsuite', 'fashion.test')} (python-crfsuite, gold tokens)"
    untokenized = write_lines(
        "bare", (json.dumps(record | {"tokens": []}) for record in read_records(test))
    )
    with_tokens = score_tagger("fashion", test)
    print_row("fashion-brands", "span F1", with_tokens, with_tokens, peer)
    print_row(
        "the same, its test texts without tokens",
        "span F1",
        score_tagger("fashion", untokenized),
        "",
        "",
    )
    words = [[token["text"] for token in record["tokens"]] for record in read_records(train)]
    yield measure_tokenization(
        "fashion-brands", "fashion", [record["text"] for record in read_records(train)], words
    )


def measure_unspaced_scripts():
    """Compare with UDPipe on Thai and Chinese, and yield their `measure_tokenization` rows."""
    thai = list(read_sentences(find_corpus("ud-th-pud/th_pud-ud-test.conllu")))
    splits = {
        "Thai PUD": (
            write_sentences("thai.train", thai[:800]),
            write_sentences("thai.test", thai[800:]),
        ),
        "Chinese GSD": [
            find_corpus(f"ud-zh-gsdsimp/zh_gsdsimp-ud-{split}.conllu") for split in ("dev", "test")
        ],
    }

    def train_peer(name):
        epochs = f"epochs={UNSPACED_EPOCHS[name]}"
        measure_command(
            *PEER, "train", splits[name][0], f"{name}.udpipe", epochs, "none", single_run=True
        )

    with ThreadPoolExecutor() as pool:  # concurrently, since they are not timed
        list(pool.map(train_peer, splits))
    columns = "words F1", "on gold characters", "UDPipe's words F1", "our UPOS F1"
    print_table_header("Scripts without spaces, from raw text", "corpus", *columns)
    for name, (train, test) in splits.items():
        for path, columns in ((train, "chars.train"), (test, "chars.test")):
            words = map(get_forms, read_sentences(path))
            write_lines(
                columns, ("".join(map(format_character_rows, sentence)) for sentence in words)
            )
        measure_tagger("train", "chars.train", "-m", "chars", single_run=True)
        measure_tagger("train", train, "-m", name, single_run=True)
        raw = write_lines("test.raw", read_paragraphs(test))
        tag = ["tag", "-m", name, "--text", raw, "--format", "conllu"]
        measure_tagger(*tag, output="own.out", single_run=True)
        measure_command(
            *PEER, "tag", f"{name}.udpipe", raw, "none", output="udpipe.out", single_run=True
        )
        words, _, upos = compute_ud_scores(test, "own.out")
        peer = f"{compute_ud_scores(test, 'udpipe.out')[0]} ({UNSPACED_EPOCHS[name]} of 100 epochs)"
        print_row(name, words, score_tagger("chars", "chars.test"), peer, upos)
        yield measure_tokenization(
            name, name, read_paragraphs(train), list(map(get_forms, read_sentences(train)))
        )


def format_character_rows(word):
    """Format `word` as one row per character, labeled B-W or I-W."""
    characters = "".join(word.split())
    return "".join(f"{char}\t{'I' if index else 'B'}-W\n" for index, char in enumerate(characters))
