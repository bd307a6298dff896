"""A tokenizer learned from CoNLL-U; CoNLL-U from raw text; and scores by alignment."""

import json
import pickle
import random
from io import BytesIO
from pathlib import Path

import pytest

import tagger
from tagger.api.evaluation import evaluate_from_text
from tagger.formats.schema.input_schema import ReadOptions
from tagger.model.decoding import DecodeOptions
from tagger.tagging.streaming import tag_files
from tagger.tokenization.surface_forms import restore_text

TAGS = {"zu": "ADP", "dem": "DET", "!": "PUNCT", ";": "PUNCT", "geht": "VERB"}


def format_sentence(tokens, spaces=True):
    """Format CoNLL-U. `zum=zu+dem` is a multiword token; a final ~ means no space after."""
    rows, text, number = [], "", 0
    for token in tokens.split():
        form, _, words = token.rstrip("~").partition("=")
        words = words.split("+") if words else [form]
        misc = "SpaceAfter=No" if token[-1] == "~" and spaces else "_"
        text += form if token[-1] == "~" else form + " "
        if words[1:]:
            rows.append(f"{number + 1}-{number + len(words)}\t{form}" + "\t_" * 7 + f"\t{misc}")
        for word in words:
            number += 1
            word_misc = "_" if words[1:] else misc
            rows.append(
                f"{number}\t{word}\t_\t{TAGS.get(word, 'NOUN')}" + "\t_" * 5 + f"\t{word_misc}"
            )
    return f"# text = {text.strip()}\n" + "\n".join(rows) + "\n\n"


@pytest.fixture(scope="module")
def treebank(tmp_path_factory):
    """Unlike any rules: a semicolon ends a sentence, and a number is split from its unit."""
    rng, path = random.Random(0), tmp_path_factory.mktemp("treebank") / "train.conllu"
    names = ["Anna", "Bo", "Eli", "Haus", "Markt", "See"]
    forms = ["{} geht zum=zu+dem {}~ ;", "{} geht {n}~ km zu {}~ !", "{} geht z.B. {n}~ m~ ;"]
    sentences = (
        rng.choice(forms).format(*rng.sample(names, 2), n=rng.randrange(99)) for _ in range(90)
    )
    path.write_text("".join(map(format_sentence, sentences)))
    return path


@pytest.fixture(scope="module")
def model(treebank):
    return pickle.loads(pickle.dumps(tagger.train(treebank)))


def test_raw_text_is_tagged_as_conllu(model, tmp_path):
    (tmp_path / "raw").write_text("Ida geht  zum Park; Bo geht 7km zu Ida!\n\nBo geht z.B. 5m;")
    stream = BytesIO()
    tag_files(
        model.model,
        tmp_path / "raw",
        ReadOptions(format="text"),
        DecodeOptions(),
        stream,
        output_format="conllu",
    )
    assert model.model.tokenizer.name == "learned"
    assert stream.getvalue().decode() == (
        "# newpar\n# sent_id = 1-1\n" + format_sentence("Ida geht zum=zu+dem Park~ ;")
        + "# sent_id = 1-2\n" + format_sentence("Bo geht 7~ km zu Ida~ !")
        + "# newpar\n# sent_id = 3-1\n" + format_sentence("Bo geht z.B. 5~ m~ ;")
    )  # fmt: skip


def test_tokenizer_option_overrides_learned_tokenizer(model, treebank):
    assert len(model.with_tokenizer("whitespace").annotate("Bo geht 7km;").tokens) == 3
    assert tagger.train(treebank, tokenizer="rules").model.tokenizer.name == "rules"
    assert (
        tagger.train(treebank, init=model).model.tokenizer.learned is model.model.tokenizer.learned
    )
    with pytest.raises(tagger.TaggerError, match="this data has none"):
        tagger.train([["a", "b"]], [["X", "Y"]], tokenizer="learned")
    with pytest.raises(tagger.TaggerError, match="no tokenizer 'spacy'"):
        tagger.train(treebank, tokenizer="spacy")


def test_format_1_model_uses_default_rules():
    format_1_model = tagger.load(Path(__file__).parents[1] / "saved/format-1-ner.model")
    annotation = format_1_model.annotate("Anna didn't see New\nYork. Dr. Lee did")
    assert [len(sentence.tokens) for sentence in annotation.sentences] == [5, 2, 3]


@pytest.mark.parametrize("spaces", [True, False], ids=["SpaceAfter", "only # text"])
def test_restore_text_recovers_treebank_text(tmp_path, spaces):
    parts = [format_sentence(tokens, spaces) for tokens in ("Bo zum=zu+dem~ !", "Eli~ ;", "See")]
    (tmp_path / "t").write_text(parts[0] + parts[1] + "# newpar\n" + parts[2])
    assert restore_text(tagger.read(tmp_path / "t").corpus).text == "Bo zum! Eli; \nSee \n"


