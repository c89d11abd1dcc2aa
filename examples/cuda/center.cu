// Two launches on the caller's stream, with a workspace between them.
#include <algorithm>

#include "custom_aot_extra.h"

constexpr int kWarp = 32, kThreads = 256;
constexpr int64_t kMostBlocks = 65535;

// Each block is one warp, which takes a row at a time.
__global__ void RowMeans(const float *x, float *means, int64_t rows, int64_t width) {
  for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
    float sum = 0;
    for (int64_t i = threadIdx.x; i < width; i += kWarp) sum += x[row * width + i];
    for (int step = kWarp / 2; step > 0; step /= 2) sum += __shfl_down_sync(0xffffffff, sum, step);
    if (threadIdx.x == 0) means[row] = sum / width;
  }
}

__global__ void Subtract(const float *x, const float *means, float *y, int64_t count, int64_t width, float scale) {
  for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x; i < count; i += int64_t{gridDim.x} * kThreads)
    y[i] = scale * (x[i] - means[i / width]);
}

extern "C" int CenterInit(int *ndims, int64_t **shapes, const char **dtypes, AotExtra *extra) {
  extra->SetWorkSpace({shapes[0][0] * sizeof(float)});
  return 0;
}

extern "C" int Center(int nparam, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *stream,
                      void *extra) {
  const float *x = static_cast<const float *>(params[0]);
  float *y = static_cast<float *>(params[1]);
  float *means = static_cast<float *>(params[2]);
  const float scale = static_cast<AotExtra *>(extra)->Attr<float>("scale");
  const int64_t rows = shapes[0][0], width = shapes[0][1], count = rows * width;
  if (count == 0) return 0;  // CUDA refuses a launch of no blocks

  const auto on = static_cast<cudaStream_t>(stream);
  RowMeans<<<std::min(rows, kMostBlocks), kWarp, 0, on>>>(x, means, rows, width);
  Subtract<<<std::min(count / kThreads + 1, kMostBlocks), kThreads, 0, on>>>(x, means, y, count, width, scale);
  return 0;
}
