"""Generates the C that moves blocks of a tensor by tables of offsets, and transposes them in SIMD tiles."""

from collections.abc import Iterator
from typing import NamedTuple

VECTOR = 16  # bytes; every x86-64 and AArch64 CPU has these

# By item size, the most rows and columns of a tile. Items of a vector or more need no shuffles.
TILE_SHAPES = {size: (VECTOR // size,) * 2 if size < VECTOR else (8, 1) for size in (1, 2, 4, 8, 16, 32, 64, 128)}

_SOURCE = """\
#include <stdint.h>
#include <string.h>

#ifdef __clang__
#define SHUFFLE(T, a, b, ...) (V1)__builtin_shufflevector((T)a, (T)b, __VA_ARGS__)
#else
#define SHUFFLE(T, a, b, ...) (V1)__builtin_shuffle((T)a, (T)b, (T){{__VA_ARGS__}})
#endif
typedef uint8_t V1 __attribute__((vector_size(16)));
typedef uint16_t V2 __attribute__((vector_size(16)));
typedef uint32_t V4 __attribute__((vector_size(16)));
typedef uint64_t V8 __attribute__((vector_size(16)));
typedef struct {{ int64_t to, from; }} Offsets;

static inline V1 load(const char *from) {{
  V1 vector;
  memcpy(&vector, from, sizeof vector);
  return vector;
}}

static inline void tile(char *to, int64_t to_step, const char *from, int64_t from_step) {{
{tile}
}}

#define EACH(at, table) for (const Offsets *at = tables[table], *end = tables[table + 1]; at < end; at++)
enum {{ BLOCKS, GATHER, TILES, SCATTER }};

void copy(char *target, const char *source, char *after, char *before, const Offsets *const *tables,
          int64_t target_run, int64_t source_run, int64_t to_step, int64_t from_step) {{
  EACH(block, BLOCKS) {{
    EACH(at, GATHER) memcpy(before + at->to, source + block->from + at->from, source_run);
    char *to = target_run ? after : target + block->to;
    EACH(at, TILES) tile(to + at->to, to_step, before + at->from, from_step);
    EACH(at, SCATTER) memcpy(target + block->to + at->to, after + at->from, target_run);
  }}
}}
"""


class Tile(NamedTuple):
    """All that a kernel is specialised for. Rows are dense in the source, and columns in the target."""

    itemsize: int
    rows: int
    columns: int
    written: int  # bytes for each column; a whole vector is quicker, where the excess does no harm

    def source(self) -> str:
        statements = self._shuffles() if self.itemsize < VECTOR else self._moves()
        return _SOURCE.format(tile="\n".join(f"  {line}" for line in statements))

    def _moves(self) -> Iterator[str]:
        for at in range(self.rows):
            yield f"memcpy(to + {at * self.itemsize}, from, {self.itemsize}); from += from_step;"

    def _shuffles(self) -> Iterator[str]:
        """Each round interleaves groups of rows in pieces twice as wide. The compiler drops what no column needs."""
        lanes = VECTOR // self.itemsize
        yield from (f"V1 row{at} = load(from); from += from_step;" for at in range(self.rows))
        groups, width = [[f"row{min(at, self.rows - 1)}"] for at in range(lanes)], self.itemsize
        while len(groups) > 1:
            count, pairs, groups = VECTOR // width, zip(groups[::2], groups[1::2], strict=True), []
            for upper, lower in pairs:
                groups.append(names := [f"v{width}_{len(groups)}_{at}" for at in range(2 * len(upper))])
                for at, name in enumerate(names):
                    half = range(at % 2 * count // 2, (at % 2 + 1) * count // 2)
                    picks = ", ".join(f"{pick}, {pick + count}" for pick in half)
                    yield f"V1 {name} = SHUFFLE(V{width}, {upper[at // 2]}, {lower[at // 2]}, {picks});"
            width *= 2
        yield from (f"memcpy(to, &{name}, {self.written}); to += to_step;" for name in groups[0][: self.columns])
