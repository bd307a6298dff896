"""CRF++'s Python interface, which users import as `CRFPP`. The names are those of crfpp.h.

Throughout, i is a token index, j and k are label ids (in `x`, j is a column index), and a cost is a
score: higher is better.
"""

import math
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from getopt import GetoptError, gnu_getopt
from itertools import groupby

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import to_text
from tagger.compat.crfpp.model import TrieTable, load_crfpp
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.lattice.forward_backward import Posterior, run_forward_backward
from tagger.lattice.lattice import Lattice
from tagger.lattice.nbest import find_nbest_paths
from tagger.lattice.viterbi import run_viterbi

VERSION = "0.59"
_LONG_FLAGS = ["model=", "nbest=", "verbose=", "cost-factor=", "output="]
_FIELD_PATTERN = re.compile(r"[^ \t]+")


class Model:
    """Loads a model, given the flags of crf_test, such as "-m model -v 3 -n2".

    Several taggers may share one model.
    """

    def __init__(self, arg: str | bytes) -> None:
        try:
            options, _ = gnu_getopt(_decode_text(arg).split(), "m:n:v:c:o:", _LONG_FLAGS)
            flags = {name.lstrip("-")[0]: value for name, value in options}
            self.nbest = int(flags.get("n", 0))
            self.vlevel = int(flags.get("v", 0))
            self.cost_factor = float(flags.get("c", 1))
            if "m" not in flags:
                raise ValueError("no model is named; add -m FILE")
            if min(self.nbest, self.vlevel) < 0 or not 0 < self.cost_factor < math.inf:
                raise ValueError("-n and -v must be 0 or more, and -c more than 0")
            self.model = load_crfpp(flags["m"], as_bytes=True)
        except (GetoptError, OSError, ValueError) as error:
            raise RuntimeError(f"cannot open {arg!r}: {error}") from None
        table = self.model.layer.weights.unary
        assert isinstance(table, TrieTable)
        self.image = table.shared.image

    def createTagger(self) -> Tagger:
        """Create a tagger that uses this model."""
        return Tagger(self)

    def what(self) -> str:
        """Return the last error, which is always empty: loading errors are raised."""
        return ""


