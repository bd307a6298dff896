"""Edit scripts: rewrites of a string's prefix and suffix, which generalize to other strings.

The script from `gespielt` to `spielen` removes `ge` and replaces `t` by `en`, so it also rewrites
`gemacht` to `machen`. Scripts are case-sensitive; `fold_case` prepares strings for which case
should not matter.
"""

from typing import NamedTuple

# A stem that does not start both strings must be this much longer than their common prefix.
# Shorter matches, such as the `u` of `fui` and `sum`, are usually coincidences.
_MIN_INNER_STEM_GAIN = 2


class EditScript(NamedTuple):
    """Rewrites `old_prefix + stem + old_suffix` to `new_prefix + stem + new_suffix`."""

    old_prefix: str = ""
    new_prefix: str = ""
    old_suffix: str = ""
    new_suffix: str = ""

    @classmethod
    def from_pair(cls, source: str, target: str) -> EditScript:
        """Return the script from `source` to `target` that keeps their longest common substring."""
        source_start, target_start, length = _find_stem(source, target)
        return cls(
            source[:source_start],
            target[:target_start],
            source[source_start + length :],
            target[target_start + length :],
        )

    def is_applicable(self, text: str) -> bool:
        """Return whether `text` has the old prefix and the old suffix, without overlap."""
        return (
            len(text) >= len(self.old_prefix) + len(self.old_suffix)
            and text.startswith(self.old_prefix)
            and text.endswith(self.old_suffix)
        )

    def apply(self, text: str) -> str:
        """Rewrite `text`, for which `is_applicable` must hold."""
        stem = text[len(self.old_prefix) : len(text) - len(self.old_suffix)]
        return self.new_prefix + stem + self.new_suffix

    def describe(self) -> str:
        """Return the script in a notation such as `ge*t > *en`, where `*` is the stem."""
        return f"{self.old_prefix}*{self.old_suffix} > {self.new_prefix}*{self.new_suffix}"


def fold_case(text: str) -> str:
    """Return `text` in lower case, with the same number of characters."""
    lowered = text.lower()
    if len(lowered) == len(text):
        return lowered
    return "".join(character.lower()[0] for character in text)  # İ lowers to two characters


def _find_stem(source: str, target: str) -> tuple[int, int, int]:
    """Return the start in `source`, the start in `target` and the length of the stem."""
    if source == target:
        return 0, 0, len(source)
    prefix_length = 0
    for source_character, target_character in zip(source, target, strict=False):
        if source_character != target_character:
            break
        prefix_length += 1

    stem = 0, 0, prefix_length
    length = prefix_length + _MIN_INNER_STEM_GAIN  # the shortest match that would be better
    start = 0
    while start + length <= len(source):
        target_start = target.find(source[start : start + length])
        if target_start < 0:
            start += 1
        else:
            stem = start, target_start, length
            length += 1
    return stem
