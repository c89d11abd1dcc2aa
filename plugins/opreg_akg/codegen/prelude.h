// What every generated kernel starts with. It includes next to nothing, which keeps a compile short.
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline, unused))

typedef union { int64_t i; double f; } Slot;  // a size, stride or constant, given at run time
typedef int Stage(void **buffers, const Slot *slots, int64_t first, int64_t last);

// Before a loop over a reduction's accumulators. Left alone, clang unrolls it first and then fails to vectorise it.
#ifdef __clang__
#define ALL_LANES _Pragma("clang loop vectorize(assume_safety) vectorize_width(32) unroll(disable)")
#else
#define ALL_LANES _Pragma("omp simd")
#endif

// ---- Threads and memory

int opreg_threads;  // 0 leaves their number to OpenMP

#ifdef _OPENMP
int omp_get_max_threads(void), omp_get_num_threads(void), omp_get_thread_num(void);
int read_clock(int, long *) __asm__("clock_gettime");

static int64_t nanoseconds(void) {
  long now[2];
  read_clock(1 /* CLOCK_MONOTONIC */, now);
  return now[0] * 1000000000 + now[1];
}

// On a busy machine, a thread that has no core keeps the others waiting for milliseconds. After that, go alone for a while.
static _Atomic int64_t alone_until;
#endif

// `useful` is how many threads the stage has work for.
static __attribute__((noinline, unused)) int share(Stage *stage, void **buffers, const Slot *slots, int64_t tasks, int64_t useful) {
#ifdef _OPENMP
  int threads = useful < 2 ? 1 : opreg_threads ? opreg_threads : omp_get_max_threads();
  int64_t start = threads > 1 ? nanoseconds() : 0, alone = 0;
  if (threads > 1 && start >= alone_until) {
    int status = 0;
#pragma omp parallel num_threads(threads) reduction(max : status)
    {
      int64_t team = omp_get_num_threads(), me = omp_get_thread_num(), begun = me ? 0 : nanoseconds();
      if (team > useful) team = useful;
      if (me < team) status = stage(buffers, slots, tasks * me / team, tasks * (me + 1) / team);
      if (!me) alone = (nanoseconds() - begun) * team;
    }
    int64_t end = nanoseconds(), lost = end - start - alone;
    if (lost > 1000000) alone_until = end + 8 * lost;
    return status;
  }
#endif
  return stage(buffers, slots, 0, tasks);
}

int madvise(void *, __SIZE_TYPE__, int);

// As NumPy does, ask for huge pages: faulting in small ones would take longer than the kernel.
INLINE char *allocate(int64_t bytes) {
  char *memory = __builtin_malloc(bytes + 64);
  if (memory && bytes >= 1 << 22) madvise((void *)((uintptr_t)memory & -4096), bytes, 14 /* MADV_HUGEPAGE */);
  return memory;
}

INLINE char *aligned(char *memory) { return (char *)(((uintptr_t)memory + 63) & -64); }
INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// ---- float16 and bfloat16. No function here branches, so that loops over them vectorise.

INLINE uint32_t bits_of(float x) { union { float f; uint32_t u; } v = {x}; return v.u; }
INLINE float float_of(uint32_t x) { union { uint32_t u; float f; } v = {x}; return v.f; }

// gcc does not vectorise a plain conversion of a truth to a float.
INLINE float one_if_float(int32_t truth) { return float_of(-truth & 0x3f800000); }
INLINE double one_if_double(int64_t truth) { union { int64_t i; double f; } v = {-truth & 0x3ff0000000000000}; return v.f; }

// A choice between two values that are both computed.
INLINE float blend_float(int32_t truth, float a, float b) { return float_of((bits_of(a) & -truth) | (bits_of(b) & (truth - 1))); }
INLINE double blend_double(int64_t truth, double a, double b) {
  union { double f; int64_t i; } x = {a}, y = {b};
  x.i = (x.i & -truth) | (y.i & (truth - 1));
  return x.f;
}

// Limits go by the bits, where each is one instruction; compilers make several of a choice between floats.
INLINE float at_most(float x, float positive) {
  int32_t bits = bits_of(x), limit = bits_of(positive);
  return float_of(bits < limit ? bits : limit);
}
INLINE float at_least(float x, float negative) {
  uint32_t bits = bits_of(x), limit = bits_of(negative);
  return float_of(bits < limit ? bits : limit);
}
INLINE float or_nan(float result, float x) { return float_of(bits_of(result) | -(uint32_t)(x != x)); }

