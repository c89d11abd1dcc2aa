// Kernels that use nothing of AotExtra.
#include <cstdint>
#include <cstring>
#include <stdexcept>

#define KERNEL(name) \
  extern "C" int name(int count, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *stream, void *extra)

KERNEL(Add) {
  int64_t size = 1;
  for (int axis = 0; axis < ndims[0]; ++axis) size *= shapes[0][axis];
  for (int at = 0; at < count; ++at)
    if (reinterpret_cast<uintptr_t>(params[at]) % 16) return 16;
  if (count != 3 || stream || !extra || !params[0] || std::strcmp(dtypes[2], "float32")) return 1;
  auto *a = static_cast<float *>(params[0]), *b = static_cast<float *>(params[1]), *y = static_cast<float *>(params[2]);
  if (!b && (ndims[1] != 0 || std::strcmp(dtypes[1], "none"))) return 2;
  for (int64_t i = 0; i < size; ++i) y[i] = a[i] + (b ? b[i] : 100);
  return 0;
}

// Writes the name of its input's dtype.
KERNEL(DtypeName) {
  std::strncpy(static_cast<char *>(params[1]), dtypes[0], shapes[1][0]);
  return 0;
}

KERNEL(Returns7) { return 7; }
KERNEL(Throws) { throw std::runtime_error("out of cheese"); }
KERNEL(ThrowsInt) { throw 42; }

int NotExternC(int) { return 0; }
