#include "opreg_aicpu.h"

/* Keeps the elements above a threshold, so only the kernel knows how long its output is. */
uint32_t Above(void *param) {
  AicpuTensor x = aicpu_input(param, 0), y = aicpu_output(param, 0);
  if (x.dtype != AICPU_FLOAT32) return AICPU_INVALID_PARAMETER;
  const float threshold = aicpu_attr_float(param, "threshold", 0), *from = x.data;
  float *to = y.data;
  int64_t kept = 0;
  for (int64_t i = 0; i < x.count; i++)
    if (from[i] > threshold) to[kept++] = from[i];
  return aicpu_set_output_shape(param, 0, 1, &kept);
}
