// The host's side of AotExtra, and a wall that C++ exceptions do not cross. shim.py drives it.
//
// libstdc++ has two layouts of std::string. MindSpore's kernels use the old one and g++ defaults to the new, and a
// library does not say which it has. So strings are handled as raw memory here, and each attribute name that a
// kernel passes shows which layout to answer in.
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <mutex>
#include <new>
#include <stdexcept>
#include <vector>

namespace {

using std::vector;
using Ints = vector<int64_t>;
using Kernel = int (*)(int, void **, int *, int64_t **, const char **, void *, void *);

// Both layouts start with a pointer to the text. The old one is nothing else, and keeps this before the text.
struct OldHeader {
  size_t length, capacity;
  int sharers;
};

// The new layout. Of a string in the old one, only `text` may be written.
struct String {
  char *text;
  size_t length;
  union {
    char local[16];
    size_t capacity;
  };

  String(const String &) = delete;  // which makes it return through a pointer, as std::string does
  String(const vector<char> &value, bool old) {
    size_t size = value.size();
    if (old) {
      auto *header = static_cast<OldHeader *>(::operator new(sizeof(OldHeader) + size + 1));
      *header = {size, size, 0};
      text = reinterpret_cast<char *>(header + 1);
    } else {
      length = size;
      text = size < sizeof local ? local : static_cast<char *>(::operator new((capacity = size) + 1));
    }
    if (size) std::memcpy(text, value.data(), size);
    text[size] = 0;
  }

  bool IsOld() const {
    if (text == local) return false;
    size_t size = std::strlen(text);
    if (length != size || capacity < size) return true;
    // Leftovers on the stack can look like that too. Where malloc keeps a chunk's size, at least 32, is `sharers`.
    const auto *header = reinterpret_cast<const OldHeader *>(text) - 1;
    return header->length == size && header->capacity >= size && header->sharers < 32;
  }
};

struct Attribute {
  vector<char> name, type;  // each with its NUL
  vector<vector<char>> rows;  // the bytes of each list; a scalar is one row of one

  template <typename T>
  vector<vector<T>> As() const {
    vector<vector<T>> lists;
    for (const auto &row : rows) {
      const T *first = reinterpret_cast<const T *>(row.data());
      lists.emplace_back(first, first + row.size() / sizeof(T));
    }
    return lists;
  }
};

struct KernelData {
  virtual ~KernelData() = default;
};

thread_local char last_error[2048];

const char kGuard[256] = "\xa7\x5c\xe1\x93 stands after each workspace, so that a write past its end is an error";

// Laid out as AotExtra in include/custom_aot_extra.h. A std::string by value arrives as a reference.
struct Extra {
  virtual ~Extra() { delete data; }
  virtual bool HasAttr(const String &name) { return Find(name) != nullptr; }
  virtual bool GetBool(const String &name) { return Get(name, "bool").As<int64_t>()[0][0]; }
  virtual int64_t GetInt(const String &name) { return Get(name, "int").As<int64_t>()[0][0]; }
  virtual float GetFloat(const String &name) { return Get(name, "float").As<float>()[0][0]; }
  virtual String GetStr(const String &name) { return String(Get(name, "str").rows[0], name.IsOld()); }
  virtual Ints GetInts(const String &name) { return Get(name, "list[int]").As<int64_t>()[0]; }
  virtual vector<float> GetFloats(const String &name) { return Get(name, "list[float]").As<float>()[0]; }
  virtual vector<Ints> GetInts2D(const String &name) { return Get(name, "list[list[int]]").As<int64_t>(); }
  virtual vector<vector<float>> GetFloats2D(const String &name) { return Get(name, "list[list[float]]").As<float>(); }

  vector<size_t> workspace;
  KernelData *data = nullptr;

  // From here on it is ours alone.
  Kernel kernel = nullptr;
  vector<Attribute> attributes;
  Ints answer;
  std::mutex running;

  const Attribute *Find(const String &name) const {
    for (const auto &attribute : attributes)
      if (!std::strcmp(attribute.name.data(), name.text)) return &attribute;
    return nullptr;
  }

  const Attribute &Get(const String &name, const char *type) const {
    const Attribute *found = Find(name);
    if (found && !std::strcmp(found->type.data(), type)) return *found;
    char message[512];
    snprintf(message, sizeof message, "the attribute '%s' was read as %s, but %s%s", name.text, type,
             found ? "is declared as " : "the op has no value for it", found ? found->type.data() : "");
    throw std::invalid_argument(message);
  }
};

vector<char> Text(const char *text) { return {text, text + std::strlen(text) + 1}; }

template <typename Body>
int Guarded(Body body) {
  try {
    int status = body();
    if (status) last_error[0] = 0;
    return status;
  } catch (const std::exception &error) {
    snprintf(last_error, sizeof last_error, "threw a C++ exception: %s", error.what());
  } catch (...) {
    snprintf(last_error, sizeof last_error, "threw a C++ exception that is no std::exception");
  }
  return -1;
}

}  // namespace

