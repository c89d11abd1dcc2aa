// Each kernel but the first two has one bug.
#include <cstdint>
#include <cstdlib>

#include "custom_aot_extra.h"

#define KERNEL(name)                                                                                              \
  extern "C" int name(int count, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *stream, \
                      void *extra)
#define UNARY                                    \
  float *x = static_cast<float *>(params[0]);    \
  float *y = static_cast<float *>(params[1]);    \
  int64_t n = 1;                                 \
  for (int axis = 0; axis < ndims[0]; ++axis) n *= shapes[0][axis]

KERNEL(Twice) {
  UNARY;
#pragma omp parallel for
  for (int64_t i = 0; i < n; ++i) y[i] = 2 * x[i];
  return 0;
}

KERNEL(NaiveSum) {
  UNARY;
  *y = 0;
  for (int64_t i = 0; i < n; ++i) *y += x[i];
  return 0;
}

KERNEL(NoTail) {
  UNARY;
  const int64_t end = n < 16 ? n : n / 16 * 16;
  for (int64_t i = 0; i < end; ++i) y[i] = 2 * x[i];
  return 0;
}

KERNEL(WrongTail) {
  UNARY;
  for (int64_t i = 0; i < n; ++i) y[i] = n > 64 && i >= n / 8 * 8 ? x[i] : 2 * x[i];
  return 0;
}

KERNEL(WrongAxis) {
  UNARY;
  const int64_t rows = shapes[0][0], columns = shapes[0][1];
  for (int64_t row = 0; row < rows; ++row) {
    y[row] = 0;
    for (int64_t column = 0; column < columns; ++column) y[row] += x[column * rows + row];
  }
  return 0;
}

KERNEL(Overrun) {
  UNARY;
  for (int64_t i = 0; i <= n; ++i) y[i] = 2 * x[i];
  return 0;
}

KERNEL(Underrun) {
  UNARY;
  for (int64_t i = n - 1; i >= -1; --i) y[i] = 2 * x[i];
  return 0;
}

KERNEL(Mutates) {
  UNARY;
  for (int64_t i = 0; i < n; ++i) y[i] = x[i] *= 2;
  return 0;
}

KERNEL(Accumulates) {
  UNARY;
  for (int64_t i = 0; i < n; ++i) y[i] += 2 * x[i];
  return 0;
}

KERNEL(LosesNan) {
  UNARY;
  for (int64_t i = 0; i < n; ++i) y[i] = x[i] == x[i] ? 2 * x[i] : 0;
  return 0;
}

KERNEL(Crashes) {
  UNARY;
  if (n > 5) *static_cast<volatile int *>(nullptr) = 1;
  return Twice(count, params, ndims, shapes, dtypes, stream, extra);
}

KERNEL(CrashesWhenEmpty) {
  UNARY;
  if (n == 0) std::abort();
  return Twice(count, params, ndims, shapes, dtypes, stream, extra);
}

KERNEL(Hangs) {
  UNARY;
  for (volatile int64_t i = 0; n > 2 && i >= 0; i = i | 1) continue;
  return Twice(count, params, ndims, shapes, dtypes, stream, extra);
}

KERNEL(IgnoresScale) {
  UNARY;
  for (int64_t i = 0; i < n; ++i) y[i] = 2 * x[i];
  return 0;
}

extern "C" int SpillsInit(int *ndims, int64_t **shapes, const char **, AotExtra *extra) {
  extra->SetWorkSpace({sizeof(float) * shapes[0][0]});
  return 0;
}

extern "C" int TrustsWorkspaceInit(int *ndims, int64_t **shapes, const char **dtypes, AotExtra *extra) {
  extra->SetWorkSpace({1 << 20});  // fresh from the system, and so all zeros
  return 0;
}

KERNEL(TrustsWorkspace) {
  UNARY;
  for (int64_t i = 0; i < n; ++i) y[i] = 2 * x[i] + static_cast<float *>(params[2])[i];
  return 0;
}

struct Calls : AotKernelData {
  int count = 0;
};

extern "C" int RemembersInit(int *, int64_t **, const char **, AotExtra *extra) {
  extra->SetKernelData(new Calls);
  return 0;
}

KERNEL(Remembers) {
  UNARY;
  int before = static_cast<Calls *>(static_cast<AotExtra *>(extra)->KernelData())->count++;
  for (int64_t i = 0; i < n; ++i) y[i] = 2 * x[i] + before;
  return 0;
}

KERNEL(Spills) {
  UNARY;
  float *workspace = static_cast<float *>(params[2]);
  for (int64_t i = 0; i < n; ++i) y[i] = workspace[i + 1] = 2 * x[i];
  return 0;
}