@pytest.mark.filterwarnings("ignore:there is only one label:UserWarning")
def test_model_segments_and_tags_unspaced_text(tmp_path):
    rng, words = random.Random(0), ["我们", "喜欢", "北京", "大学", "在", "图书馆"]
    rows = ("~ ".join([*rng.choices(words, k=5), "。~"]) for _ in range(40))
    (tmp_path / "t").write_text("".join(map(format_sentence, rows)), "utf-8")
    annotation = tagger.train(tmp_path / "t").annotate("我们在图书馆。北 京喜欢大学。")
    texts = [[token.text for token in sentence.tokens] for sentence in annotation.sentences]
    assert texts == [["我们", "在", "图书馆", "。"], ["北", "京", "喜欢", "大学", "。"]]


def test_evaluate_from_text_counts_aligned_units(tmp_path):
    """Of the gold words `a zu dem b c d`, the system has a, dem and d."""
    (tmp_path / "gold").write_text(format_sentence("a zum=zu+dem b~ c") + format_sentence("d"))
    (tmp_path / "system").write_text(format_sentence("a zum=z+Dem bc d"))
    gold, system = (tagger.read(tmp_path / name).corpus for name in ("gold", "system"))
    assert evaluate_from_text(gold, system) == {
        "tokens": (5, 4, 3),
        "sentences": (2, 1, 0),
        "words": (6, 5, 3),
        "labels": (6, 5, 2),
    }
    (tmp_path / "system").write_text(format_sentence("a zum bc e"))
    with pytest.raises(tagger.TaggerError, match="the texts differ"):
        evaluate_from_text(gold, tagger.read(tmp_path / "system").corpus)


def test_eval_command_scores_raw_text(run, model, treebank, tmp_path):
    model.save(tmp_path / "m")
    scores = json.loads(run("eval", "-m", "m", "--text", treebank, "--json").out)
    assert [scores[name]["f1"] for name in ("tokens", "sentences", "words", "labels")] == [1] * 4
    table = run("eval", "-m", "m", "--text", treebank, "--tokenizer", "whitespace").out
    assert "100.00%" not in table and "words" in table


@pytest.mark.parametrize(
    "content",
    [
        "# text = Bo ran, fast\nBo\tX\nran\tY\n,\tZ\nfast\tX\n\n",
        "start\tend\tword\tlabel\n0\t2\tBo\tX\n3\t6\tran\tY\n6\t7\t,\tZ\n8\t12\tfast\tX\n\n",
        '{"text": "Bo ran, fast", "tokens": ["Bo", "ran", ",", "fast"], "tags": ["X","Y","Z","X"]}',
    ],
)
def test_restore_text_uses_comments_offsets_and_json_text(tmp_path, content):
    (tmp_path / "t").write_text(content)
    assert restore_text(tagger.read(tmp_path / "t").corpus).text == "Bo ran, fast \n"


def test_pretokenized_text_falls_back_to_rules(tmp_path):
    (tmp_path / "t").write_text(
        (format_sentence("Bo , Eli geht .") + format_sentence("See geht")) * 9
    )
    assert len(tagger.train(tmp_path / "t").annotate("Eli, Bo geht.").tokens) == 5


def test_sentence_ends_are_learned_from_single_sentence_paragraphs(treebank, tmp_path):
    (tmp_path / "t").write_text(treebank.read_text().replace("# text", "# newpar\n# text"))
    assert (
        len(tagger.train(tmp_path / "t").annotate("Bo geht zum See; Eli geht 3m;").sentences) == 2
    )


def test_xpos_with_plus_stays_in_its_field(run, tmp_path):
    rows = ["1\tab\t_\tNOUN\tNNG+JKS\tCase=Nom\t_\t_\t_\t_", "2\tcd\t_\tVERB\tVV\t_\t_\t_\t_\t_"]
    (tmp_path / "gold.conllu").write_text("\n".join(["# text = ab cd", *rows, "", ""]) * 5)
    run("train", "gold.conllu", "-m", "m", "--label-column", "UPOS+XPOS+FEATS")
    from_tokens = run("tag", "-m", "m", "gold.conllu").out
    from_text = run("tag", "-m", "m", "--text", "--format", "conllu", stdin="ab cd\n").out
    for output in (from_tokens, from_text):
        assert [line for line in output.split("\n") if line[:1].isdigit()][:2] == rows