INLINE float from_bfloat16(uint16_t h) { return float_of((uint32_t)h << 16); }

INLINE uint16_t to_bfloat16(float x) {
  uint32_t u = bits_of(x);
  return (x != x ? u | 0x400000 : u + 0x7fff + (u >> 16 & 1)) >> 16;
}

INLINE float from_float16(uint16_t h) {
  int32_t wide = (int16_t)h, rest = (wide & 0x7fff) << 13;
  float normal = float_of(rest + (rest >= 0x7c00 << 13 ? 224 << 23 : 112 << 23));
  float tiny = float_of(rest + (113 << 23)) - 0x1p-14f;
  return float_of(bits_of(rest < 0x400 << 13 ? tiny : normal) | (wide & 0x80000000));
}

// Adding a power of two that is 2^13 times as large makes the hardware round to 10 bits.
INLINE uint32_t float16_shifter(float size) {
  int32_t exponent = bits_of(size) & 0x7f800000;
  return (exponent > 113 << 23 ? exponent : 113 << 23) + (13 << 23);
}

INLINE uint16_t to_float16(float x) {
  float size = at_most(__builtin_fabsf(x), 65536.0f);
  uint32_t shifter = float16_shifter(size);
  uint32_t h = bits_of(size + float_of(shifter)) - shifter + ((shifter >> 13) - (126 << 10));
  return h | (-(uint32_t)(x != x) & 0x200) | (bits_of(x) >> 16 & 0x8000);
}

INLINE float round_float16(float x) {
  float size = at_most(__builtin_fabsf(x), 65536.0f), shifter = float_of(float16_shifter(size));
  float rounded = (size + shifter - shifter) * 0x1p112f * 0x1p-112f;  // 65536 overflows on the way
  return or_nan(__builtin_copysignf(rounded, x), x);
}

// Runs of elements. The instructions are spelt out, since their header takes longer to compile than a kernel does.
#ifdef __F16C__
typedef float __attribute__((vector_size(32), aligned(1), may_alias)) EightFloats;
typedef uint16_t __attribute__((vector_size(16), aligned(1), may_alias)) EightHalves;
#define BY_EIGHTS(instruction, To, From)                                         \
  for (To eight; length >= 8; length -= 8, to += 8, from += 8) {                 \
    __asm__(instruction " %1, %0" : "=x"(eight) : "x"(*(const From *)from));     \
    *(To *)to = eight;                                                           \
  }                                                                              \
  length = length > 0 ? length & 7 : 0  // which tells the compiler that the rest is not worth vectorising
#else
#define BY_EIGHTS(...)
#endif

INLINE void all_to_float32(float *to, const uint16_t *from, int64_t length) {
  BY_EIGHTS("vcvtph2ps", EightFloats, EightHalves);
  for (int64_t i = 0; i < length; ++i) to[i] = from_float16(from[i]);
}

INLINE void all_to_float16(uint16_t *to, const float *from, int64_t length) {
  BY_EIGHTS("vcvtps2ph $0,", EightHalves, EightFloats);
  for (int64_t i = 0; i < length; ++i) to[i] = to_float16(from[i]);
}

// Towards zero, with the last bit set if anything was lost. A later rounding then goes as it would from x itself.
INLINE float round_to_odd(double x) {
  float nearest = x;
  return float_of((bits_of(nearest) - (__builtin_fabs(nearest) > __builtin_fabs(x))) | (nearest != x));
}

// ---- Extremes as NumPy has them: a NaN wins. Written so that the choice by size is one instruction.

INLINE double or_nan_double(double result, double x) { return x != x ? x : result; }

#define EXTREMES(T, OR_NAN)                                                                   \
  INLINE T maximum_##T(T a, T b) { T larger = a > b ? a : b; return OR_NAN(larger, a); }      \
  INLINE T minimum_##T(T a, T b) { T smaller = a < b ? a : b; return OR_NAN(smaller, a); }
EXTREMES(float, or_nan)
EXTREMES(double, or_nan_double)

// ---- Division as NumPy has it: towards minus infinity, and with no trap.

