"""The candidate lemma keys of each query: those of its readings, and the results of scripts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.arrays.strings import StringArray
from tagger.arrays.unique import find_unique
from tagger.labels.edit_scripts import EditScript
from tagger.model.lemmas.hashing import (
    combine_hashes,
    hash_prefixes,
    hash_strings,
    hash_suffixes,
    hash_texts,
    to_code_points,
)
from tagger.model.lemmas.queries import Queries

NO_SCRIPT = -1
MAX_AFFIX_LENGTH = 12  # of the four strings of a script that is applied to other words


class Candidates(NamedTuple):
    """Distinct lemma keys, grouped by query. Every query has at least one."""

    query_ids: Array
    script_ids: Array  # NO_SCRIPT if only a reading gives the candidate
    strings: StringArray  # of code points
    hashes: Array
    counts: Array  # [queries]
    listed_indices: Array  # the candidate of each of the `listed_keys` of `ScriptIndex.generate`

    def get_texts(self, indices: Array) -> list[str]:
        """Decode the candidates at `indices`."""
        buffer, starts, lengths = self.strings.take(indices)
        code_points = buffer.take(concatenate_ranges(starts, lengths))
        text = code_points.tobytes().decode("utf-32-le", "surrogatepass")
        offsets = compute_offsets(lengths).tolist()
        return [text[start:stop] for start, stop in zip(offsets, offsets[1:], strict=False)]


class ScriptIndex:
    """Finds the scripts that apply to a form by the fingerprints of its affixes."""

    def __init__(self, scripts: Sequence[EditScript]) -> None:
        """`scripts` must start with the identity. Of two with one result, the first is used."""
        self.scripts = scripts
        old_prefixes, new_prefixes, old_suffixes, new_suffixes = map(
            to_code_points, zip(*scripts, strict=True)
        )
        self._old_prefix_lengths = old_prefixes.lengths
        self._old_suffix_lengths = old_suffixes.lengths
        self._old_prefix_hashes = hash_strings(old_prefixes)
        self._new_affixes = StringArray.concatenate([new_prefixes, new_suffixes])
        suffix_hashes = hash_strings(old_suffixes)
        self._ids_by_suffix = suffix_hashes.argsort(kind="stable")
        self._sorted_suffix_hashes = suffix_hashes[self._ids_by_suffix]
        # [scripts + 1]. The last item stands for NO_SCRIPT.
        self.hashes = hash_texts([*map("\t".join, scripts), ""])

    def generate(
        self, queries: Queries, listed_query_ids: Array, listed_keys: Sequence[str]
    ) -> Candidates:
        """Apply every applicable script, and add `listed_keys[i]` to `listed_query_ids[i]`."""
        script_query_ids, script_ids = self._match_scripts(queries.strings)
        results = self._apply_scripts(queries.strings.take(script_query_ids), script_ids)
        strings = StringArray.concatenate([results, to_code_points(listed_keys)])
        query_ids = np.concatenate([script_query_ids, listed_query_ids])
        script_ids = np.concatenate([script_ids, np.full(len(listed_keys), NO_SCRIPT)])
        hashes = hash_strings(strings)

        # Sort by query and script, with NO_SCRIPT last, and retain the first of equal candidates.
        script_ranks = script_ids % len(self.hashes)
        order = (query_ids * len(self.hashes) + script_ranks).argsort(kind="stable")
        group_ids, representatives = find_unique(combine_hashes(hashes, query_ids)[order])
        first_indices = np.full(len(representatives), len(order))
        np.minimum.at(first_indices, group_ids, np.arange(len(order)))
        retained_indices = np.sort(first_indices)
        candidate_indices = np.empty(len(order), np.intp)
        candidate_indices[order] = retained_indices.searchsorted(first_indices).take(group_ids)
        retained = order[retained_indices]
        return Candidates(
            query_ids[retained],
            script_ids[retained],
            strings.take(retained),
            hashes[retained],
            np.bincount(query_ids[retained], minlength=len(queries)),
            candidate_indices[len(script_query_ids) :],
        )

    def _match_scripts(self, forms: StringArray) -> tuple[Array, Array]:
        """Return the pairs of a form's index and the id of a script with a nonempty result."""
        affix_lengths = np.arange(MAX_AFFIX_LENGTH + 1)
        suffix_lengths, form_ids = (affix_lengths[:, None] <= forms.lengths).nonzero()
        suffix_hashes = hash_suffixes(forms, affix_lengths)[suffix_lengths, form_ids]
        starts = self._sorted_suffix_hashes.searchsorted(suffix_hashes)
        counts = self._sorted_suffix_hashes.searchsorted(suffix_hashes, "right") - starts
        script_ids = self._ids_by_suffix.take(concatenate_ranges(starts, counts))
        form_ids = form_ids.repeat(counts)

        prefix_lengths = self._old_prefix_lengths.take(script_ids)
        prefix_hashes = hash_prefixes(forms, affix_lengths)[prefix_lengths, form_ids]
        stem_lengths = forms.lengths.take(form_ids) - prefix_lengths - suffix_lengths.repeat(counts)
        new_suffix_lengths = self._new_affixes.lengths.take(script_ids + len(self.scripts))
        is_match = prefix_hashes == self._old_prefix_hashes.take(script_ids)
        is_match &= (stem_lengths > 0) | ((stem_lengths == 0) & (new_suffix_lengths > 0))
        is_match |= script_ids == 0  # the identity also applies to an empty form
        return form_ids[is_match], script_ids[is_match]

    def _apply_scripts(self, forms: StringArray, script_ids: Array) -> StringArray:
        """Return the result of script `script_ids[i]` on form i."""
        prefix_lengths = self._old_prefix_lengths.take(script_ids)
        stem_starts = forms.starts + prefix_lengths + len(self._new_affixes.buffer)
        stem_lengths = forms.lengths - prefix_lengths - self._old_suffix_lengths.take(script_ids)
        prefixes = self._new_affixes.take(script_ids)
        suffixes = self._new_affixes.take(script_ids + len(self.scripts))
        starts = np.stack([prefixes.starts, stem_starts, suffixes.starts], axis=1)
        lengths = np.stack([prefixes.lengths, stem_lengths, suffixes.lengths], axis=1)
        source = np.concatenate([self._new_affixes.buffer, forms.buffer])
        buffer = source.take(concatenate_ranges(starts.ravel(), lengths.ravel()))
        return StringArray.from_contiguous(buffer, lengths.sum(axis=1))
