"""`tag -o`, `convert` and `Dataset.write` replace their own earlier outputs, and nothing else."""

import json
import os
import shutil
from compression import bz2, gzip, lzma, zstd

import pytest

import tagger
from tagger import Dataset, TaggerError
from tagger.formats.output import destination
from tagger.formats.output.tagged_outputs import create_tagging_policy
from tagger.formats.schema.input_schema import ReadOptions
from tagger.model.decoding import DecodeOptions
from tagger.tagging.streaming import OUTPUT_FORMATS, open_output, tag_files

SENTENCES = [["Anna", "flew", "to", "Oslo"], ["Bo", "left", "Bergen"]] * 3
GOLD = Dataset(SENTENCES, [["B-PER", "O", "O", "B-LOC"], ["B-PER", "O", "B-LOC"]] * 3)
RELABELED = Dataset(SENTENCES, [["B-ORG", "O", "O", "O"], ["B-ORG", "O", "O"]] * 3)
DATA_FORMATS = ["columns", "conllu", "jsonl", "word-tag", "sentence-rows"]
DATA_FORMATS += ["doccano", "prodigy", "label-studio", "brat", "segmented"]
REFUSAL = "would be overwritten"


@pytest.fixture(scope="module")
def models():
    return [tagger.train(dataset, template="ner", max_iter=10) for dataset in (GOLD, RELABELED)]


@pytest.fixture
def workspace(tmp_path, models):
    models[0].save(tmp_path / "model")
    GOLD.write(tmp_path / "gold.txt")
    (tmp_path / "words.txt").write_text("".join("\n".join(words) + "\n\n" for words in SENTENCES))
    return tmp_path


@pytest.fixture
def extended_attributes(tmp_path):
    try:
        os.setxattr(tmp_path, "user.test", b"")
    except AttributeError, OSError:
        pytest.skip("the file system has no extended attributes")


@pytest.fixture
def no_extended_attributes(monkeypatch):
    monkeypatch.setattr(destination, "write_provenance", lambda path, provenance: False)


def read_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def tag_to_file(model, source, target, format_name=None, **request):
    policy = create_tagging_policy(model.model.get_schema_with_hints(), ReadOptions())
    request = DecodeOptions(spans=format_name == "jsonl", **request)
    with open_output(str(target), [str(source)], format_name, policy) as stream:
        tag_files(model.model, source, ReadOptions(), request, stream, output_format=format_name)


def assert_refused(run, directory, *arguments):
    before = read_tree(directory)
    assert REFUSAL in run(*arguments, fails=True).err
    assert read_tree(directory) == before


@pytest.mark.parametrize("format_name", ["doccano", "prodigy"])
@pytest.mark.parametrize("existing_file", [RELABELED, GOLD[:1]], ids=["same texts", "other texts"])
def test_convert_keeps_the_second_file_of_a_glob(run, tmp_path, format_name, existing_file):
    GOLD.write(tmp_path / "a.jsonl", format_name)
    existing_file.write(tmp_path / "b.jsonl", format_name)
    assert_refused(run, tmp_path, "convert", "a.jsonl", "b.jsonl", "--to", "prodigy")


@pytest.mark.usefixtures("extended_attributes")
@pytest.mark.parametrize("format_name", ["columns", "doccano", "brat"])
def test_tag_keeps_gold_data_with_the_same_texts_and_format(run, workspace, format_name):
    RELABELED.write(workspace / "victim", format_name)
    output_format = format_name.replace("columns", "conll")
    arguments = ["tag", "-m", "model", "words.txt", "--format", output_format]
    assert_refused(run, workspace, *arguments, "-o", "victim")


@pytest.mark.usefixtures("extended_attributes")
@pytest.mark.parametrize("format_name", [None, *OUTPUT_FORMATS])
def test_tag_reruns_with_a_retrained_model_and_other_input(workspace, models, format_name):
    tag_to_file(models[0], workspace / "gold.txt", workspace / "out", format_name)
    tag_to_file(models[1], workspace / "words.txt", workspace / "out", format_name)
    content = b"".join(read_tree(workspace / "out").values()) or (workspace / "out").read_bytes()
    assert b"PER" not in content and b"Anna" in content
    assert not list(workspace.glob(".*"))


@pytest.mark.usefixtures("extended_attributes")
def test_tag_replaces_predictions_only_in_the_same_format(workspace, models):
    tag_to_file(models[0], workspace / "words.txt", workspace / "out")
    tag_to_file(models[1], workspace / "words.txt", workspace / "out", "conll")
    with pytest.raises(TaggerError, match=REFUSAL):
        tag_to_file(models[1], workspace / "words.txt", workspace / "out", "doccano")