INLINE int64_t floor_divide_int(int64_t a, int64_t b) {
  return b == 0 ? 0 : b == -1 ? -a : a / b - (a % b != 0 && (a < 0) != (b < 0));
}
INLINE int64_t fmod_int(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }
INLINE int64_t remainder_int(int64_t a, int64_t b) {
  int64_t rest = fmod_int(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
INLINE uint64_t power_int(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent; exponent >>= 1, base *= base) result *= exponent & 1 ? base : 1;
  return result;
}

// libm's takes a turn per bit of the quotient. For one of up to 24 bits, each step here is exact in double.
INLINE float fmod_float(float a, float b) {
  double quotient = (double)a / b;
  if (!(__builtin_fabs(quotient) < 0x1p24 && __builtin_fabsf(b) < __builtin_inff())) return __builtin_fmodf(a, b);
  return __builtin_copysignf(a - (int32_t)quotient * (double)b, a);
}
INLINE double fmod_double(double a, double b) { return __builtin_fmod(a, b); }

#define FLOAT_DIVISION(T, f)                                                                 \
  INLINE T remainder_##T(T a, T b) {                                                         \
    T rest = fmod_##T(a, b);                                                                 \
    T moved = blend_##T((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest);              \
    return __builtin_copysign##f(moved, b);                                                  \
  }                                                                                          \
  INLINE T floor_divide_##T(T a, T b) {                                                      \
    T rest = fmod_##T(a, b);                                                                 \
    T exact = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));                         \
    T whole = __builtin_floor##f(exact);                                                     \
    return b == 0 ? a / b : exact == 0 ? __builtin_copysign##f(0, a / b) : whole + (exact - whole > (T)0.5); \
  }
FLOAT_DIVISION(float, f)
FLOAT_DIVISION(double, )

// ---- float32 maths, within 4 ulp. The polynomials are minimax fits over each reduced range.
// Long ones go in pairs of terms, since waiting on one chain of products takes longer than doing a few more.

#if defined __FMA__ || defined __FP_FAST_FMAF || defined __aarch64__
#define MAD __builtin_fmaf
#else
#define MAD(a, b, c) ((a) * (b) + (c))
#endif
#define ROUNDER 0x1.8p23f  // adding it leaves the nearest whole number in the low bits

INLINE float exp_float(float x) {
  float limited = at_least(at_most(x, 89.0f), -150.0f);
  float shifted = MAD(limited, 1.44269504f, ROUNDER + 254), n = shifted - (ROUNDER + 254);
  float r = MAD(n, 2.12194440e-4f, MAD(n, -0.693359375f, limited));
  float q = MAD(MAD(MAD(MAD(0.001381988f, r, 0.008368689f), r, 0.041668277f), r, 0.16666521f), r, 0.49999994f);
  // 2^n in two factors, so that results overflow and turn subnormal where they should.
  uint32_t half = bits_of(shifted) << 22 & 0x7f800000, rest = (bits_of(shifted) << 23) - half;
  return MAD(MAD(q, r, 1.0f), r * float_of(half), float_of(half)) * or_nan(float_of(rest), x);
}

// 2^y - 1, for y from -126 to 127.
INLINE float exp2_minus_one(float y) {
  float shifted = y + (ROUNDER + 127), r = y - (shifted - (ROUNDER + 127));
  float square = r * r, scale = float_of(bits_of(shifted) << 23);
  float high = MAD(MAD(0.00015382934f, r, 0.0013387384f), square, MAD(0.009618309f, r, 0.055503674f));
  return MAD(MAD(high, square, MAD(0.24022649f, r, 0.6931472f)), r * scale, scale - 1.0f);
}

INLINE float tanh_float(float x) {
  float grown = exp2_minus_one(at_most(__builtin_fabsf(x), 10.0f) * 2.88539008f);
  return or_nan(__builtin_copysignf(grown / (grown + 2.0f), x), x);
}

// erfc(a) is 2^(a * q(a)).
INLINE float erf_float(float x) {
  float a = at_most(__builtin_fabsf(x), 4.0f);
  float square = a * a;
  float high = MAD(MAD(-5.9746493e-05f, a, 0.000557304f), square, MAD(-0.0018280413f, a, -0.00026525822f));
  float q = MAD(MAD(high, square, MAD(0.027852288f, a, -0.14832158f)), square, MAD(-0.9184447f, a, -1.627907f));
  return or_nan(__builtin_copysignf(exp2_minus_one(a * q), x), x);
}

