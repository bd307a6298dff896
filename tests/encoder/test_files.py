"""Finding, verifying and refusing the files of an encoder."""

import json
import shutil
from pathlib import Path

import pytest

import tagger
from tagger.encoder.files import find_encoder_files
from tagger.messages import capture_messages

SAMPLE_PATH = Path(__file__).parents[2] / "data" / "test.txt"
WORDS = ["Anna", "flew", "to", "Oslo"]


@pytest.fixture
def directory(tiny_encoder, tmp_path):
    """A copy of the tiny encoder, which a test may modify."""
    return shutil.copytree(tiny_encoder, tmp_path / "encoder")


def update_json(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def train_with(directory):
    return tagger.train(SAMPLE_PATH, encoder=directory, epochs=1)


def test_model_accepts_a_moved_encoder_and_refuses_other_weights(
    directory, save_tiny_encoder, tmp_path
):
    model_path = tmp_path / "m"
    trained = train_with(directory)
    trained.save(model_path)
    assert tagger.load(model_path).nbest(WORDS, 2) == trained.nbest(WORDS, 2)

    moved = directory.rename(tmp_path / "moved")
    with pytest.raises(tagger.TaggerError, match="give its present directory with --encoder"):
        tagger.load(model_path).tag(WORDS)
    assert tagger.load(model_path, encoder=moved).nbest(WORDS, 2) == trained.nbest(WORDS, 2)
    assert tagger.train(SAMPLE_PATH, init=model_path, encoder=moved).model.layer.template.encoder

    shutil.copytree(save_tiny_encoder(seed=1), directory)
    with pytest.raises(tagger.TaggerError, match="has other weights"):
        tagger.load(model_path).tag(WORDS)
    with pytest.raises(tagger.TaggerError, match="has other weights"):
        tagger.train(SAMPLE_PATH, init=model_path, encoder=directory)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: (path / "config.json").unlink(), "has no config.json"),
        (lambda path: (path / "tokenizer.json").unlink(), "has no tokenizer.json"),
        (
            lambda path: (path / "model.safetensors").rename(path / "pytorch_model.bin"),
            "has no model.safetensors",
        ),
        (lambda path: (path / "model.safetensors").write_text("version 1"), "cannot load"),
        (lambda path: (path / "config.json").write_text("{"), "cannot load"),
        (lambda path: update_json(path / "config.json", model_type="gpt2"), "not a BERT-like"),
        (lambda path: update_json(path / "config.json", model_type="own"), "is never run"),
        (lambda path: update_json(path / "config.json", num_hidden_layers=9), "its weights lack"),
    ],
)
def test_invalid_directory_gives_one_error(directory, damage, message):
    damage(directory)
    with pytest.raises(tagger.TaggerError, match=message):
        train_with(directory)


def test_code_in_the_directory_is_not_run(directory):
    marker = directory / "was-run"
    (directory / "own.py").write_text(f"open({str(marker)!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    update_json(directory / "config.json", auto_map=classes, attn_implementation="no such kernel")
    update_json(directory / "tokenizer_config.json", auto_map={"AutoTokenizer": ["own.T", "own.T"]})
    assert len(train_with(directory).tag(WORDS)) == len(WORDS)
    assert not marker.exists()


def test_download_is_announced_and_happens_once(directory, monkeypatch):
    import huggingface_hub

    events = []

    def download_snapshot(name, revision, allow_patterns, local_files_only):
        if not local_files_only:
            events.append((list(messages), allow_patterns))
        if not events:
            raise huggingface_hub.errors.LocalEntryNotFoundError("not cached")
        return str(directory)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download_snapshot)
    monkeypatch.setattr(huggingface_hub, "is_offline_mode", lambda: False)
    with capture_messages() as messages:
        assert find_encoder_files("org/name") == find_encoder_files("org/name")
    (([announcement], patterns),) = events
    assert announcement.startswith("downloading the encoder org/name")
    assert not any(Path(name).match(glob) for name in ("a.py", "a.bin") for glob in patterns)


@pytest.mark.parametrize(
    ("source", "message"),
    [("./missing", "is neither a directory nor a name"), ("org/name", "HF_HUB_OFFLINE forbids")],
)
def test_unavailable_encoder_gives_one_error(source, message, transformers, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(tagger.TaggerError, match=message):
        find_encoder_files(source)
