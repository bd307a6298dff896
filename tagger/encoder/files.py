"""The files of an encoder: finding them in a directory or on Hugging Face, and identifying them."""

import hashlib
from pathlib import Path
from typing import NamedTuple

lazy import huggingface_hub
lazy from huggingface_hub import errors as hub_errors

from tagger.errors import TaggerError
from tagger.messages import log_info

_CONFIG_FILE = "config.json"
_WEIGHT_PATTERNS = ("model.safetensors", "model-*-of-*.safetensors")
# By priority: the first that exists defines the subwords.
_VOCABULARY_PATTERNS = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
# No code and no pickle is ever downloaded.
_DOWNLOAD_PATTERNS = [
    _CONFIG_FILE,
    *_WEIGHT_PATTERNS,
    *_VOCABULARY_PATTERNS,
    *_TOKENIZER_SETTINGS,
    "merges.txt",
]


class EncoderFiles(NamedTuple):
    """A directory with the configuration, the weights and the vocabulary of an encoder."""

    name: str  # on Hugging Face, or else the absolute path of `directory`
    revision: str | None  # the commit on Hugging Face; None for a user's directory
    directory: Path

    def list_weight_files(self) -> list[Path]:
        """Return the safetensors file, or its shards."""
        return self._find_first_match(_WEIGHT_PATTERNS)

    def compute_checksum(self) -> str:
        """Return a SHA-256 digest of the files of the weights and the vocabulary."""
        checksum = hashlib.sha256()
        for path in self.list_weight_files() + self._find_first_match(_VOCABULARY_PATTERNS):
            with path.open("rb") as stream:
                checksum.update(hashlib.file_digest(stream, "sha256").digest())
        return checksum.hexdigest()

    def describe_missing_file(self) -> str | None:
        """Return the first required file that the directory lacks, with advice."""
        if not (self.directory / _CONFIG_FILE).is_file():
            return f"{_CONFIG_FILE}; give a directory that save_pretrained() wrote"
        if not self.list_weight_files():
            return (
                "model.safetensors, the only weight format that cannot run code; if you trust its"
                " weights, load them with transformers, and give the directory that"
                " save_pretrained() writes"
            )
        if not self._find_first_match(_VOCABULARY_PATTERNS):
            return "tokenizer.json; save its tokenizer there too, with save_pretrained()"
        return None

    def _find_first_match(self, patterns: tuple[str, ...]) -> list[Path]:
        matches = (sorted(self.directory.glob(pattern)) for pattern in patterns)
        return next(filter(None, matches), [])


def find_encoder_files(source: str, revision: str | None = None) -> EncoderFiles:
    """Open the directory `source` if it exists, or else the model of that name on Hugging Face.

    With a `revision`, `source` is always a name. The network is used only if files are not cached.
    """
    directory = Path(source).expanduser()
    if revision is None and directory.is_dir():
        files = EncoderFiles(str(directory.absolute()), None, directory)
    elif revision is None and directory.exists():
        raise TaggerError(f"{source}: is a file; give the directory of the encoder")
    else:
        files = _find_cached_snapshot(source, revision) or _download_snapshot(source, revision)
    if missing_file := files.describe_missing_file():
        raise TaggerError(f"{source}: the encoder has no {missing_file}")
    return files


def _find_cached_snapshot(name: str, revision: str | None) -> EncoderFiles | None:
    try:
        files = _get_snapshot(name, revision, local_files_only=True)
    except hub_errors.HFValidationError:
        raise TaggerError(
            f"{name}: is neither a directory nor a name on Hugging Face, such as"
            " FacebookAI/roberta-base"
        ) from None
    except hub_errors.LocalEntryNotFoundError:
        return None
    return None if files.describe_missing_file() else files


def _download_snapshot(name: str, revision: str | None) -> EncoderFiles:
    cache_directory = huggingface_hub.constants.HF_HUB_CACHE
    if huggingface_hub.is_offline_mode():
        raise TaggerError(
            f"{name}: is neither a directory nor in {cache_directory}, and HF_HUB_OFFLINE forbids"
            " a download; unset it, or give --encoder the directory of a copy"
        )
    log_info(f"downloading the encoder {name} from Hugging Face to {cache_directory}")
    try:
        return _get_snapshot(name, revision, local_files_only=False)
    except hub_errors.RepositoryNotFoundError, hub_errors.RevisionNotFoundError:
        raise TaggerError(
            f"{name}: is neither a directory nor a model that Hugging Face lets you read; check"
            " the name, or for a private model, run `hf auth login`"
        ) from None
    except (OSError, hub_errors.HTTPError) as error:
        reason = str(error.__cause__ or error).partition("\n")[0]
        raise TaggerError(
            f"{name}: the download failed ({reason}); check the name and the connection, or give"
            " --encoder the directory of a copy"
        ) from None


def _get_snapshot(name: str, revision: str | None, local_files_only: bool) -> EncoderFiles:
    path = huggingface_hub.snapshot_download(
        name,
        revision=revision,
        allow_patterns=_DOWNLOAD_PATTERNS,
        local_files_only=local_files_only,
    )
    return EncoderFiles(name, Path(path).name, Path(path))  # a snapshot is named for its commit