INLINE float log_float(float x) {
  int tiny = x < 0x1p-126f;
  int32_t from_root = bits_of(x * (tiny ? 0x1p24f : 1.0f)) - 0x3f3504f3;  // the bits of sqrt(1/2)
  float n = (float)(from_root >> 23) - (tiny ? 24.0f : 0.0f);
  float f = float_of((from_root & 0x7fffff) + 0x3f3504f3) - 1.0f;
  float q = MAD(MAD(MAD(0.08740575f, f, -0.14309925f), f, 0.14916778f), f, -0.16570026f);
  q = MAD(MAD(MAD(MAD(q, f, 0.19962156f), f, -0.25001785f), f, 0.33333948f), f, -0.4999999f);
  float result = MAD(n, 0.693147181f, MAD(q * f, f, f));
  result = x < __builtin_inff() ? result : x;
  result = x == 0 ? -__builtin_inff() : result;
  return x < 0 ? __builtin_nanf("") : result;
}

INLINE float log1p_float(float x) {
  float sum = 1.0f + x, lost = (x - (sum - 1.0f)) / sum;
  float result = log_float(sum) + (lost == lost ? lost : 0.0f);
  return x == 0 ? x : result;
}

// ---- The rest comes from libm. gcc calls glibc's vector forms where they exist, given VECTOR_MATHS.

#if defined VECTOR_MATHS && defined __x86_64__ && !defined __clang__ && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 35)
#define FROM_LIBM __attribute__((simd("notinbranch"), const))
#else
#define FROM_LIBM __attribute__((const))
#endif

// ---- tile[row * TILE + column] = source[row + column * stride], by way of 8 x 8 blocks in registers

#if defined __clang__ || __GNUC__ >= 12
#define PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define PICK(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif
#define MIX(to, from, a, b, first, second) \
  to[a] = PICK(from[a], from[b], first), to[b] = PICK(from[a], from[b], second)
#define PAIRS_LOW 0, 8, 1, 9, 4, 12, 5, 13
#define PAIRS_HIGH 2, 10, 3, 11, 6, 14, 7, 15
#define QUADS_LOW 0, 1, 8, 9, 4, 5, 12, 13
#define QUADS_HIGH 2, 3, 10, 11, 6, 7, 14, 15
#define HALVES_LOW 0, 1, 2, 3, 8, 9, 10, 11
#define HALVES_HIGH 4, 5, 6, 7, 12, 13, 14, 15

#define TRANSPOSE(bits)                                                                                          \
  static __attribute__((noinline)) void transpose##bits(void *to, const void *from, int64_t stride, int64_t rows, \
                                                        int64_t columns) {                                       \
    typedef uint##bits##_t __attribute__((may_alias)) T;                                                         \
    typedef uint##bits##_t __attribute__((vector_size(bits), aligned(1), may_alias)) Eight;                      \
    T *tile = to;                                                                                                \
    const T *source = from;                                                                                      \
    for (int64_t column = 0; column < (columns & -8); column += 8)                                               \
      for (int64_t row = 0; row < (rows & -8); row += 8) {                                                       \
        Eight a[8], b[8];                                                                                        \
        for (int i = 0; i < 8; ++i) a[i] = *(const Eight *)(source + row + (column + i) * stride);               \
        for (int i = 0; i < 8; i += 2) MIX(b, a, i, i + 1, PAIRS_LOW, PAIRS_HIGH);                               \
        for (int i = 0; i < 4; ++i) MIX(a, b, i + (i & 2), i + (i & 2) + 2, QUADS_LOW, QUADS_HIGH);              \
        for (int i = 0; i < 4; ++i) MIX(b, a, i, i + 4, HALVES_LOW, HALVES_HIGH);                                \
        for (int i = 0; i < 8; ++i) *(Eight *)(tile + (row + i) * TILE + column) = b[(i & 4) | (i & 1) << 1 | (i & 2) >> 1]; \
      }                                                                                                          \
    for (int64_t column = 0; column < columns; ++column)                                                         \
      for (int64_t row = column < (columns & -8) ? rows & -8 : 0; row < rows; ++row)                             \
        tile[row * TILE + column] = source[row + column * stride];                                               \
  }
