// What an ops.Custom of type "aot" loads. It passes each launch on to the kernel's own library, with the constants,
// attributes and workspaces that opreg has prepared for these shapes. native.py drives it.
#include <mutex>
#include <stdexcept>
#include <unordered_map>

#include "custom_aot_extra.h"
#include "opreg_record.h"

namespace {
std::mutex guard;
auto &records = *new std::unordered_map<std::string, const OpregRecord *>;  // MindSpore's threads may outlive main
}  // namespace

extern "C" void opreg_add(const char *key, const OpregRecord *record) {
  std::lock_guard<std::mutex> lock(guard);
  records[key] = record;
}

extern "C" int Launch(int count, void **tensors, int *ndims, int64_t **shapes, const char **dtypes, void *, void *extra) {
  std::string key = static_cast<AotExtra *>(extra)->Attr<std::string>("opreg_key");
  for (int at = 0; at < count; at++) {
    key.append(" ").append(dtypes[at]);
    for (int axis = 0; axis < ndims[at]; axis++) key.append(",").append(std::to_string(shapes[at][axis]));
  }
  std::unique_lock<std::mutex> lock(guard);
  auto found = records.find(key);
  if (found == records.end()) throw std::runtime_error("opreg has built no kernel in this process for " + key);
  const OpregRecord *record = found->second;
  lock.unlock();
  char message[OPREG_MESSAGE_SIZE];
  if (opreg_run(record, tensors, message)) throw std::runtime_error(message);
  return 0;
}
