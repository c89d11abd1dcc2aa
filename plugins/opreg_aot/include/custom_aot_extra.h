// What a native kernel can ask of its host: attributes, workspaces and data of its own.
//
// The class has the memory layout of MindSpore's AotExtra, so one library runs under both hosts.
// Only the layout is shared: do not add, remove or reorder members or virtual methods.
//
// A kernel `Name` is this function, which returns 0 for success:
//
//   extern "C" int Name(int nparam, void **params, int *ndims, int64_t **shapes,
//                       const char **dtypes, void *stream, void *extra);
//
// `params` has the inputs, the outputs, then the workspaces; the other arrays stop after the outputs.
// `extra` is an AotExtra *. The companions NameInit, NameInferShape and NameInferType are in docs/aot.md.
#ifndef OPREG_CUSTOM_AOT_EXTRA_H_
#define OPREG_CUSTOM_AOT_EXTRA_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

// Derive from this to keep what NameInit works out. The host deletes it.
class AotKernelData {
 public:
  virtual ~AotKernelData() = default;
};

class AotExtra {
 public:
  virtual ~AotExtra() = default;
  virtual bool HasAttr(std::string name) = 0;

  // Throws if the attribute is missing, or is declared with another type.
  template <typename T>
  T Attr(std::string name) {
    using std::is_same_v;
    using std::vector;
    if constexpr (is_same_v<T, bool>) return GetAttrBool(name);
    else if constexpr (is_same_v<T, int64_t>) return GetAttrInt(name);
    else if constexpr (is_same_v<T, float>) return GetAttrFloat(name);
    else if constexpr (is_same_v<T, std::string>) return GetAttrStr(name);
    else if constexpr (is_same_v<T, vector<int64_t>>) return GetAttrIntVec(name);
    else if constexpr (is_same_v<T, vector<float>>) return GetAttrFloatVec(name);
    else if constexpr (is_same_v<T, vector<vector<int64_t>>>) return GetAttrInt2DVec(name);
    else if constexpr (is_same_v<T, vector<vector<float>>>) return GetAttrFloat2DVec(name);
    else static_assert(sizeof(T) == 0, "Attr<T> takes bool, int64_t, float, std::string, or vectors of int64_t or float");
  }

  // Sizes in bytes, set in NameInit. Each buffer follows the outputs in `params`, and is not zeroed.
  void SetWorkSpace(const std::vector<size_t> &sizes) { workspace_ = sizes; }
  const std::vector<size_t> &WorkSpace() const { return workspace_; }

  AotKernelData *KernelData() const { return kernel_data_; }
  void SetKernelData(AotKernelData *data) {
    if (data != kernel_data_) delete kernel_data_;
    kernel_data_ = data;
  }
  void DestructKernelData() { SetKernelData(nullptr); }

 private:
  virtual bool GetAttrBool(std::string name) = 0;
  virtual int64_t GetAttrInt(std::string name) = 0;
  virtual float GetAttrFloat(std::string name) = 0;
  virtual std::string GetAttrStr(std::string name) = 0;
  virtual std::vector<int64_t> GetAttrIntVec(std::string name) = 0;
  virtual std::vector<float> GetAttrFloatVec(std::string name) = 0;
  virtual std::vector<std::vector<int64_t>> GetAttrInt2DVec(std::string name) = 0;
  virtual std::vector<std::vector<float>> GetAttrFloat2DVec(std::string name) = 0;

  std::vector<size_t> workspace_;
  AotKernelData *kernel_data_ = nullptr;
};

#endif  // OPREG_CUSTOM_AOT_EXTRA_H_