class Tagger:
    """Tags one sentence at a time: `add` its lines, `parse` it, query it, then `clear` it."""

    def __init__(self, arg: str | bytes | Model) -> None:
        self._error = ""
        self.set_model(arg if isinstance(arg, Model) else Model(arg))
        self.clear()

    def set_model(self, model: Model) -> bool:
        """Use `model`, with its -n, -v and -c options."""
        self._layer = model.model.layer
        self._image = model.image
        self._nbest = model.nbest
        self._vlevel = model.vlevel
        self._cost_factor = model.cost_factor
        return True

    def clear(self) -> bool:
        """Discard the tokens, the penalties and the parse."""
        self._tokens: list[list[str]] = []
        self._penalties: dict[tuple[int, int], float] = {}
        self._parsed: _ParsedSentence | None = None
        return True

    def add(self, line: str | bytes) -> bool:
        """Append a token line. Returns False, and sets `what`, if it has too few columns."""
        fields = _FIELD_PATTERN.findall(_decode_text(line))
        if len(fields) < self.xsize():
            self._error = f"{line!r:.60}: {self.xsize()} columns expected, but it has {len(fields)}"
            return False
        self._tokens.append(fields)
        return True

    def parse(self, text: str | bytes | None = None) -> bool | str | None:
        """Tag the added lines; or tag `text`, and return the output of crf_test for it."""
        if text is not None:
            return self._parse_text(_decode_text(text))
        if self._tokens:
            columns = tuple(map(Column.from_texts, zip(*self._tokens, strict=False)))
            corpus = Corpus(columns, np.array([self.size()]))
            lattice = self._layer.build_lattice(corpus, slice(0, 1)).scale(self._cost_factor)
            for index, penalty in self._penalties.items():
                lattice.scores[index] += penalty
            self._parsed = _ParsedSentence(lattice)
        return True

    def next(self) -> bool:
        """Advance to the next best path. The first call selects the best one. Requires -n."""
        if not self._nbest or self._parsed is None:
            return False
        path = next(self._parsed.ranked_paths, None)
        if path is None:
            return False
        self._parsed.path = path
        return True

    def prob(self, i: int | None = None, j: int | None = None) -> float:
        """Return the probability of the current path, or the marginal of label `j` at token `i`.

        `j` defaults to the label on the current path.
        """
        sentence = self._sentence
        if i is None:
            path_score = sentence.lattice.score_path(np.array(sentence.path))[0]
            return math.exp(path_score - self.Z())
        return float(sentence.posterior.marginals[i, self.y(i) if j is None else j])

    def Z(self) -> float:
        """Return the log partition function."""
        return float(self._sentence.posterior.log_partition[0]) if self._tokens else 0.0

    def x(self, i: int, j: int) -> str:
        """Return column `j` of token `i`."""
        return self._tokens[i][j]

    def y(self, i: int) -> int:
        """Return the id of the predicted label of token `i`."""
        return self._sentence.path[i]

    result = y

    def y2(self, i: int) -> str:
        """Return the name of the predicted label of token `i`."""
        return self.yname(self.y(i))

    def yname(self, j: int) -> str:
        """Return the name of label `j`."""
        return self._image.labels[j]

    def answer(self, i: int) -> int:
        """Return 0, as CRF++ does outside training, where it reads no gold labels."""
        return 0

    def size(self) -> int:
        """Return the number of tokens."""
        return len(self._tokens)

    def empty(self) -> bool:
        """Return whether there are no tokens."""
        return not self._tokens

    def xsize(self) -> int:
        """Return the number of input columns."""
        return max(self._image.column_count, self._layer.template.column_count)

    def ysize(self) -> int:
        """Return the number of labels."""
        return len(self._image.labels)

    def dsize(self) -> int:
        """Return the number of weights."""
        return self._image.rows[1:].size

    def alpha(self, i: int, j: int) -> float:
        """Return the log forward score of label `j` at token `i`, including its emission."""
        return float(self._sentence.alpha[i, j])

    def beta(self, i: int, j: int) -> float:
        """Return the log backward score of label `j` at token `i`, including its emission."""
        return float(self._sentence.beta[i, j])

    def best_cost(self, i: int, j: int) -> float:
        """Return the score of the best path prefix that ends in label `j` at token `i`."""
        return float(self._sentence.best_scores[i, j])

    def emission_cost(self, i: int, j: int) -> float:
        """Return the unary score of label `j` at token `i`."""
        return float(self._sentence.lattice.scores[i, j])

    def next_transition_cost(self, i: int, j: int, k: int) -> float:
        """Return the score of the transition from label `j` at token `i` to `k` at `i + 1`."""
        return float(self._sentence.transitions[i][j, k])

    def prev_transition_cost(self, i: int, j: int, k: int) -> float:
        """Return the score of the transition to label `j` at token `i` from `k` at `i - 1`."""
        if i < 1:
            raise IndexError("no transition leads to the first token")
        return self.next_transition_cost(i - 1, k, j)

    def penalty(self, i: int, j: int) -> float:
        """Return the penalty of label `j` at token `i`."""
        return self._penalties.get((i, j), 0.0)

    def set_penalty(self, i: int, j: int, penalty: float) -> None:
        """Set an amount that `parse` adds to the score of label `j` at token `i`."""
        self._penalties[i, j] = penalty

    def vlevel(self) -> int:
        """Return the verbosity level (-v)."""
        return self._vlevel

    def set_vlevel(self, vlevel: int) -> None:
        """Set the verbosity level (-v)."""
        self._vlevel = vlevel

    def nbest(self) -> int:
        """Return the number of paths to output (-n)."""
        return self._nbest

    def set_nbest(self, nbest: int) -> None:
        """Set the number of paths to output (-n)."""
        self._nbest = nbest

    def cost_factor(self) -> float:
        """Return the multiplier of all scores (-c)."""
        return self._cost_factor

    def set_cost_factor(self, cost_factor: float) -> None:
        """Set the multiplier of all scores (-c)."""
        if cost_factor > 0:  # CRF++ ignores any other
            self._cost_factor = cost_factor

    def what(self) -> str:
        """Return the last error message."""
        return self._error

    @property
    def _sentence(self) -> _ParsedSentence:
        if self._parsed is None:
            raise RuntimeError("no sentence is parsed; call add for each token, and then parse")
        return self._parsed

    def _parse_text(self, text: str) -> str | None:
        self.clear()
        blocks = []
        lines = (line.strip(" \t\r") for line in text.removeprefix("\ufeff").split("\n"))
        for is_sentence, token_lines in groupby(lines, bool):
            if not is_sentence:
                continue
            self.clear()
            if not all(map(self.add, token_lines)):
                return None
            self.parse()
            if not self._nbest:
                header = f"# {self.prob():f}\n" if self._vlevel else ""
                blocks.append(header + self._format_sentence())
            for rank in range(self._nbest):
                if not self.next():
                    break
                blocks.append(f"# {rank} {self.prob():f}\n{self._format_sentence()}")
        return "".join(blocks)

    def _format_sentence(self) -> str:
        lines = []
        for i, fields in enumerate(self._tokens):
            label_ids = [self.y(i)]
            if self._vlevel > 1:
                label_ids.extend(range(self.ysize()))
            labels = [self._format_label(i, j) for j in label_ids]
            lines.append("\t".join(fields + labels))
        return "\n".join(lines) + "\n\n"

    def _format_label(self, i: int, j: int) -> str:
        return f"{self.yname(j)}/{self.prob(i, j):f}" if self._vlevel else self.yname(j)


