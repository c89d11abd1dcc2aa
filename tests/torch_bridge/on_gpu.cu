// Element-wise kernels, for launches on a real GPU.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>

#include "custom_aot_extra.h"

template <typename Body>
__global__ void Each(int64_t count, Body body) {
  if (const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count) body(i);
}

template <typename Body>
int Launch(int *ndims, int64_t **shapes, void *stream, Body body, int threads = 256) {
  int64_t count = 1;
  for (int axis = 0; axis < ndims[0]; ++axis) count *= shapes[0][axis];
  Each<<<count / 256 + 1, threads, 0, static_cast<cudaStream_t>(stream)>>>(count, body);
  return 0;
}

#define KERNEL(name) \
  extern "C" int name(int, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *stream, AotExtra *extra)

template <typename T>
int Square(void **params, int *ndims, int64_t **shapes, void *stream) {
  const T *x = static_cast<T *>(params[0]), *bias = static_cast<T *>(params[1]);
  T *y = static_cast<T *>(params[2]);
  return Launch(ndims, shapes, stream, [=] __device__(int64_t i) { y[i] = bias ? x[i] * x[i] + *bias : x[i] * x[i]; });
}

KERNEL(Square) {
  if (!std::strcmp(dtypes[0], "float16")) return Square<__half>(params, ndims, shapes, stream);
  if (!std::strcmp(dtypes[0], "bfloat16")) return Square<__nv_bfloat16>(params, ndims, shapes, stream);
  if (!std::strcmp(dtypes[0], "float32")) return Square<float>(params, ndims, shapes, stream);
  return Square<double>(params, ndims, shapes, stream);
}

KERNEL(SquareGrad) {
  const double *x = static_cast<double *>(params[0]), *dy = static_cast<double *>(params[1]);
  double *dx = static_cast<double *>(params[2]);
  return Launch(ndims, shapes, stream, [=] __device__(int64_t i) { dx[i] = 2 * x[i] * dy[i]; });
}

KERNEL(AddTo) {
  const float *total = static_cast<float *>(params[0]), *x = static_cast<float *>(params[1]);
  float *updated = static_cast<float *>(params[2]);
  const int threads = extra->Attr<int64_t>("threads");
  return Launch(ndims, shapes, stream, [=] __device__(int64_t i) { updated[i] = total[i] + x[i]; }, threads);
}
