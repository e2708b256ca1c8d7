"""Rows as planes of sign bits, and arithmetic on whole planes.

A plane holds one bit of every row. Bits are added as a circuit would add them, so that each
bitwise operation works on hundreds of rows at once.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from earmark.recognition.templates import Rows

Plane = NDArray[np.uint64]

WORD = 64  # rows
_BIT_VALUES = 1 << np.arange(8, dtype=np.uint8)


def sign_planes(rows: Rows) -> Plane:
    """For each dimension, the rows that are above the mean there. Then one of all the rows."""
    bits = np.zeros((-(-len(rows) // WORD) * WORD, rows.shape[1] + 1), np.uint8)
    bits[: len(rows), :-1] = rows > np.floor(rows[:1024].mean(0)).astype(np.int8)
    bits[: len(rows), -1] = 1
    # As np.packbits along the rows, which takes four times as long.
    packed = np.einsum("bkd,k->bd", bits.reshape(-1, 8, bits.shape[1]), _BIT_VALUES)
    return np.ascontiguousarray(packed.T).view(np.uint64)


def weighted_sum(terms: Iterable[tuple[Plane, int]]) -> list[Plane]:
    """Each row's Σ bit × 2^power, as a plane for each binary digit in use, lowest first."""
    columns: list[list[Plane]] = []

    def put(plane: Plane, power: int) -> None:
        while len(columns) <= power:
            columns.append([])
        if len(column := columns[power]) < 2:
            column.append(plane if column else plane.copy())
            return
        # A full adder. The column's first plane is its sum, which stays in the cache.
        total, carry = column[0], column[0] & column[1]
        total ^= column.pop()
        carry |= total & plane
        total ^= plane
        put(carry, power + 1)

    for plane, power in terms:
        put(plane, power)
    for power, column in enumerate(columns):  # which grows with the last carries
        if len(column) == 2:  # a half adder
            columns[power] = [column[0] ^ column[1]]
            put(column[0] & column[1], power + 1)
    return [plane for column in columns for plane in column]


def highest(digits: list[Plane], among: Plane, wanted: int) -> Plane:
    """The `wanted` rows with the highest sums, and any that are tied with the last of them."""
    above, tied = np.zeros_like(among), among
    for digit in reversed(digits):
        leading = tied & digit
        if (found := count(leading)) >= wanted:
            tied = leading
        else:
            above |= leading
            tied, wanted = tied ^ leading, wanted - found
    return above | tied


def count(plane: Plane) -> int:
    return int(np.bitwise_count(plane).sum(dtype=np.uint32))


def places(plane: Plane) -> NDArray[np.intp]:
    """Of the bits that are set, ascending."""
    words = np.flatnonzero(plane != 0)
    bits = np.flatnonzero(np.unpackbits(plane[words].view(np.uint8), bitorder="little").view(bool))
    found: NDArray[np.intp] = WORD * words[bits // WORD] + bits % WORD
    return found
