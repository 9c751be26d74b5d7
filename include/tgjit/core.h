/* What every part of tgjit shares: errors, element types, arrays and contexts.
 *
 * In all headers, unless a function says otherwise:
 * - It reads its arguments only until it returns. Text is UTF-8, and a list is a pointer and a count.
 * - One that takes a context, or anything that a context owns, is for the thread that may use that context.
 *   What it returns belongs to the innermost scope (lazy.h). Any thread may call the others.
 * - Enums keep their numbers and may gain more, so give a switch a default. */
#ifndef TGJIT_CORE_H
#define TGJIT_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TG_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* The version of these headers, and that of the library as "major.minor.patch". */
#define TG_VERSION_MAJOR 0
#define TG_VERSION_MINOR 1
#define TG_VERSION_PATCH 0
TG_API const char *tg_version(void);

/* ---- Errors ---- */

/* Functions that return a status return TG_OK, which is 0, on success. */
typedef enum tg_status {
  TG_OK = 0,
  TG_ERROR_ARGUMENT = 1,    /* a null pointer, an unknown name, a bad option, a missing input */
  TG_ERROR_SHAPE = 2,       /* ranks or sizes that do not agree */
  TG_ERROR_DTYPE = 3,       /* an element type that the operation does not take */
  TG_ERROR_GUARD = 4,       /* the sizes of this call break a condition of the graph */
  TG_ERROR_INDEX = 5,       /* an index that came from data is out of range */
  TG_ERROR_UNSUPPORTED = 6, /* valid, but beyond what tgjit implements */
  TG_ERROR_FORMAT = 7,      /* damaged or malformed file or text */
  TG_ERROR_IO = 8,          /* the operating system refused a file operation */
  TG_ERROR_MEMORY = 9,      /* out of memory */
  TG_ERROR_LIMIT = 10,      /* a rank, depth or size past a stated limit */
  TG_ERROR_CANCELLED = 11,  /* tg_call_cancel stopped the run */
  TG_ERROR_VARIANT = 12,    /* the call needs a compilation, which the program's options forbid */
  TG_ERROR_INTERNAL = 13,   /* a fault in tgjit or LLVM */
  TG_ERROR_MISMATCH = 14,   /* values that were compared differ */
  TG_ERROR_RANK = 15        /* a collective call failed on some rank, and all have this error */
} tg_status;

/* Filled in on failure only. Every `tg_error *` parameter may be NULL. The message is for people, and its
 * wording may change. */
typedef struct tg_error {
  tg_status code;
  char message[1020];
} tg_error;

/* ---- Element types ---- */

typedef enum tg_dtype {
  TG_BOOL = 0, /* one byte; any value but 0 is true */
  TG_I8 = 1,
  TG_I16 = 2,
  TG_I32 = 3,
  TG_I64 = 4,
  TG_U8 = 5,
  TG_U16 = 6,
  TG_U32 = 7,
  TG_U64 = 8,
  TG_F16 = 9,
  TG_BF16 = 10,
  TG_F32 = 11,
  TG_F64 = 12
} tg_dtype;

/* "f32" and the like; NULL for a number that is no dtype. */
TG_API const char *tg_dtype_name(tg_dtype dtype);
/* Bytes per element; 0 for a number that is no dtype. */
TG_API size_t tg_dtype_size(tg_dtype dtype);

/* ---- Arrays ---- */

#define TG_MAX_RANK 12

/* Elements in the process's memory. Copying the struct copies no element. The functions here and in io.h
 * take one by pointer, and all others by value, so that tg_array_wrap can stand in a call. */
typedef struct tg_array {
  void *data; /* the element whose indices are all 0 */
  tg_dtype dtype;
  int rank;
  int64_t sizes[TG_MAX_RANK];
  int64_t strides[TG_MAX_RANK]; /* in elements; may be zero or negative */
  void (*release)(void *owner); /* NULL when the memory is borrowed */
  void *owner;
} tg_array;

/* Describes the caller's row-major memory, which stays the caller's. A rank above TG_MAX_RANK is
 * reported by the function that receives the array. */
