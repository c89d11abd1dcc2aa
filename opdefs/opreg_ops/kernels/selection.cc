// TopK and Hardmax for the aot backend. As in NumPy, NaN is above every number.
#include <algorithm>
#include <cstring>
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

template <typename T>
bool Above(T a, T b) {
  return !(a <= b) && b == b;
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
void TopKOf(const Lines &lines, int64_t k, bool largest, void **params) {
  (largest ? Select<T, true> : Select<T, false>)(lines, k, static_cast<const T *>(params[0]),
                                                 static_cast<T *>(params[2]), static_cast<int64_t *>(params[3]));
}

template <typename T>
void HardmaxOf(const Lines &lines, void **params) {
  const int64_t step = lines.inner;
  const T *x = static_cast<const T *>(params[0]);
  T *y = static_cast<T *>(params[1]);
  std::fill_n(y, lines.outer * lines.length * step, 0);
  for (int64_t line = 0; lines.length > 0 && line < lines.outer * step; ++line) {
    const int64_t start = line / step * lines.length * step + line % step;
    int64_t best = start;
    T peak = x[start];
    for (int64_t at = start; at < start + lines.length * step; at += step)
      if (Above(x[at], peak)) peak = x[best = at];
    y[best] = 1;
  }
}

bool Is(const char *dtype, const char *name) { return std::strcmp(dtype, name) == 0; }

}  // namespace

extern "C" int TopK(int, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *, void *extra) {
  const Lines lines(ndims[0], shapes[0], extra);
  const auto run = Is(dtypes[0], "float32")   ? TopKOf<float>
                   : Is(dtypes[0], "float64") ? TopKOf<double>
                   : Is(dtypes[0], "int32")   ? TopKOf<int32_t>
                                              : TopKOf<int64_t>;
  run(lines, shapes[2][lines.axis], static_cast<AotExtra *>(extra)->Attr<bool>("largest"), params);
  return 0;
}

extern "C" int Hardmax(int, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *, void *extra) {
  (Is(dtypes[0], "float32") ? HardmaxOf<float> : HardmaxOf<double>)(Lines(ndims[0], shapes[0], extra), params);
  return 0;
}
