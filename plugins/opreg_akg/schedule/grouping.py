"""Decides which of the pieces that are ready are written in the same loops."""

from collections.abc import Callable, Container, Sequence

from opreg_akg.ir.graph import Node
from opreg_akg.schedule.lower import Piece

_MAX_WRITES = 16  # in one loop


def group_pieces(
    pieces: Sequence[Piece], stored: Container[Node], is_wide: Callable[[Piece], bool]
) -> list[list[Piece]]:
    """Pieces share loops if they have data or work in common, and fit the same loops."""

    def fits(first: Piece, piece: Piece) -> bool:
        if is_wide(first) or is_wide(piece):
            forms = [
                (is_wide(own) and (own.node.args[0].shape, own.node.data[1]), own.extents) for own in (first, piece)
            ]
            return forms[0] == forms[1]
        depth = len(piece.extents)
        return first.extents[:depth] == piece.extents and (depth > 0 or not first.extents)

    groups: list[tuple[list[Piece], set[Node]]] = []
    reaches = {piece.node: reach(piece.node, stored) for piece in pieces}
    for piece in sorted(pieces, key=lambda piece: -len(piece.extents)):
        own = reaches[piece.node]
        for members, shared in groups:
            if len(members) < _MAX_WRITES and not own.isdisjoint(shared) and fits(members[0], piece):
                members.append(piece)
                shared |= own
                break
        else:
            groups.append(([piece], set(own)))
    return [members for members, _ in groups]


def reach(root: Node, stored: Container[Node]) -> set[Node]:
    """The tensors that computing the root touches."""
    seen, stack = {root}, list(root.args)
    while stack:
        if (node := stack.pop()) not in seen:
            seen.add(node)
            stack += () if node in stored else node.args
    return {node for node in seen if node.op != "scalar"}