TG_API tg_array tg_array_wrap(const void *data, tg_dtype dtype, const int64_t *sizes, int rank);
/* Allocates a row-major array of zeros; free it with tg_array_release. */
TG_API tg_status tg_array_new(tg_array *array, tg_dtype dtype, const int64_t *sizes, int rank,
                              tg_error *error);
/* Frees the memory if the array owns it, and empties the struct. */
TG_API void tg_array_release(tg_array *array);
/* The number of elements. */
TG_API int64_t tg_array_count(const tg_array *array);
/* One element, by its position in row-major order, converted as tg_cast would. Outside the array they read 0,
 * and write nothing. */
TG_API double tg_array_number(const tg_array *array, int64_t position);
TG_API int64_t tg_array_integer(const tg_array *array, int64_t position);
TG_API void tg_array_set_number(const tg_array *array, int64_t position, double value);
TG_API void tg_array_set_integer(const tg_array *array, int64_t position, int64_t value);
/* The elements as NumPy's print writes them, large arrays abridged. NULL on failure; see tg_text_free. */
TG_API char *tg_array_text(const tg_array *array, tg_error *error);
/* TG_OK when the shapes are equal and |actual - expected| <= absolute + relative * |expected| throughout, NaN
 * matching NaN; the dtypes may differ. Else TG_ERROR_SHAPE names the shapes, or TG_ERROR_MISMATCH the worst
 * element. */
TG_API tg_status tg_array_compare(const tg_array *actual, const tg_array *expected, double relative,
                                  double absolute, tg_error *error);

/* Frees text that a function returned as `char *`. NULL is allowed. */
TG_API void tg_text_free(char *text);

/* ---- Contexts ---- */

/* The value of a symbol. */
typedef struct tg_binding {
  const char *name;
  int64_t value;
} tg_binding;

/* Owns expressions, views and tensors, which live until it is freed or their scope ends (tgjit/lazy.h). One
 * thread at a time may use a context and what it owns. */
typedef struct tg_context tg_context;
typedef struct tg_tensor tg_tensor;

typedef enum tg_device { TG_DEVICE_CPU = 0, TG_DEVICE_OPENCL = 1 } tg_device;

/* Options structs begin with their own size, so that fields can be added; zero means the default
 * in every other field, and a NULL pointer means all defaults. */
typedef struct tg_context_options {
  size_t size;
  /* The kind of device that its realizations and programs run on. $TGJIT_DEVICE replaces the default. */
  tg_device device;
  /* The most bytes that its graph, constants, variables and realizations may take. Default: no limit. */
  size_t memory_limit;
  /* The most threads that work on a realization. Default: as for a program. */
  int threads;
  /* One device in place of that, such as "opencl:1" or "cpu" (tgjit/device.h). If it is missing, the first
   * compilation says so. */
  const char *device_name;
  /* Once realizations repeat each other's work, they also store the values of the tensors that tg_keep holds,
   * and later ones start from those. A memory limit turns it off. */
  bool remember;
} tg_context_options;

/* NULL when memory runs out or the options are not valid. */
TG_API tg_context *tg_context_new(const tg_context_options *options);
/* Programs compiled from the context stay usable. NULL is allowed. */
TG_API void tg_context_free(tg_context *context);

#ifdef __cplusplus
}
#endif

/* ---- Lists ----
 * Each expands to two arguments, a pointer and a count; the list lives until the end of the statement.
 * TG_SIZES(rows, 784) lists integers, and TG_LIST(x, y) tensors. */
#ifdef __cplusplus
extern "C++" {
#include <array>
/* Only for TG_ITEMS. */
template <typename T, typename... Items>
std::array<T, sizeof...(Items)> tg_items_of(Items... items) {
  return {{static_cast<T>(items)...}};
}
}
#define TG_ITEMS(type, ...) \
  tg_items_of<type>(__VA_ARGS__).data(), (int)std::tuple_size<decltype(tg_items_of<type>(__VA_ARGS__))>::value
#else
#define TG_ITEMS(type, ...) (type[]){__VA_ARGS__}, (int)(sizeof((type[]){__VA_ARGS__}) / sizeof(type))
#endif
#define TG_SIZES(...) TG_ITEMS(int64_t, __VA_ARGS__)
#define TG_LIST(...) TG_ITEMS(tg_tensor *, __VA_ARGS__)

#endif
