"""Vectorized array primitives that are independent of tagging."""

from typing import Any

from numpy import ndarray

# Shapes and element types are given in comments where an array is declared.
Array = ndarray[Any, Any]

type WordVectorBlock = tuple[list[str], Array]  # words, and their vectors [words, dimensions]
