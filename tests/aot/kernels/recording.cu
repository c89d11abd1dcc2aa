// Launches nothing, and so runs with no GPU: it writes what it was given into its output, which is host memory.
#include <cstring>
#include <stdexcept>

#include "custom_aot_extra.h"

static int inits;

extern "C" int RecordInit(int *, int64_t **shapes, const char **, AotExtra *extra) {
  ++inits;
  if (int64_t bytes = extra->Attr<int64_t>("workspace")) extra->SetWorkSpace({size_t(bytes), size_t(shapes[0][1])});
  return 0;
}

extern "C" int Record(int nparam, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *stream,
                      void *extra) {
  auto *attrs = static_cast<AotExtra *>(extra);
  int64_t *seen = static_cast<int64_t *>(params[2]);
  for (int64_t value : {int64_t(stream), int64_t(ndims[0]), shapes[0][0], shapes[0][1],
                        int64_t(!std::strcmp(dtypes[0], "float16")), int64_t(inits), int64_t(nparam)})
    *seen++ = value;
  for (int at = 0; at < nparam; ++at) *seen++ = int64_t(params[at]);
  if (attrs->Attr<std::string>("end") == "throw") throw std::runtime_error("thrown on the host");
  return attrs->Attr<std::string>("end") == "fail" ? 7 : 0;
}
