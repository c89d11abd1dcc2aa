/* IsNaN and NonZero for the Ascend AI CPU. */
#include "opreg_aicpu.h"

static double element(const AicpuTensor *x, int64_t at) {
  switch (x->dtype) {
    case AICPU_BOOL: return ((const uint8_t *)x->data)[at];
    case AICPU_INT32: return ((const int32_t *)x->data)[at];
    case AICPU_FLOAT32: return ((const float *)x->data)[at];
    default: return ((const double *)x->data)[at];
  }
}

uint32_t IsNaN(void *param) {
  const AicpuTensor x = aicpu_input(param, 0);
  uint8_t *y = aicpu_output(param, 0).data;
  for (int64_t at = 0; at < x.count; at++) y[at] = element(&x, at) != element(&x, at);
  return 0;
}

uint32_t NonZero(void *param) {
  const AicpuTensor x = aicpu_input(param, 0);
  int64_t *y = aicpu_output(param, 0).data, count = 0;
  for (int64_t at = 0; at < x.count; at++) count += element(&x, at) != 0;
  for (int64_t at = 0, column = 0; at < x.count; at++) {
    if (element(&x, at) == 0) continue;
    for (int64_t axis = x.rank - 1, rest = at; axis >= 0; rest /= x.shape[axis--])
      y[axis * count + column] = rest % x.shape[axis];
    column++;
  }
  const int64_t shape[] = {x.rank, count};
  return aicpu_set_output_shape(param, 0, 2, shape);
}