class _ParsedSentence:
    """Holds a sentence's lattice and current path, and computes the other values on demand."""

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self.ranked_paths = _iterate_ranked_paths(lattice)
        self.path: tuple[int, ...] = tuple(run_viterbi(lattice).tolist())

    @cached_property
    def posterior(self) -> Posterior:
        """Compute the marginals and the log partition function."""
        return run_forward_backward(self.lattice)

    @cached_property
    def transitions(self) -> list[Array]:
        """List the [L, L] transition scores from each token to the next."""
        contexts = np.broadcast_to(self.lattice.get_context(slice(1, None)), len(self.path) - 1)
        return [self.lattice.transitions[context] for context in contexts]

    @cached_property
    def alpha(self) -> Array:
        """Compute the [tokens, L] log forward scores."""
        return _accumulate_scores(self.lattice.scores, self.transitions, np.logaddexp.reduce)

    @cached_property
    def beta(self) -> Array:
        """Compute the [tokens, L] log backward scores."""
        backward = [matrix.T for matrix in reversed(self.transitions)]
        return _accumulate_scores(self.lattice.scores[::-1], backward, np.logaddexp.reduce)[::-1]

    @cached_property
    def best_scores(self) -> Array:
        """Compute the [tokens, L] Viterbi scores."""
        return _accumulate_scores(self.lattice.scores, self.transitions, np.maximum.reduce)


def _accumulate_scores(
    scores: Array, transitions: list[Array], combine: Callable[[Array], Array]
) -> Array:
    """Reduce, with `combine`, the scores of the path prefixes that end in each label.

    Returns [tokens, L]. `tagger.lattice` cannot supply these: it keeps only normalized values.
    """
    totals = scores.copy()
    for i, matrix in enumerate(transitions):
        totals[i + 1] += combine(totals[i, :, None] + matrix)
    return totals


def _iterate_ranked_paths(lattice: Lattice) -> Iterator[tuple[int, ...]]:
    """Yield every path, best first, from n-best lists of growing size.

    Tied paths may change order between two lists, so the yielded paths are recorded.
    """
    seen: set[tuple[int, ...]] = set()
    count = 8
    while True:
        paths, path_counts = find_nbest_paths(lattice, count)
        path_count = path_counts[0]
        yield from (path for path in map(tuple, paths[:path_count].tolist()) if path not in seen)
        if path_count < count:
            return
        seen.update(map(tuple, paths.tolist()))
        count *= 4


def _decode_text(text: str | bytes) -> str:
    return to_text(text) if isinstance(text, bytes) else text
