"""`tagger tag` and `tagger check` with several label layers, and `--format vertical`."""

import json
from io import BytesIO

import pytest

import tagger
from tagger.errors import TaggerError
from tagger.formats.schema.input_schema import ReadOptions
from tagger.model.decoding import DecodeOptions
from tagger.model.storage import load_model
from tagger.tagging.active_learning import make_uncertainty_selector
from tagger.tagging.streaming import tag_files

HEADER = "word\tlemma\tpos\tchunk\n"
SENTENCE = "Dogs\tdog\tNOUN\tB-NP\nchased\tchase\tVERB\tO\ncats\tcat\tNOUN\tB-NP\n.\t.\tPUNCT\tO\n"
TEXT = "Dogs chased cats.\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A model of lemmas, universal POS tags and chunks."""
    directory = tmp_path_factory.mktemp("layers")
    (directory / "train.tsv").write_text(HEADER + (SENTENCE + "\n") * 8)
    dataset = tagger.read(directory / "train.tsv", label_column="all")
    tagger.train(dataset, threads=1).save(directory / "model")
    return load_model(directory / "model")


@pytest.fixture
def tag(model, tmp_path):
    """A function that tags a text with `model`, and returns the output."""

    def tag_text(text, output_format=None, read_options=None, arguments=None, **options):
        (tmp_path / "input").write_text(text)
        stream = BytesIO()
        decode_options = DecodeOptions(spans=output_format == "jsonl", **options)
        tag_files(
            model,
            tmp_path / "input",
            read_options or ReadOptions(format="text" if " " in text else None),
            decode_options,
            stream,
            output_format=output_format,
            **(arguments or {}),
        )
        return stream.getvalue().decode()

    return tag_text


def test_columns_get_a_column_for_each_layer(tag):
    assert tag(TEXT) == tag("Dogs\nchased\ncats\n.\n") == SENTENCE + "\n"
    header, comment, row, *_ = tag("word\tpos\nDogs\tX\nchased\tX\n", marginals=True).split("\n")
    assert header.split("\t")[2:6] == [
        *("predicted_lemma", "predicted_pos", "predicted_chunk", "probability_lemma")
    ]
    assert row.split("\t")[:5] == ["Dogs", "X", "dog", "NOUN", "B-NP"]
    assert all(0.5 < float(field) <= 1 for field in [*row.split("\t")[5:], comment.split()[-1]])


def test_json_has_a_field_for_each_layer_and_spans_with_their_layer(tag):
    record = json.loads(tag(TEXT, "jsonl", marginals=True))
    assert record["lemma"] == ["dog", "chase", "cat", "."]
    assert list(record["probabilities"]) == ["lemma", "pos", "chunk"]
    spans = [(span["layer"], span["start"], span["end"]) for span in record["spans"]]
    assert spans == [("chunk", 0, 4), ("chunk", 12, 16)]
    expected = {"tokens": ["cats"], "id": 1, "lemma": ["cat"], "pos": ["NOUN"], "chunk": ["B-NP"]}
    assert json.loads(tag('{"tokens":["cats"],"id":1}\n')) == expected


def test_conllu_gets_fields_and_misc_attributes(tag):
    output = tag(TEXT, "conllu")
    assert "\n3\tcats\tcat\tNOUN\t_\t_\t_\t_\t_\tLabel[chunk]=B-NP|SpaceAfter=No\n" in output
    with_probabilities = tag(TEXT, "conllu", marginals=True)
    assert "|Prob[pos]=" in with_probabilities
    retagged = tag(with_probabilities.replace("\tcat\tNOUN", "\t_\tX"), None, ReadOptions())
    assert retagged == output.replace(
        "Label[chunk]=B-NP|SpaceAfter=No", "SpaceAfter=No|Label[chunk]=B-NP"
    )


@pytest.mark.parametrize("record", ["line", "paragraph", "file"])
def test_vertical_output_of_text_copies_markup_lines(tag, record):
    options = ReadOptions(format="text", record=record)
    tokens = SENTENCE.replace("\n.\t", "\n<g/>\n.\t")
    output = tag(f'<doc id="1">\n{TEXT}<s n="2">\n{TEXT}</s>\n</doc>\n', "vertical", options)
    assert output == f'<doc id="1">\n<s>\n{tokens}</s>\n<s n="2">\n{tokens}</s>\n</doc>\n'


def test_vertical_output_escapes_text_that_resembles_markup(tag):
    output = tag('{"text": "</doc>", "label": []}\n', "vertical", ReadOptions())
    tags = [line for line in output.splitlines() if "<" in line and line != "<g/>"]
    assert tags == ['<doc id="1">', "<s>", "</s>", "</doc>"]
    assert "&lt;" in output


def test_spacing_is_converted_between_vertical_and_conllu(tag):
    vertical, conllu = tag(TEXT, "vertical"), tag(TEXT, "conllu")
    assert tag("<s>\nDogs\nchased\ncats\n<g/>\n.\n</s>\n", "conllu") == conllu
    assert tag(conllu, "vertical", ReadOptions()) == vertical


def test_least_sure_selects_a_sentence_of_a_vertical_file(model, tag):
    selector = make_uncertainty_selector(model, 1, DecodeOptions(), ReadOptions())
    text = "<doc>\n<s>\nDogs\nchased\ncats\n.\n</s>\n<s>\nxyz\n</s>\n</doc>\n"
    start_tag, row, end_tag = tag(text, arguments={"selector": selector}).splitlines()
    assert (start_tag, row.split("\t")[0], row.count("\t"), end_tag) == ("<s>", "xyz", 3, "</s>")


def test_options_for_one_layer_are_errors(tag):
    with pytest.raises(TaggerError, match="leave out --nbest"):
        tag(TEXT, nbest=2)
    with pytest.raises(TaggerError, match="leave out --allowed-column"):
        tag("Dogs\t_\n", arguments={"allowed_column": 1})


def test_check_summarizes_each_layer(run_json):
    layers = run_json("check", "--label-column", "all", stdin=HEADER + SENTENCE)["layers"]
    assert layers["lemma"]["labels"] == {"dog": 1, "chase": 1, "cat": 1, ".": 1}
    assert layers["lemma"]["problems"] == []
    assert (layers["pos"]["spans"], layers["chunk"]["spans"]) == (None, 2)
