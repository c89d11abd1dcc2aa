/* Reads an AICPU launch block of the current generation, in C or C++, with no protobuf library.
 * The block is packed, so everything in it is read with memcpy. */
#ifndef OPREG_AICPU_H
#define OPREG_AICPU_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { AICPU_OK = 0, AICPU_INVALID_PARAMETER = 1, AICPU_INNER_ERROR = 2 };
enum {
  AICPU_FLOAT32 = 0, AICPU_FLOAT16 = 1, AICPU_INT8 = 2, AICPU_INT32 = 3, AICPU_UINT8 = 4, AICPU_INT16 = 6,
  AICPU_UINT16 = 7, AICPU_UINT32 = 8, AICPU_INT64 = 9, AICPU_UINT64 = 10, AICPU_FLOAT64 = 11, AICPU_BOOL = 12,
  AICPU_STRING = 13, AICPU_COMPLEX64 = 16, AICPU_COMPLEX128 = 17, AICPU_BFLOAT16 = 27
};
enum { AICPU_MAX_RANK = 64, AICPU_MAX_EXT_RANK = 8 };

/* `data` is NULL for what is not there. */
typedef struct {
  const uint8_t *data;
  size_t size;
} AicpuBytes;

typedef struct {
  void *data; /* NULL if there is no such tensor */
  int dtype, rank;
  int64_t count; /* of elements */
  int64_t shape[AICPU_MAX_RANK];
} AicpuTensor;

/* ---- The wire formats. Kernels use the functions further down. ---- */

static inline uint64_t aicpu_read_(const void *base, size_t offset, size_t size) {
  uint64_t value = 0;
  memcpy(&value, (const uint8_t *)base + offset, size);
  return value;
}

static inline uint64_t aicpu_varint_(const uint8_t **at, const uint8_t *end) {
  uint64_t value = 0;
  for (int shift = 0; *at < end && shift < 64; shift += 7) {
    uint8_t byte = *(*at)++;
    value |= (uint64_t)(byte & 127) << shift;
    if (byte < 128) break;
  }
  return value;
}

/* The bytes of a protobuf field's value, at its occurrence `index`. */
static inline AicpuBytes aicpu_field_(AicpuBytes message, uint64_t number, int index) {
  AicpuBytes none = {NULL, 0};
  if (!message.data) return none;
  const uint8_t *at = message.data, *end = at + message.size;
  while (at < end) {
    uint64_t tag = aicpu_varint_(&at, end), wire_type = tag & 7, size = wire_type == 1 ? 8 : 4;
    if (wire_type == 2) size = aicpu_varint_(&at, end);
    if (wire_type == 0) {
      const uint8_t *after = at;
      aicpu_varint_(&after, end);
      size = (uint64_t)(after - at);
    }
    if (size > (uint64_t)(end - at)) break;
    AicpuBytes value = {at, (size_t)size};
    if (tag >> 3 == number && index-- == 0) return value;
    at += size;
  }
  return none;
}

static inline int64_t aicpu_integer_(AicpuBytes value, int64_t fallback) {
  return value.data ? (int64_t)aicpu_varint_(&value.data, value.data + value.size) : fallback;
}

/* ---- Tensors ---- */

static inline AicpuBytes aicpu_node_def(const void *param) {
  size_t at = 20 + 8 * aicpu_read_(param, 4, 4);
  AicpuBytes node = {(const uint8_t *)param + at + 4, (size_t)aicpu_read_(param, at, 4)};
  return node;
}

static inline int aicpu_input_count(const void *param) {
  int count = 0;
  while (aicpu_field_(aicpu_node_def(param), 4, count).data) count++;
  return count;
}

static inline int aicpu_output_count(const void *param) {
  return (int)aicpu_read_(param, 4, 4) - aicpu_input_count(param);
}

static inline AicpuTensor aicpu_tensor_(const void *param, AicpuBytes message, int position) {
  AicpuTensor tensor = {NULL, 0, 0, 0, {0}};
  if (!message.data) return tensor;
  tensor.data = (void *)(uintptr_t)aicpu_read_(param, 20 + 8 * (size_t)position, 8);
  tensor.dtype = (int)aicpu_integer_(aicpu_field_(message, 2, 0), 0);
  tensor.count = 1;
  AicpuBytes shape = aicpu_field_(message, 1, 0), dim;
  while (tensor.rank < AICPU_MAX_RANK && (dim = aicpu_field_(shape, 2, tensor.rank)).data)
    tensor.count *= tensor.shape[tensor.rank++] = aicpu_integer_(aicpu_field_(dim, 1, 0), 0);
  return tensor;
}

