"""CRF++'s double-array trie, which maps a feature's bytes to its id.

A node is identified by its *base* b; the root's is in cell 0. Its edge for a byte is the cell
b + byte + 1, and the cell b itself marks the end of a string. A cell is the pair (base, check):
check is b if the cell belongs to that node, and base is the child's base or, at an end, -id - 1.
"""

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, compute_segment_ids, concatenate_ranges
from tagger.arrays.strings import StringArray
from tagger.arrays.unique import compact_ids
from tagger.features.fingerprints import FeatureStrings

NOT_FOUND = -1
_DEAD_STATE = 0  # no node has this base, and every edge from it leads back to it
_MAX_CODE = 256
_PADDING = _MAX_CODE + 1  # CRF++ steps from a node without checking the array's bounds


class Trie:
    """Looks up features in a double array, many at a time."""

    def __init__(self, cells: Array) -> None:
        self.cells = cells  # [cells, 2] int32

    def find(self, features: FeatureStrings) -> Array:
        """Return the id of each feature, or NOT_FOUND, in the shape of `features`."""
        strings = features.substrings.strings
        first_ids, *remaining = features.substring_ids
        # A line's constant prefix is traversed once, and its first macro once per distinct value.
        nodes = self._follow_edges(np.full(first_ids.shape, self.cells[0, 0]), strings, first_ids)
        if remaining and first_ids.shape == (1, 1):
            inverse, unique_ids = compact_ids(remaining.pop(0), len(strings.starts))
            nodes = self._follow_edges(nodes[0], strings, unique_ids).take(inverse)
        for string_ids in remaining:
            nodes = self._follow_edges(nodes, strings, string_ids)
        end_cells = self.cells.take(nodes, axis=0, mode="clip")
        bases, checks = end_cells[..., 0], end_cells[..., 1]
        return np.where((checks == nodes) & (bases < 0), ~bases, NOT_FOUND)

    def _follow_edges(self, nodes: Array, strings: StringArray, string_ids: Array) -> Array:
        """Follow the bytes of `strings[string_ids]` from `nodes`, and return the nodes reached.

        Strings are sorted by decreasing length, so those active at each depth form a prefix.
        """
        nodes, string_ids = np.broadcast_arrays(nodes, string_ids)
        result = nodes.flatten()
        lengths = strings.lengths.take(string_ids.ravel()) * (result != _DEAD_STATE)
        max_length = int(lengths.max(initial=0))
        sort_keys = (max_length - lengths).astype(np.min_scalar_type(max_length))
        key_counts = np.bincount(sort_keys, minlength=max_length)[:max_length]
        active_counts = key_counts.cumsum()[::-1].tolist()  # by depth
        order = sort_keys.argsort(kind="stable")[: active_counts[0] if active_counts else 0]
        current = result.take(order)
        starts = strings.starts.take(string_ids.ravel().take(order))
        edge_cells = self.cells[1:]
        for depth, count in enumerate(active_counts):
            active = current[:count]
            if depth % 8 == 7 and not active.any():
                break
            next_bytes = strings.buffer[depth:].take(starts[:count])
            children = edge_cells.take(active + next_bytes, 0, mode="clip")
            np.multiply(children[:, 0], children[:, 1] == active, out=active)
        result[order] = current
        return result.reshape(nodes.shape)

    def list_items(self) -> tuple[StringArray, Array]:
        """Return every string and its id.

        Raises ValueError or IndexError if the cells do not form a tree.
        """
        cell_indices, codes, parents = self._decode_edges()
        depths = (parents > 0).astype(np.intp)
        ancestors = parents
        for _ in range(len(cell_indices).bit_length()):  # pointer doubling
            if not ancestors.any():
                break
            depths = depths + depths.take(ancestors)
            ancestors = ancestors.take(ancestors)
        if ancestors.any():
            raise ValueError("the trie has a cycle")
        leaves = np.flatnonzero(codes == 0)
        offsets = compute_offsets(depths[leaves])
        buffer = np.empty(offsets[-1], np.uint8)
        # Fill each string from its last byte, moving from its leaf to the root.
        edges = parents[leaves]
        byte_indices = offsets[1:] - 1
        while (is_active := edges > 0).any():
            edges = edges[is_active]
            byte_indices = byte_indices[is_active]
            buffer[byte_indices] = codes.take(edges) - 1
            edges = parents.take(edges)
            byte_indices -= 1
        ids = ~self.cells[cell_indices[leaves], 0]
        return StringArray.from_contiguous(buffer, depths[leaves]), ids

    def is_utf8(self) -> bool:
        """Return whether every string has continuation bytes exactly where UTF-8 requires them."""
        _, codes, parents = self._decode_edges()
        is_continuation = (codes > 0x80) & (codes <= 0xC0)
        # The number of continuation bytes that must follow each edge.
        pending_counts = (codes > 0xC0).astype(np.int8) + (codes > 0xE0) + (codes > 0xF0)
        continuations = np.flatnonzero(is_continuation)
        for _ in range(3):
            pending_counts[continuations] = pending_counts[parents[continuations]] - 1
        return bool(((pending_counts.take(parents) > 0) == is_continuation).all())

    def _decode_edges(self) -> tuple[Array, Array, Array]:
        """Return the cell index, code and parent edge of every edge, with the root as edge 0.

        A code is byte + 1, or 0 at the end of a string.
        """
        bases, checks = self.cells.T
        cell_indices = np.concatenate([[0], np.flatnonzero(checks[1:]) + 1])
        codes = cell_indices - checks[cell_indices]
        codes[0] = 1
        internal_edges = np.flatnonzero(codes)
        edge_by_base = np.zeros(len(bases), np.intp)
        edge_by_base[bases[cell_indices[internal_edges]]] = internal_edges
        return cell_indices, codes, edge_by_base[checks[cell_indices]]


