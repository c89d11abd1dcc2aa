// XLA's way into a native kernel. It uses the C API, since the C++ headers are slow to compile.
#include "opreg_record.h"
#include "xla/ffi/api/c_api.h"

// Each loop is a size, then a stride per tensor.
static int run_loops(const OpregRecord *record, void **tensors, const int64_t *loop, int64_t depth, char *message) {
  if (!depth) return opreg_run(record, tensors, message);
  const int64_t count = record->tensor_count;
  void *item[count];
  int status = 0;
  for (int64_t index = 0; index < loop[0] && !status; index++) {
    for (int64_t at = 0; at < count; at++) item[at] = (char *)tensors[at] + index * loop[1 + at];
    status = run_loops(record, item, loop + 1 + count, depth - 1, message);
  }
  return status;
}

// Its one attribute holds the record's address, the number of loops, and the loops.
XLA_FFI_Error *opreg_launch(XLA_FFI_CallFrame *frame) {
  if (frame->extension_start && frame->extension_start->type == XLA_FFI_Extension_Metadata) {
    XLA_FFI_Metadata *metadata = ((XLA_FFI_Metadata_Extension *)frame->extension_start)->metadata;
    metadata->api_version = (XLA_FFI_Api_Version){XLA_FFI_Api_Version_STRUCT_SIZE, 0, XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR};
    metadata->traits = 0;
    metadata->state_type_id.type_id = 0;
    return 0;
  }
  const int64_t *plan = ((XLA_FFI_Array *)frame->attrs.attrs[0])->data, inputs = frame->args.size;
  void *tensors[inputs + frame->rets.size];
  for (int64_t at = 0; at < inputs; at++) tensors[at] = ((XLA_FFI_Buffer *)frame->args.args[at])->data;
  for (int64_t at = 0; at < frame->rets.size; at++) tensors[inputs + at] = ((XLA_FFI_Buffer *)frame->rets.rets[at])->data;
  char message[OPREG_MESSAGE_SIZE];
  if (!run_loops((const OpregRecord *)plan[0], tensors, plan + 2, plan[1], message)) return 0;
  XLA_FFI_Error_Create_Args error = {XLA_FFI_Error_Create_Args_STRUCT_SIZE, 0, message, XLA_FFI_Error_Code_UNKNOWN};
  return frame->api->XLA_FFI_Error_Create(&error);
}
