// Stands in for the three calls of the CUDA runtime that opreg makes, and prints the allocations.
#include <cuda_runtime_api.h>
#include <stdio.h>

#define cudaGetLastError() cudaSuccess
#define cudaMallocAsync(pointer, size, stream)                                        \
  (size > 9999 ? cudaErrorMemoryAllocation                                            \
               : (dprintf(1, "allocate %zu on %zu\n", size, size_t(stream)), *pointer = (void *)(size * 256), cudaSuccess))
#define cudaFreeAsync(pointer, stream) (dprintf(1, "free %zu on %zu\n", size_t(pointer) / 256, size_t(stream)), cudaSuccess)