static inline AicpuTensor aicpu_input(const void *param, int index) {
  return aicpu_tensor_(param, aicpu_field_(aicpu_node_def(param), 4, index), index);
}

static inline AicpuTensor aicpu_output(const void *param, int index) {
  return aicpu_tensor_(param, aicpu_field_(aicpu_node_def(param), 5, index), aicpu_input_count(param) + index);
}

/* Reports the shape that the kernel decided. It fails if the launch has no ext info for that output. */
static inline uint32_t aicpu_set_output_shape(void *param, int index, int rank, const int64_t *shape) {
  const size_t length = aicpu_read_(param, 8, 4), entry = 4 + 8 * AICPU_MAX_EXT_RANK;
  uint8_t *ext = (uint8_t *)(uintptr_t)aicpu_read_(param, 12, 8);
  if (index < 0 || rank < 0 || rank > AICPU_MAX_EXT_RANK) return AICPU_INVALID_PARAMETER;
  for (size_t at = 0; at + 8 <= length; at += 8 + aicpu_read_(ext, at + 4, 4)) {
    if (aicpu_read_(ext, at, 4) != 2 || (size_t)index >= aicpu_read_(ext, at + 4, 4) / entry) continue;
    int64_t dims[AICPU_MAX_EXT_RANK];
    for (int axis = 0; axis < AICPU_MAX_EXT_RANK; axis++) dims[axis] = axis < rank ? shape[axis] : INT64_MIN;
    memcpy(ext + at + 8 + (size_t)index * entry + 4, dims, sizeof dims);
    return AICPU_OK;
  }
  return AICPU_INVALID_PARAMETER;
}

/* ---- Attributes. `fallback` is the answer for one that is absent or of another type. ---- */

static inline AicpuBytes aicpu_attr_(const void *param, const char *name, uint64_t field) {
  for (int index = 0;; index++) {
    AicpuBytes entry = aicpu_field_(aicpu_node_def(param), 3, index), key = aicpu_field_(entry, 1, 0);
    if (!entry.data) return entry;
    if (key.data && key.size == strlen(name) && !memcmp(key.data, name, key.size))
      return aicpu_field_(aicpu_field_(entry, 2, 0), field, 0);
  }
}

static inline int64_t aicpu_attr_int(const void *param, const char *name, int64_t fallback) {
  return aicpu_integer_(aicpu_attr_(param, name, 3), fallback);
}

static inline int aicpu_attr_bool(const void *param, const char *name, int fallback) {
  return aicpu_integer_(aicpu_attr_(param, name, 5), fallback) != 0;
}

static inline int aicpu_attr_dtype(const void *param, const char *name, int fallback) {
  return (int)aicpu_integer_(aicpu_attr_(param, name, 6), fallback);
}

static inline float aicpu_attr_float(const void *param, const char *name, float fallback) {
  AicpuBytes value = aicpu_attr_(param, name, 4);
  if (value.data) memcpy(&fallback, value.data, sizeof fallback);
  return fallback;
}

/* The text has no terminator. */
static inline AicpuBytes aicpu_attr_str(const void *param, const char *name) { return aicpu_attr_(param, name, 2); }

/* Stores at most `capacity` items of a list of ints, and returns how many the list has. */
static inline int aicpu_attr_ints(const void *param, const char *name, int64_t *items, int capacity) {
  AicpuBytes packed = aicpu_field_(aicpu_attr_(param, name, 1), 3, 0);
  int count = 0;
  for (const uint8_t *at = packed.data; at && at < packed.data + packed.size; count++) {
    int64_t item = (int64_t)aicpu_varint_(&at, packed.data + packed.size);
    if (count < capacity) items[count] = item;
  }
  return count;
}

/* The same for a list of floats. */
static inline int aicpu_attr_floats(const void *param, const char *name, float *items, int capacity) {
  AicpuBytes packed = aicpu_field_(aicpu_attr_(param, name, 1), 4, 0);
  const int count = (int)(packed.size / sizeof *items);
  for (int at = 0; at < count && at < capacity; at++) memcpy(items + at, packed.data + at * sizeof *items, sizeof *items);
  return count;
}

#endif
