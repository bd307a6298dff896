"""`tagger tag --least-sure` and `Tagger.least_sure`."""

import json
import re
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest

import tagger
from tagger.corpus.from_lists import build_corpus
from tagger.model.decoding import DecodeOptions
from tagger.tagging.active_learning import make_uncertainty_selector
from tagger.tagging.streaming import tag_files
from tagger.tagging.uncertainty_sampler import UncertaintySampler

DATA = Path(__file__).parents[2] / "data"
DATASET = tagger.read(DATA / "test.txt", columns=[0])
POOL = tagger.Dataset(DATASET.sentences, DATASET.labels, documents=np.arange(len(DATASET)) // 10)
TEXTS = [json.loads(line)["text"] for line in (DATA / "test.jsonl").read_text("utf-8").splitlines()]


@pytest.fixture(scope="module")
def model():
    data = tagger.read(DATA / "train.txt", columns=[0])
    documents = np.arange(len(data)) // 10
    return tagger.train(tagger.Dataset(data.sentences, data.labels, documents=documents))


def tag_file(model, path, count=None, output_format=None, marginals=False, **options):
    decode_options = DecodeOptions(marginals=marginals, spans=output_format == "jsonl")
    reading, output_stream = tagger.ReadOptions(**options), BytesIO()
    selector = count and make_uncertainty_selector(model.model, count, decode_options, reading)
    tag_files(
        model.model,
        [str(path)],
        reading,
        decode_options,
        output_stream,
        output_format=output_format,
        selector=selector,
    )
    return output_stream.getvalue().decode()


def are_near_duplicates(one, other):
    sets = []
    for sentence in (one, other):
        words = [
            "",
            *(re.sub(r"\d+", "0", item.lower()) for item in sentence if item.isalnum()),
            "",
        ]
        sets.append(set(zip(words, words[1:], strict=False)))
    return len(sets[0] & sets[1]) / len(sets[0] | sets[1]) >= 0.5


@pytest.mark.parametrize("seed", range(6))
def test_sampler_matches_pairwise_comparison(model, seed):
    random = np.random.default_rng(seed)
    words = ["a", "A", "b", "c", "d", "7", "19", "!"]
    sentences = [random.choice(words, n).tolist() for n in random.integers(1, 8, 300)]
    probabilities = [random.random(len(sentence)) for sentence in sentences]
    values = [(1 - p).sum() / (len(p) + 5) for p in probabilities]
    retained, floor = [], -1
    for position, sentence in enumerate(sentences):
        duplicates = [
            other for other in retained if are_near_duplicates(sentence, sentences[other])
        ]
        if values[position] > max([floor, *(values[duplicate] for duplicate in duplicates)]):
            retained = sorted({*retained, position} - {*duplicates}, key=lambda item: -values[item])
            floor = values[retained.pop()] if len(retained) > 20 else floor
    sampler, step = UncertaintySampler(model.model, 10), [1, 7, 300][seed % 3]
    for position in range(0, 300, step):
        corpus, sentence_values = (
            build_corpus(sentences[position : position + step]),
            probabilities[position : position + step],
        )
        sampler.add_candidates(
            corpus, np.concatenate(sentence_values), np.ones(len(sentence_values), int), str
        )
        assert len(sampler._payloads) <= 20 and len(sampler._heap) <= 40
    assert [number for number, _, _ in sampler.get_selected()] == retained[:10]


def test_sampler_breaks_ties_by_index_despite_rounding(model):
    corpus = build_corpus([["a", "b"], ["c", "d"], ["a", "b"]])
    sampler = UncertaintySampler(model.model, 2)
    sampler.add_candidates(corpus, 0.6 - 1e-15 * np.arange(6), np.ones(3, int), str)
    assert [number for number, _, _ in sampler.get_selected()] == [0, 1]


def test_sentences_are_sorted_by_uncertainty(model):
    sentences = [[], *POOL.sentences]
    picks = model.least_sure(iter(sentences), 5)
    labels, marginals = model.tag_many(sentences), model.marginals_many(sentences)
    values = [
        sum(1 - p[label] for p, label in zip(*sentence_values, strict=True))
        / (len(sentence_values[1]) + 5)
        for sentence_values in zip(marginals, labels, strict=True)
    ]
    assert [pick.number for pick in picks] == np.argsort(values)[::-1][:5].tolist()
    for pick in picks:
        assert pick[1:] == (
            pytest.approx(values[pick.number]),
            sentences[pick.number],
            labels[pick.number],
        )
    rest = model.least_sure(sentences, 3, skip=[pick.item for pick in picks[:2]])
    assert [pick.number for pick in rest] == [pick.number for pick in picks[2:]]


@pytest.mark.parametrize("marginals", [False, True])
@pytest.mark.parametrize(
    ("source", "output_format", "separator"),
    [
        ("columns", None, "\n\n"),
        ("columns", "jsonl", "\n"),
        ("columns", "prodigy", "\n"),
        ("sentence-rows", "conll", "\n\n"),
        ("jsonl", None, "\n"),
        ("word-tag", "jsonl", "\n"),
        ("doccano", None, "\n"),
        ("prodigy", None, "\n"),
        ("doccano", "prodigy", "\n"),
    ],
)
def test_selected_output_matches_plain_tagging(
    model, tmp_path, source, output_format, separator, marginals
):
    POOL.write(path := tmp_path / "pool", source)
    full_output = re.sub(
        r"(?m)^(-DOCSTART-\n\n|# newdoc\n|# global.*\n)",
        "",
        tag_file(model, path, None, output_format, marginals),
    )
    picks, items = model.least_sure(path, 6), full_output.split(separator)
    selected = re.sub(r"^# global.*\n+", "", tag_file(model, path, 6, output_format, marginals))
    assert len(picks) == 6 and selected == "".join(items[item.number] + separator for item in picks)


@pytest.mark.parametrize("output_format", ["conllu", "word-tag", "sentence-rows", "label-studio"])
def test_selected_output_is_readable(model, tmp_path, output_format):
    POOL.write(tmp_path / "pool", output_format)
    text = tag_file(model, tmp_path / "pool", 4)
    (tmp_path / "next").write_text(text, "utf-8")
    assert len(tag_file(model, tmp_path / "next", None, "jsonl").splitlines()) == 4
    assert text.count("global.columns") == (output_format == "conllu")


def test_selected_output_keeps_header_ids_and_comments(model, tmp_path):
    rows = [
        f'{n},"{word}"\n' for n, words in enumerate(POOL.sentences) for word in words if word != '"'
    ]
    (tmp_path / "a.csv").write_text("sentence_id,word\n" + "".join(rows), "utf-8")
    numbers = [pick.number for pick in model.least_sure(POOL.sentences, 3)]
    header, *lines = filter(None, tag_file(model, tmp_path / "a.csv", 3).splitlines())
    assert header == "sentence_id\tword\tpredicted"
    assert list(dict.fromkeys(int(line.split()[0]) for line in lines)) == numbers
    blocks = [f"# id = {n}\n" + "\n".join(words) + "\n\n" for n, words in enumerate(POOL.sentences)]
    (tmp_path / "a.txt").write_text("".join(blocks), "utf-8")
    assert re.findall(r"# id = (\d+)", tag_file(model, tmp_path / "a.txt", 3)) == list(
        map(str, numbers)
    )


def test_piped_texts_exclude_duplicates_and_skipped_texts(model, run, tmp_path):
    model.save(tmp_path / "m")
    lines = [*TEXTS, "", *TEXTS, *(f"{text} !" for text in TEXTS)]
    command = ["tag", "-m", "m", "--text", "--format", "doccano", "--least-sure"]
    result = run(*command, 1000, stdin="\n".join(lines))
    assert len(result.out.splitlines()) == len(TEXTS) and f"only {len(TEXTS)}" in result.err
    run(*command, 5, "-o", "first.jsonl", stdin="\n".join(lines))
    records = list(map(json.loads, (tmp_path / "first.jsonl").read_text("utf-8").splitlines()))
    for record, pick in zip(records, model.least_sure(lines, 5), strict=True):
        assert (record["text"], record["record"]) == (pick.item, pick.number + 1)
        assert record["label"] == [[item.start, item.end, item.type] for item in pick.answer.spans]
    rest = run(*command, 1000, "--skip", "first.jsonl", stdin="\n".join(lines)).out
    left = {json.loads(line)["text"].removesuffix(" !") for line in rest.splitlines()}
    assert left == set(TEXTS) - {record["text"].removesuffix(" !") for record in records}
    assert run(*command, 5, stdin="").out == ""


def test_least_sure_accepts_records_and_datasets(model):
    records = [{"id": n, "text": text} for n, text in enumerate(TEXTS)]
    picks = model.least_sure(records, 3)
    assert [item.item for item in picks] == [records[item.number] for item in picks]
    for same in (tagger.read(DATA / "test.jsonl"), DATA / "test.jsonl", [DATA / "test.jsonl"]):
        assert [item.item["text"] for item in model.least_sure(same, 3)] == [
            item.answer.text for item in picks
        ]
    pick = model.least_sure(POOL, 1)[0]
    assert (pick.item, pick.answer) == (POOL[pick.number][0], model.tag_many(POOL)[pick.number])
    assert (
        model.least_sure([], 3) == model.least_sure(["", " "], 3) == model.least_sure([[]], 3) == []
    )


def test_invalid_arguments_are_rejected(model, run):
    with pytest.raises(tagger.TaggerError, match="train with -a crf"):
        tagger.train(POOL, algorithm="perceptron").least_sure(TEXTS, 3)
    with pytest.raises(tagger.TaggerError, match="at least 1"):
        model.least_sure(TEXTS, 0)
    assert "--nbest" in run("tag", "-m", "m", "--least-sure", 2, "--nbest", 2, fails=True).err
    assert "needs --least-sure" in run("tag", "-m", "m", "--skip", "a", fails=True).err
