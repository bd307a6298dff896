"""data/download.py, on local files."""

import gzip
import hashlib
from urllib.error import URLError

import pytest

from data import download

CONTENT = b"red A\nfox B\n"
RELATIVE_PATH = "tiny/train.txt"


@pytest.fixture
def published_path(tmp_path, monkeypatch):
    """Replace the list of corpora by one gzipped local file."""
    path = tmp_path / "train.txt.gz"
    path.write_bytes(gzip.compress(CONTENT))
    file = download.CorpusFile(RELATIVE_PATH, path.as_uri(), hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setattr(download, "CORPUS_FILES", [file])
    return path


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "my corpora"


def test_download_decompresses_and_prints_credits(published_path, output_directory, capsys):
    download.main([str(output_directory)])
    assert [path.name for path in (output_directory / "tiny").iterdir()] == ["train.txt"]
    assert (output_directory / RELATIVE_PATH).read_bytes() == CONTENT
    assert "CC BY-SA 4.0" in capsys.readouterr().out


def test_download_skips_a_file_with_the_correct_checksum(published_path, output_directory, capsys):
    download.main([str(output_directory)])
    published_path.unlink()
    download.main([str(output_directory)])
    assert "already there" in capsys.readouterr().out


def test_download_preserves_a_modified_file(published_path, output_directory):
    download.write_atomically(b"my corrections", output_directory / RELATIVE_PATH)
    with pytest.raises(SystemExit, match="differs from the published file"):
        download.main([str(output_directory)])
    assert (output_directory / RELATIVE_PATH).read_bytes() == b"my corrections"


@pytest.mark.parametrize("as_url", [False, True])
def test_mirror_replaces_the_publisher_url(published_path, output_directory, tmp_path, as_url):
    published_path.unlink()
    mirror = tmp_path / "mirror"
    download.write_atomically(CONTENT, mirror / RELATIVE_PATH)
    download.main([str(output_directory), "--mirror", mirror.as_uri() if as_url else str(mirror)])
    assert (output_directory / RELATIVE_PATH).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (gzip.compress(b"other words"), "wrong SHA-256"),
        (gzip.compress(CONTENT)[:-12], "cannot be fetched"),
        (b"<html>moved</html>", "cannot be fetched"),
    ],
    ids=["other", "truncated", "not gzip"],
)
def test_invalid_response_is_not_saved(published_path, output_directory, response, message):
    published_path.write_bytes(response)
    with pytest.raises(SystemExit, match=message):
        download.main([str(output_directory)])
    assert not output_directory.exists()


def test_network_error_is_reported_in_one_line(published_path, output_directory, monkeypatch):
    def raise_url_error(url, timeout):
        raise URLError("no network")

    monkeypatch.setattr(download, "urlopen", raise_url_error)
    with pytest.raises(SystemExit, match=r"^error: .*\(no network\).*--mirror$"):
        download.main([str(output_directory)])


def test_checksums_match_the_public_corpora(corpora, output_directory):
    download.main([str(output_directory), "--mirror", str(corpora)])
    for file in download.CORPUS_FILES:
        assert (output_directory / file.name).read_bytes() == (corpora / file.name).read_bytes()