@pytest.mark.usefixtures("extended_attributes")
@pytest.mark.parametrize(("format_name", "edited"), [(None, "out"), ("brat", "out/1.ann")])
def test_tag_keeps_corrected_predictions(workspace, models, format_name, edited):
    tag_to_file(models[0], workspace / "words.txt", workspace / "out", format_name)
    path = workspace / edited
    path.write_text(path.read_text().replace("PER", "ORG"))
    with pytest.raises(TaggerError, match=REFUSAL):
        tag_to_file(models[0], workspace / "words.txt", workspace / "out", format_name)
    assert "ORG" in path.read_text()


@pytest.mark.usefixtures("extended_attributes")
@pytest.mark.parametrize("format_name", DATA_FORMATS)
def test_write_reruns_with_changed_data(tmp_path, format_name):
    GOLD.write(tmp_path / "out", format_name)
    RELABELED[:5].write(tmp_path / "out", format_name)
    assert len(tagger.read(tmp_path / "out", format=format_name).documents) == 5


@pytest.mark.usefixtures("extended_attributes")
def test_convert_reruns_after_its_source_changes(run, workspace):
    run("convert", "gold.txt", "out", "--to", "prodigy")
    RELABELED.write(workspace / "gold.txt")
    run("convert", "gold.txt", "out", "--to", "prodigy")
    assert tagger.read(workspace / "out").labels == RELABELED.labels


def test_write_replaces_a_file_of_unknown_origin_only_with_equal_content(workspace):
    shutil.copyfile(workspace / "gold.txt", workspace / "copy.txt")
    with pytest.raises(TaggerError, match=REFUSAL):
        RELABELED.write(workspace / "copy.txt")
    GOLD.write(workspace / "copy.txt")
    assert list(tagger.read(workspace / "copy.txt")) == list(GOLD)


@pytest.mark.usefixtures("no_extended_attributes")
@pytest.mark.parametrize("format_name", [None, *OUTPUT_FORMATS])
def test_tag_reruns_without_extended_attributes(workspace, models, format_name):
    tag_to_file(models[0], workspace / "gold.txt", workspace / "out", format_name)
    tag_to_file(models[1], workspace / "gold.txt", workspace / "out", format_name, marginals=True)
    content = b"".join(read_tree(workspace / "out").values()) or (workspace / "out").read_bytes()
    assert b"ORG" in content or format_name == "segmented"


@pytest.mark.usefixtures("no_extended_attributes")
@pytest.mark.parametrize(
    ("existing_file", "existing_format", "format_name"),
    [
        (RELABELED, "columns", None),
        (GOLD[:1], "doccano", "doccano"),
        (RELABELED, "prodigy", "prodigy"),
        (RELABELED, "label-studio", "label-studio"),
        (RELABELED, "jsonl", "doccano"),
    ],
)
def test_tag_keeps_gold_data_without_extended_attributes(
    workspace, models, existing_file, existing_format, format_name
):
    existing_file.write(workspace / "victim", existing_format)
    with pytest.raises(TaggerError, match=REFUSAL):
        tag_to_file(models[0], workspace / "gold.txt", workspace / "victim", format_name)


@pytest.mark.parametrize(
    ("source", "target", "format_name"),
    [
        ("brat", "brat/1.txt", "conll"),
        ("brat", "brat/1.ann", "doccano"),
        ("brat", "brat/new.txt", "conll"),
        ("brat", "brat/new", "brat"),
        ("brat", "brat", "brat"),
        ("brat/1.ann", "brat", "brat"),
        ("brat/1.ann", "brat/1.txt", "conll"),
        ("brat", "symbolic", "conll"),
        ("brat", "hard", "conll"),
    ],
)
def test_output_is_never_part_of_a_brat_input(workspace, models, source, target, format_name):
    tag_to_file(models[0], workspace / "words.txt", workspace / "brat", "brat")
    (workspace / "symbolic").symlink_to("brat/1.txt")
    (workspace / "hard").hardlink_to(workspace / "brat/2.ann")
    before = read_tree(workspace)
    with pytest.raises(TaggerError, match="also an input"):
        tag_to_file(models[1], workspace / source, workspace / target, format_name)
    assert read_tree(workspace) == before


@pytest.mark.parametrize(
    ("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma), ("zst", zstd)]
)
def test_output_is_compressed_according_to_its_suffix(run, workspace, models, suffix, codec):
    converted, tagged = workspace / f"tasks.json.{suffix}", workspace / f"tagged.{suffix}"
    run("convert", "gold.txt", converted, "--to", "label-studio")
    assert len(json.loads(codec.decompress(converted.read_bytes()))) == len(GOLD)
    assert list(tagger.read(converted)) == list(GOLD)
    for model in models:
        tag_to_file(model, workspace / "words.txt", tagged)
    assert codec.decompress(tagged.read_bytes()).startswith(b"Anna\tB-ORG\n")
    converted.write_bytes(converted.read_bytes()[:-9])
    with pytest.raises(TaggerError, match="cannot be decompressed"):
        tagger.read(converted)
