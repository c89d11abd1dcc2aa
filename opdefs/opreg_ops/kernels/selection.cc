// TopK and Hardmax for the aot backend. As in NumPy, NaN is above every number.
#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

#include "custom_aot_extra.h"

namespace {

// The first input as [outer, length, inner], around the attribute `axis`.
struct Lines {
  int axis;
  int64_t outer = 1, length, inner = 1;

  Lines(int rank, const int64_t *shape, void *extra) {
    axis = (static_cast<AotExtra *>(extra)->Attr<int64_t>("axis") + rank) % rank;
    length = shape[axis];
    for (int at = 0; at < axis; ++at) outer *= shape[at];
    for (int at = axis + 1; at < rank; ++at) inner *= shape[at];
  }
};

// float16 or bfloat16, by the bits of its infinity and its 1. All that is needed of it is its order.
template <int kInfinity, int kOne>
struct Narrow {
  uint16_t bits;

  Narrow(bool is_one = false) : bits(is_one ? kOne : 0) {}
  int Size() const { return bits & 0x7fff; }
  int Rank() const { return bits & 0x8000 ? -Size() : Size(); }
  bool operator<=(Narrow other) const { return std::max(Size(), other.Size()) <= kInfinity && Rank() <= other.Rank(); }
};
using Float16 = Narrow<0x7c00, 0x3c00>;
using BFloat16 = Narrow<0x7f80, 0x3f80>;

template <typename T>
bool Above(T a, T b) {
  return !(a <= b) && b <= b;
}

// Keeps up to 2k candidates. Each time that they are cut down to k, the last of those is the one to beat.
template <typename T, bool kLargest>
void Select(const Lines &lines, int64_t k, const T *x, T *values, int64_t *indices) {
  using Entry = std::pair<T, int64_t>;
  auto beats = [](T a, T b) { return kLargest ? Above(a, b) : Above(b, a); };
  auto before = [&](const Entry &a, const Entry &b) {
    return beats(a.first, b.first) || (!beats(b.first, a.first) && a.second < b.second);
  };
  const int64_t step = lines.inner, room = std::min(lines.length, 2 * k);
  std::vector<Entry> best(room);
  auto cut = [&](int64_t count) {
    std::nth_element(best.begin(), best.begin() + k - 1, best.begin() + count, before);
    return best[k - 1].first;
  };
  for (int64_t line = 0; k > 0 && line < lines.outer * step; ++line) {
    const T *from = x + line / step * lines.length * step + line % step;
    for (int64_t at = 0; at < room; ++at) best[at] = {from[at * step], at};
    T bar = cut(room);
    int64_t count = k;
    for (int64_t at = room; at < lines.length; ++at) {
      if (!beats(from[at * step], bar)) continue;
      best[count++] = {from[at * step], at};
      if (count == room) bar = cut(std::exchange(count, k));
    }
    cut(count);
    std::sort(best.begin(), best.begin() + k, before);
    for (int64_t at = 0, to = line / step * k * step + line % step; at < k; ++at, to += step) {
      values[to] = best[at].first;
      indices[to] = best[at].second;
    }
  }
}

template <typename T>
void MarkPeaks(const Lines &lines, const T *x, T *y) {
  const int64_t step = lines.inner;
  std::fill_n(y, lines.outer * lines.length * step, T(0));
  for (int64_t line = 0; lines.length > 0 && line < lines.outer * step; ++line) {
    const int64_t start = line / step * lines.length * step + line % step;
    int64_t best = start;
    T peak = x[start];
    for (int64_t at = start; at < start + lines.length * step; at += step)
      if (Above(x[at], peak)) peak = x[best = at];
    y[best] = T(1);
  }
}

// Calls `body` with the data as a pointer to its own type.
template <typename Body>
int WithType(const char *dtype, void *data, Body body) {
  auto is = [&](const char *name) { return std::strcmp(dtype, name) == 0; };
  if (is("float16")) body(static_cast<Float16 *>(data));
  else if (is("bfloat16")) body(static_cast<BFloat16 *>(data));
  else if (is("float32")) body(static_cast<float *>(data));
  else if (is("float64")) body(static_cast<double *>(data));
  else if (is("int32")) body(static_cast<int32_t *>(data));
  else if (is("int64")) body(static_cast<int64_t *>(data));
  else return 1;
  return 0;
}

}  // namespace

extern "C" int TopK(int, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *, void *extra) {
  const Lines lines(ndims[0], shapes[0], extra);
  const bool largest = static_cast<AotExtra *>(extra)->Attr<bool>("largest");
  return WithType(dtypes[0], params[0], [&](auto *x) {
    using T = std::remove_pointer_t<decltype(x)>;
    const auto select = largest ? Select<T, true> : Select<T, false>;
    select(lines, shapes[2][lines.axis], x, static_cast<T *>(params[2]), static_cast<int64_t *>(params[3]));
  });
}

extern "C" int Hardmax(int, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *, void *extra) {
  const Lines lines(ndims[0], shapes[0], extra);
  return WithType(dtypes[0], params[0], [&](auto *x) { MarkPeaks(lines, x, static_cast<decltype(x)>(params[1])); });
}
