// Kernels that use all of AotExtra. MindSpore runs them too.
#include <cstring>

#include "custom_aot_extra.h"

using std::vector;
using Shape = vector<int64_t>;
enum TypeId : int { kInt64 = 35, kFloat64 = 44 };

#define KERNEL(name) \
  extern "C" int name(int count, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *stream, void *extra)
#define INIT(name) extern "C" int name##Init(int *ndims, int64_t **shapes, const char **dtypes, AotExtra *extra)

// Writes out every attribute as numbers. Names and texts are on both sides of std::string's 15 inline characters.
KERNEL(Attributes) {
  auto *host = static_cast<AotExtra *>(extra);
  vector<float> seen = {float(host->HasAttr("flag")), float(host->HasAttr("absent")), float(host->Attr<bool>("flag")),
                        float(host->Attr<int64_t>("whole")), host->Attr<float>("real")};
  for (const char *name : {"text", "a_text_with_a_rather_long_name"})
    for (char letter : host->Attr<std::string>(name) + "!") seen.push_back(letter);
  for (auto value : host->Attr<Shape>("ints")) seen.push_back(value);
  for (auto value : host->Attr<vector<float>>("reals")) seen.push_back(value);
  for (auto &row : host->Attr<vector<Shape>>("int_rows")) seen.insert(seen.end(), row.begin(), row.end());
  for (auto &row : host->Attr<vector<vector<float>>>("real_rows")) seen.insert(seen.end(), row.begin(), row.end());
  seen.resize(shapes[1][0]);
  std::memcpy(params[1], seen.data(), seen.size() * sizeof(float));
  return 0;
}

static int64_t alive = 0;

struct Scale : AotKernelData {
  float factor;
  explicit Scale(float factor) : factor(factor) { ++alive; }
  ~Scale() override { --alive; }
};

// The scaled sum of each row, by way of two workspaces.
INIT(RowSum) {
  extra->SetKernelData(new Scale(extra->Attr<float>("factor")));
  extra->SetWorkSpace({shapes[0][0] * shapes[0][1] * sizeof(float), shapes[0][0] * sizeof(float)});
  return extra->Attr<float>("factor") == 0 ? 3 : 0;
}
extern "C" Shape RowSumInferShape(int *ndims, int64_t **shapes, AotExtra *) { return {shapes[0][0] == -2 ? -2 : shapes[0][0]}; }
extern "C" TypeId RowSumInferType(vector<TypeId>, AotExtra *) { return kFloat64; }
KERNEL(RowSum) {
  if (count != 4) return 1;
  auto *x = static_cast<float *>(params[0]), *scaled = static_cast<float *>(params[2]), *sums = static_cast<float *>(params[3]);
  float factor = static_cast<Scale *>(static_cast<AotExtra *>(extra)->KernelData())->factor;
  int64_t rows = shapes[0][0], width = shapes[0][1];
  for (int64_t i = 0; i < rows * width; ++i) scaled[i] = x[i] * factor;
  for (int64_t row = 0; row < rows; ++row) {
    sums[row] = 0;
    for (int64_t i = 0; i < width; ++i) sums[row] += scaled[row * width + i];
    static_cast<double *>(params[1])[row] = sums[row];
  }
  return 0;
}

KERNEL(Alive) {
  *static_cast<int64_t *>(params[0]) = alive;
  return 0;
}

// Two outputs: the input twice over, and its length.
extern "C" vector<Shape> RepeatInferShape(int *, int64_t **shapes, AotExtra *) { return {{2, shapes[0][0]}, {1}}; }
extern "C" vector<TypeId> RepeatInferType(vector<TypeId> inputs, AotExtra *) { return {inputs[0], kInt64}; }
KERNEL(Repeat) {
  for (int64_t i = 0; i < 2 * shapes[0][0]; ++i)
    static_cast<float *>(params[1])[i] = static_cast<float *>(params[0])[i % shapes[0][0]];
  *static_cast<int64_t *>(params[2]) = shapes[0][0];
  return 0;
}

INIT(Greedy) {
  extra->SetWorkSpace({size_t(-1)});
  return 0;
}
KERNEL(Greedy) { return 0; }
