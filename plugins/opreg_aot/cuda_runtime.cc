// Linked into each library that is built for a GPU; device.py calls it. Each library has its own copy of the CUDA
// runtime, which alone knows of that library's failed launches. A function returns null, or what went wrong.
#include <cuda_runtime_api.h>

static const char *Text(cudaError_t error) { return error == cudaSuccess ? nullptr : cudaGetErrorString(error); }

extern "C" {

const char *opreg_cuda_allocate(void **pointer, size_t size, void *stream) {
  return Text(cudaMallocAsync(pointer, size, static_cast<cudaStream_t>(stream)));
}

const char *opreg_cuda_free(void *pointer, void *stream) {
  return Text(cudaFreeAsync(pointer, static_cast<cudaStream_t>(stream)));
}

const char *opreg_cuda_last_error() { return Text(cudaGetLastError()); }

}  // extern "C"