def sort_by_bytes(names: StringArray) -> Array:
    """Return the indices that sort `names` bytewise."""
    data = names.join_bytes().tobytes()
    offsets = compute_offsets(names.lengths).tolist()
    keys = list(map(data.__getitem__, map(slice, offsets, offsets[1:])))
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp)


def build_cells(names: StringArray, ids: Array) -> Array:
    """Build the [cells, 2] array that CRF++ builds for `names`, which are distinct and sorted."""
    codes, parents = _build_edges(names)
    parent_order = parents.argsort(kind="stable")
    bases = np.ones(1, np.intp)
    if len(codes):
        bases = _assign_bases(codes[parent_order], np.bincount(parents))
    checks = bases[parents]
    cell_indices = checks + codes
    cells = np.zeros((cell_indices.max(initial=0) + 1 + _PADDING, 2), "<i4")
    cells[np.concatenate([[0], cell_indices[codes > 0]]), 0] = bases
    cells[cell_indices[codes == 0], 0] = ~ids
    cells[cell_indices, 1] = checks
    return cells


def _build_edges(names: StringArray) -> tuple[Array, Array]:
    """Return the code and the parent node of each edge. Edges and nodes are in preorder."""
    sizes = names.lengths + 1
    offsets = compute_offsets(sizes)
    codes = names._replace(lengths=sizes).join_bytes().astype(np.int16) + 1
    codes[offsets[1:] - 1] = 0
    # A string adds one edge for each code after its common prefix with the previous string.
    previous_indices = np.arange(len(codes)) - np.roll(sizes, 1).repeat(sizes)
    is_mismatch = codes != codes.take(previous_indices, mode="clip")
    is_mismatch[:1] = True
    mismatches = np.flatnonzero(is_mismatch)
    prefix_lengths = mismatches[mismatches.searchsorted(offsets[:-1])] - offsets[:-1]
    edge_counts = sizes - prefix_lengths
    depths = concatenate_ranges(prefix_lengths, edge_counts)
    codes = codes[offsets[compute_segment_ids(edge_counts)] + depths]
    # An edge's parent is the last earlier edge whose depth is one less.
    edge_count = len(codes)
    parent_edges = np.arange(edge_count) - 1
    keys = np.sort(depths * edge_count + parent_edges + 1)  # by depth, then by index
    first_edges = compute_offsets(edge_counts)[:-1]
    queries = (prefix_lengths - 1) * edge_count + first_edges
    parent_edges[first_edges] = keys[keys.searchsorted(queries) - 1] % edge_count
    return codes, (codes > 0).cumsum()[parent_edges] * (depths > 0)


def _assign_bases(codes: Array, edge_counts: Array) -> Array:
    """Choose a base for each node. Node i has the next `edge_counts[i]` of `codes`, ascending.

    Each node in turn takes the first unused base at which all its cells are free. The search
    starts at a frontier, which advances to the first free cell, and then to the chosen cell if
    95% of the cells in between are occupied. Each choice depends on all previous ones, so this is
    a loop, but bit masks test all candidate bases at once.
    """
    offsets = compute_offsets(edge_counts)
    first_codes = codes[offsets[:-1]]
    gaps = (codes - first_codes.repeat(edge_counts)).tolist()
    gaps_by_node: list[list[int] | None] = [None] * len(edge_counts)
    for node in np.flatnonzero(edge_counts > 1).tolist():
        gaps_by_node[node] = gaps[offsets[node] + 1 : offsets[node + 1]]
    bases = []
    frontier = 0
    occupied = 0  # bit i: the cell frontier + i
    used_bases = 0  # bit i: the base frontier + i - _MAX_CODE
    for first_code, sibling_gaps in zip(first_codes.tolist(), gaps_by_node, strict=True):
        if frontier <= first_code:
            shift = first_code + 1 - frontier
            frontier += shift
            occupied >>= shift
            used_bases >>= shift
        leading_occupied = (occupied ^ (occupied + 1)).bit_length() - 1
        frontier += leading_occupied
        occupied >>= leading_occupied
        used_bases >>= leading_occupied
        blocked = occupied | used_bases >> (_MAX_CODE - first_code)
        node_mask = 1
        if sibling_gaps:
            for gap in sibling_gaps:
                blocked |= occupied >> gap
                node_mask |= 1 << gap
        scanned = blocked ^ (blocked + 1)
        shift = scanned.bit_length() - 1
        bases.append(frontier + shift - first_code)
        occupied_count = leading_occupied + (occupied & scanned).bit_count()
        occupied |= node_mask << shift
        used_bases |= 1 << (shift + _MAX_CODE - first_code)
        if 20 * occupied_count >= 19 * (shift + 1):
            frontier += shift
            occupied >>= shift
            used_bases >>= shift
    return np.array(bases)
