#include <math.h>
#include <stdint.h>

int Root(int nparam, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *stream, void *extra) {
  if (((uintptr_t)params[0] | (uintptr_t)params[1]) % 16) return 16;  // a kernel may count on this alignment
  const float *x = params[0];
  float *y = params[1];
  for (int64_t at = 0; at < shapes[0][0]; at++) {
    if (x[at] < 0) return 7;
    y[at] = sqrtf(x[at]);
  }
  return 0;
}
