#include <cmath>

#include "custom_aot_extra.h"

extern "C" int RmsNorm(int nparam, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *stream,
                       void *extra) {
  const float *x = static_cast<const float *>(params[0]);
  const float *gamma = static_cast<const float *>(params[1]);
  float *y = static_cast<float *>(params[2]);
  const float eps = static_cast<AotExtra *>(extra)->Attr<float>("eps");

  const int64_t width = shapes[1][0];
  int64_t rows = 1;
  for (int axis = 0; axis < ndims[0] - 1; ++axis) rows *= shapes[0][axis];

  for (int64_t row = 0; row < rows; ++row, x += width, y += width) {
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (int64_t i = 0; i < width; ++i) squares += x[i] * x[i];
    const float scale = 1 / std::sqrt(squares / width + eps);
    for (int64_t i = 0; i < width; ++i) y[i] = x[i] * scale * gamma[i];
  }
  return 0;
}
