"""Upgrading the header of an older model format. Every value is literal, so that it is stable."""

from tagger.model.serialization.container import Header


def migrate_header(header: Header, version: int) -> Header:
    """Return `header`, which has the format `version`, in the current format."""
    if version < 2:
        header = _migrate_1_to_2(header)
    if version < 4:  # format 3 only adds an array
        header = _migrate_3_to_4(header)
    return header  # format 5 only adds "encoder", which is read for a template with %h


def _migrate_1_to_2(header: Header) -> Header:
    record = header["training"]
    calibration = {
        "temperature": header["temperature"],
        "span_weights": None,
        "type_offsets": {},
        "measured": "dev" in record or record.get("sentences", 0) >= 100,
    }
    rules: Header = {
        "unit": "characters" if record.get("by_character") else "words",
        "joiners": "-'&",
        "clitics": True,
        "elision": True,
        "tags": True,
        "marks": True,
        "exceptions": [],
    }
    return header | {
        "featuriser": "template",
        "columns": None,
        "calibration": None if header["temperature"] is None else calibration,
        "spelling": {"outside": "O", "separator": "-", "marker_first": True, "lower_case": False},
        "tokenizer": {
            "rules": rules,
            "multiwords": {"table": {}, "endings": []},
            "learned": None,
            "sequence": "sentence",
            "unwraps": False,
            "documents": False,
            "spaced": False,
        },
        "history": {
            "options": record.get("options", {}),
            "preset": record.get("preset"),
            "tokens": record.get("tokens"),
            "counts": False,
            "origin": None,
        },
    }


def _migrate_3_to_4(header: Header) -> Header:
    tokenizer, history = header["tokenizer"], header["history"]
    learned, origin = tokenizer["learned"], history["origin"]
    tokenizer = tokenizer | {
        "rules": tokenizer["rules"] | {"hidden_exceptions": []},
        "multiwords": tokenizer["multiwords"] | {"hidden_table": {}, "hidden_endings": {}},
        "learned": _migrate_3_to_4(learned) if learned else None,
        "splits_paragraphs": tokenizer.get("splits_paragraphs", False),
    }
    return header | {
        "compact": bool(history["options"].get("prune")),
        "redacted": False,
        "hide_rare_strings": history["preset"] is not None,  # applies to `--init` from this model
        "tokenizer": tokenizer,
        "history": history | {"origin": _migrate_3_to_4(origin) if origin else None},
    }
