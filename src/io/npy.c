// Loads and saves NumPy's .npy files: the magic, a version, a length, the header, then the elements.
#include <string.h>

#include "base/array.h"
#include "base/dtype.h"
#include "base/error.h"
#include "io/file.h"
#include "io/npy_header.h"
#include "tgjit/io.h"

// NumPy refuses longer headers too; only records need them.
enum { HEADER_LIMIT = 10000 };

static tg_status read_magic(FILE *file, tg_error *error) {
  char magic[NPY_MAGIC_BYTES] = {0};
  size_t got = fread(magic, 1, sizeof magic, file);
  if (ferror(file)) return file_error(error, "read");
  if (memcmp(magic, NPY_MAGIC, sizeof magic) == 0) return TG_OK;
  if (got == 0) return set_error(error, TG_ERROR_FORMAT, "the file is empty");
  if (memcmp(magic, "PK\3\4", 4) == 0)
    return set_error(error, TG_ERROR_FORMAT, "this is a zip archive, such as an .npz, not an .npy file");
  return set_error(error, TG_ERROR_FORMAT, "this is not an .npy file");
}

static tg_status read_header_length(FILE *file, size_t *length, tg_error *error) {
  unsigned char version[2], bytes[4] = {0};
  if (file_read(file, version, sizeof version, "its version", error)) return error->code;
  if (version[0] < 1 || version[0] > 3 || version[1] != 0)
    return set_error(error, TG_ERROR_UNSUPPORTED, ".npy version %d.%d is not supported: 1.0 to 3.0 are",
                     version[0], version[1]);
  if (file_read(file, bytes, version[0] == 1 ? 2 : 4, "its header's length", error)) return error->code;
  *length = bytes[0] | (size_t)bytes[1] << 8 | (size_t)bytes[2] << 16 | (size_t)bytes[3] << 24;
  if (*length > HEADER_LIMIT)
    return set_error(error, TG_ERROR_LIMIT, "the header takes %zu bytes, and the limit is %d", *length,
                     HEADER_LIMIT);
  return TG_OK;
}

static tg_status read_header(FILE *file, NpyHeader *header, tg_error *error) {
  char text[HEADER_LIMIT + 1];
  size_t length = 0;
  if (read_magic(file, error) || read_header_length(file, &length, error) ||
      file_read(file, text, length, "its header", error))
    return error->code;
  text[length] = '\0';
  return npy_header_parse(text, header, error);
}

static void swap_bytes(const tg_array *array) {
  int width = dtype_bytes(array->dtype);
  char *end = (char *)array->data + array_bytes(array);
  for (char *element = array->data; element < end; element += width) {
    for (char *low = element, *high = element + width - 1; low < high; low++, high--) {
      char byte = *low;
      *low = *high;
      *high = byte;
    }
  }
}

static void set_column_major_strides(tg_array *array) {
  int64_t stride = 1;
  for (int axis = 0; axis < array->rank; axis++) {
    array->strides[axis] = stride;
    stride *= array->sizes[axis];
  }
}

// Replaces `array` with a row-major copy, unless it is row-major already.
static tg_status make_row_major(tg_array *array, tg_error *error) {
  if (array_is_row_major(array)) return TG_OK;
  tg_array copy;
  if (tg_array_new(&copy, array->dtype, array->sizes, array->rank, error)) return error->code;
  array_copy_row_major(copy.data, array);
  tg_array_release(array);
  *array = copy;
  return TG_OK;
}

static tg_status read_array(FILE *file, tg_array *array, tg_error *error) {
  NpyHeader header = {0};
  if (read_header(file, &header, error)) return error->code;
  tg_array claimed = tg_array_wrap(NULL, header.dtype, header.sizes, header.rank);
  if (array_validate_shape(&claimed, error) ||
      file_expect(file, array_bytes(&claimed), "its elements", error) ||
      tg_array_new(array, header.dtype, header.sizes, header.rank, error) ||
      file_read(file, array->data, array_bytes(array), "its elements", error))
    return error->code;
  if (header.swapped) swap_bytes(array);
  if (header.fortran_order) set_column_major_strides(array);
  return make_row_major(array, error);
}

static tg_status load(const char *path, tg_array *array, tg_error *error) {
  FILE *file = fopen(path, "rbe");
  if (!file) return file_error(error, "open");
  tg_status status = read_array(file, array, error);
  fclose(file);
  return status;
}

static tg_status save(const char *path, const tg_array *array, tg_error *error) {
  tg_array rows = *array;
  rows.release = NULL;
  if (array_validate(&rows, error) || make_row_major(&rows, error)) return error->code;
  char preamble[NPY_PREAMBLE_CAPACITY];
  FilePart parts[] = {{preamble, npy_preamble(&rows, preamble)}, {rows.data, array_bytes(&rows)}};
  tg_status status = file_replace(path, parts, 2, error);
  tg_array_release(&rows);
  return status;
}

static tg_status fail(const char *path, tg_error *cause, tg_error *error) {
  prefix_error(cause, "%s", path);
  return copy_error(error, cause);
}

tg_status tg_npy_load(const char *path, tg_array *array, tg_error *error) {
  if (array) *array = (tg_array){0};
  if (!path || !array) return set_error(error, TG_ERROR_ARGUMENT, "tg_npy_load needs a path and an array");
  tg_error cause;
  if (!load(path, array, &cause)) return TG_OK;
  tg_array_release(array);
  return fail(path, &cause, error);
}

tg_status tg_npy_save(const char *path, const tg_array *array, tg_error *error) {
  if (!path || !array) return set_error(error, TG_ERROR_ARGUMENT, "tg_npy_save needs a path and an array");
  tg_error cause;
  return save(path, array, &cause) ? fail(path, &cause, error) : TG_OK;
}
