"""The suite `lemmas`: lemmas on gold tokens with predicted tags, and the effect of a lexicon."""

from corpora import find_corpus
from measurement import (
    format_file_size,
    measure_tagger,
    print_row,
    print_table_header,
    run_json_command,
)

# The prefix of each treebank's files, and the split to train on.
TREEBANKS = {
    "Hungarian": ("ud-hu-szeged/hu_szeged", "train"),
    "EWT": ("ud-en-ewt/en_ewt", "train"),
    "Latin Perseus": ("ud-la-perseus/la_perseus", "train"),
    "Finnish": ("ud-fi-tdt/fi_tdt", "dev"),
    "Latin PROIEL": ("ud-la-proiel/la_proiel", "dev"),
}


def run_lemmas_suite():
    """Measure a model of LEMMA and UPOS+FEATS on each treebank, and on PROIEL with its lexicon."""
    print_table_header(
        "Lemmas", "corpus", "training", "lemmas", "of unseen words", "UPOS+FEATS", "model"
    )
    for name, treebank in TREEBANKS.items():
        print_row(name, *measure_treebank(*treebank))
    lexicon = find_corpus("ud-la-proiel/lexicon.tsv")
    results = measure_treebank(*TREEBANKS["Latin PROIEL"], "--lexicon", lexicon)
    print_row("Latin PROIEL, `--lexicon`", *results)


def measure_treebank(prefix, split, *options):
    """Train on one split of a treebank, and return the cells of its row for the test split."""
    train, test = (find_corpus(f"{prefix}-ud-{name}.conllu") for name in (split, "test"))
    arguments = "train", train, "--label-column", "LEMMA,UPOS+FEATS", *options, "-m", "m"
    training = measure_tagger(*arguments, single_run=True)
    layers = run_json_command("eval", "-m", "m", test)["layers"]
    scores = layers["LEMMA"], layers["LEMMA"]["unseen"], layers["UPOS+FEATS"]
    return training, *(f"{100 * score['accuracy']:.1f}" for score in scores), format_file_size("m")