extern "C" {

// What the kernel did in this thread's latest failure; empty if it returned a code.
const char *opreg_thrown() { return last_error; }

Extra *opreg_create(Kernel kernel) {
  auto *extra = new Extra;
  extra->kernel = kernel;
  return extra;
}

void opreg_destroy(Extra *extra) { delete extra; }

void opreg_add_attribute(Extra *extra, const char *name, const char *type) {
  extra->attributes.push_back({Text(name), Text(type), {}});
}

void opreg_add_row(Extra *extra, const char *bytes, size_t size) {
  extra->attributes.back().rows.emplace_back(bytes, bytes + size);
}

// The numbers that the latest of the next three functions left.
const int64_t *opreg_answer(Extra *extra, size_t *count) {
  *count = extra->answer.size();
  return extra->answer.data();
}

// Leaves the workspaces' sizes.
int opreg_init(Extra *extra, void *function, int *ndims, int64_t **shapes, const char **dtypes) {
  return Guarded([&] {
    int status = reinterpret_cast<int (*)(int *, int64_t **, const char **, Extra *)>(function)(ndims, shapes, dtypes, extra);
    extra->answer.assign(extra->workspace.begin(), extra->workspace.end());
    return status;
  });
}

// Leaves each output's rank, followed by its sizes.
int opreg_infer_shape(Extra *extra, void *function, int several, int *ndims, int64_t **shapes) {
  return Guarded([&] {
    vector<Ints> found;
    if (several) found = reinterpret_cast<vector<Ints> (*)(int *, int64_t **, Extra *)>(function)(ndims, shapes, extra);
    else found.push_back(reinterpret_cast<Ints (*)(int *, int64_t **, Extra *)>(function)(ndims, shapes, extra));
    extra->answer.clear();
    for (const auto &shape : found) {
      extra->answer.push_back(shape.size());
      extra->answer.insert(extra->answer.end(), shape.begin(), shape.end());
    }
    return 0;
  });
}

// Leaves each output's TypeId.
int opreg_infer_type(Extra *extra, void *function, int several, int count, const int *types) {
  return Guarded([&] {
    vector<int> given(types, types + count), found;
    if (several) found = reinterpret_cast<vector<int> (*)(vector<int>, Extra *)>(function)(given, extra);
    else found.push_back(reinterpret_cast<int (*)(vector<int>, Extra *)>(function)(given, extra));
    extra->answer.assign(found.begin(), found.end());
    return 0;
  });
}

// Has a kernel's signature. A kernel that keeps data may also change it, and so runs on one thread at a time.
int opreg_call(int count, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *stream, Extra *extra) {
  return Guarded([&] {
    std::unique_lock<std::mutex> lock(extra->running, std::defer_lock);
    if (extra->data) lock.lock();
    return extra->kernel(count, params, ndims, shapes, dtypes, stream, extra);
  });
}

// The same, with the workspaces added in the host's memory. Each call gets its own, so calls may overlap.
int opreg_launch(int count, void **tensors, int *ndims, int64_t **shapes, const char **dtypes, void *stream, Extra *extra) {
  if (extra->workspace.empty()) return opreg_call(count, tensors, ndims, shapes, dtypes, stream, extra);
  vector<void *> params;
  vector<std::unique_ptr<char[]>> buffers;
  int status = Guarded([&] {
    params.assign(tensors, tensors + count);
    for (size_t size : extra->workspace) {
      params.push_back(buffers.emplace_back(new char[size + sizeof kGuard]).get());
      std::memcpy(buffers.back().get() + size, kGuard, sizeof kGuard);
    }
    return 0;
  });
  if (!status) status = opreg_call(params.size(), params.data(), ndims, shapes, dtypes, stream, extra);
  for (size_t at = 0; !status && at < buffers.size(); ++at) {
    if (!std::memcmp(buffers[at].get() + extra->workspace[at], kGuard, sizeof kGuard)) continue;
    snprintf(last_error, sizeof last_error, "wrote past the %zu bytes of workspace %zu", extra->workspace[at], at);
    status = -1;
  }
  return status;
}

}  // extern "C"
