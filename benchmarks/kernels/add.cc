#include <cstdint>

// Adds all of its inputs.
extern "C" int Add(int nparam, void **params, int *ndims, int64_t **shapes, const char **, void *, void *) {
  int64_t size = 1;
  for (int axis = 0; axis < ndims[0]; ++axis) size *= shapes[0][axis];
  float *y = static_cast<float *>(params[nparam - 1]);
  for (int input = 1; input < nparam - 1; ++input) {
    const float *a = input == 1 ? static_cast<const float *>(params[0]) : y;
    const float *b = static_cast<const float *>(params[input]);
    for (int64_t i = 0; i < size; ++i) y[i] = a[i] + b[i];
  }
  return 0;
}
