"""Loading the configuration, tokenizer and weights of an encoder with `transformers`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from safetensors.torch import load_file

from tagger.encoder.files import EncoderFiles
from tagger.errors import TaggerError


def load_config(files: EncoderFiles) -> Any:
    """Return the configuration. Raises TaggerError unless it is that of a BERT-like encoder."""
    with translate_errors(files):
        settings, _ = transformers.PreTrainedConfig.get_config_dict(str(files.directory))
        model_type = settings.get("model_type")
        if model_type not in transformers.CONFIG_MAPPING:
            raise TaggerError(
                f"{files.name}: transformers has no model type {model_type!r}, and the code that"
                " comes with a model is never run; choose another encoder"
            )
        # These settings can make transformers load other code: attention kernels and quantizers.
        if settings.get("quantization_config"):
            raise TaggerError(f"{files.name}: is quantized; give the original encoder")
        settings = {key: value for key, value in settings.items() if "implementation" not in key}
        config = transformers.CONFIG_MAPPING[model_type].from_dict(settings)
    is_masked_model = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    if not is_masked_model or config.is_encoder_decoder:
        raise TaggerError(
            f"{files.name}: is a {model_type} model, not a BERT-like encoder; choose one such as"
            " FacebookAI/roberta-base"
        )
    return config


def load_tokenizer(files: EncoderFiles) -> Any:
    """Return the tokenizer, which has a `tokenizers` backend."""
    with translate_errors(files):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            files.directory, trust_remote_code=False, local_files_only=True
        )
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise TaggerError(
            f"{files.name}: its {type(tokenizer).__name__} has no tokenizer.json form; choose"
            " another encoder"
        )
    return tokenizer


def load_model(files: EncoderFiles, layer_count: int) -> Any:
    """Return the first `layer_count` layers in float32, without a task head or a pooler."""
    config = load_config(files)
    config.num_hidden_layers = layer_count
    with translate_errors(files):
        # Given a directory, transformers would follow the adapters and weight files that it names.
        state_dict: dict[str, torch.Tensor] = {}
        for path in files.list_weight_files():
            state_dict |= load_file(path)
        model, report = transformers.MODEL_MAPPING[type(config)].from_pretrained(
            None,
            config=config,
            state_dict=state_dict,
            dtype=torch.float32,
            output_loading_info=True,
        )
    if getattr(model, "pooler", None) is not None:
        model.pooler = None
    missing_names = [name for name in report["missing_keys"] if not name.startswith("pooler")]
    if missing_names:  # transformers initialized them randomly
        raise TaggerError(
            f"{files.name}: its weights lack {min(missing_names)}, which config.json requires;"
            " download or save the encoder again"
        )
    return model.eval().requires_grad_(False)


@contextmanager
def translate_errors(files: EncoderFiles) -> Iterator[None]:
    """Silence the library's reports and deprecations, and convert its failures to `TaggerError`."""
    logging = transformers.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.CRITICAL)
    previous_hook = logging.set_tqdm_hook(
        lambda create_bar, args, kwargs: create_bar(*args, **kwargs | {"disable": True})
    )
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            yield
    except TaggerError, MemoryError:
        raise
    except Exception as error:  # safetensors and tokenizers raise direct subclasses of Exception
        reason = str(error).strip().partition("\n")[0]
        raise TaggerError(
            f"{files.name}: cannot load the encoder ({reason}); download or save it again"
        ) from error
    finally:
        logging.set_tqdm_hook(previous_hook)
        logging.set_verbosity(verbosity)
