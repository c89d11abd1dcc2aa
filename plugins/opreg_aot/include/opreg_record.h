// One launch of a native kernel, with all but its tensors' addresses fixed. record.py fills it in, and the bridges to
// frameworks run it. Kernels have no use for this file.
#ifndef OPREG_RECORD_H_
#define OPREG_RECORD_H_

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define OPREG_MESSAGE_SIZE 4096

typedef struct {
  int (*kernel)(int, void **, void *, void *, void *, void *, void *);
  void *ndims, *shapes, *dtypes, *extra;
  void **params;            // the constants, with gaps for the tensors
  int64_t *places, *sizes;  // per tensor: its gap, and its bytes
  void (*explain)(int status, char *message, size_t size);
  int64_t param_count, input_count, tensor_count, alignment;
} OpregRecord;

// `tensors` has the inputs, then the outputs. For a failure it returns nonzero, and says why in `message`.
static inline int opreg_run(const OpregRecord *record, void *const *tensors, char *message) {
  void *params[record->param_count];
  memcpy(params, record->params, sizeof params);
  int status = 0;
  for (int64_t at = 0; at < record->tensor_count; at++) {
    void *data = tensors[at];
    if ((uintptr_t)data & (record->alignment - 1)) {  // a row of a batch, say; malloc aligns enough
      if (!(data = malloc(record->sizes[at] + 1))) status = 1, strcpy(message, "out of memory");
      else if (at < record->input_count) memcpy(data, tensors[at], record->sizes[at]);
    }
    params[record->places[at]] = data;
  }
  if (!status) {
    status = record->kernel(record->param_count, params, record->ndims, record->shapes, record->dtypes, 0, record->extra);
    if (status) record->explain(status, message, OPREG_MESSAGE_SIZE);
  }
  for (int64_t at = 0; at < record->tensor_count; at++) {
    void *data = params[record->places[at]];
    if (data == tensors[at]) continue;
    if (!status && at >= record->input_count) memcpy(tensors[at], data, record->sizes[at]);
    free(data);
  }
  return status;
}

#endif  // OPREG_RECORD_H_
