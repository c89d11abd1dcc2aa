#include <cstdint>

__global__ void Twice(const float *x, float *y, int64_t count) {
  if (const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count) y[i] = 2 * x[i];
}

extern "C" int Scale(int, void **params, int *, int64_t **shapes, const char **, void *stream, void *) {
  const int64_t count = shapes[0][0];
  Twice<<<count / 256 + 1, 256, 0, static_cast<cudaStream_t>(stream)>>>(static_cast<float *>(params[0]),
                                                                        static_cast<float *>(params[1]), count);
  return 0;
}
