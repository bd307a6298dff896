"""`tagger template`: list or print the preset templates."""

import click

from tagger.features.templates.template import PRESETS, read_preset
from tagger.report.text import format_key_values, print_blocks

_PRESET_DESCRIPTIONS = {
    "pos": "parts of speech: one label per word",
    "morph": "morphology: one label per word, from a set of hundreds",
    "ner": "named entities: spans that leave most tokens outside",
    "chunk": "chunks and fields: spans that cover most tokens",
    "char": "scripts that are tagged by character, such as Chinese",
    "hmm": "the observations of -a hmm",
}


@click.command("template")
@click.argument("name", required=False, type=click.Choice(PRESETS), metavar="[NAME]")
def command(name: str | None) -> None:
    """Print a preset template to customise. Without NAME, list the presets.

    \b
    Example:
      tagger template ner > my.template
    """
    if name:
        print_blocks([read_preset(name)])
        return
    rows = [(preset, _PRESET_DESCRIPTIONS[preset]) for preset in PRESETS]
    print_blocks([format_key_values(rows, width=7)])
