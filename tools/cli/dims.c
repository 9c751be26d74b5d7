// Parses --dim, and lists its combinations.
#include "dims.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "terminal.h"

enum { CASE_LIMIT = 100000 };

static char *trimmed(char *text) {
  while (isspace((unsigned char)*text)) text++;
  for (char *end = strchr(text, '\0'); end > text && isspace((unsigned char)end[-1]); end--) end[-1] = '\0';
  return text;
}

static Dim *add_dim(Dims *dims, const char *name, size_t most_sizes) {
  if (dims_find(dims, name)) fail_usage("--dim gives '%s' twice; list its sizes as %s=1,8", name, name);
  Dim *items = allocate((size_t)dims->count + 1, sizeof *items);
  for (int i = 0; i < dims->count; i++) items[i] = dims->items[i];
  free(dims->items);
  dims->items = items;
  items[dims->count] = (Dim){.name = text_new("%s", name), .sizes = allocate(most_sizes, sizeof(int64_t))};
  return &items[dims->count++];
}

static int64_t parse_size(const char *text, const char *name) {
  char *end;
  errno = 0;
  int64_t size = strtoll(text, &end, 10);
  if (!isdigit((unsigned char)*text) || *end || errno)
    fail_usage("--dim %s: expected a size, 0 or more, and got '%s'", name, text);
  return size;
}

// dims = name "=" size ("," (name "=")? size)*
void dims_add(Dims *dims, const char *text) {
  char *copy = text_new("%s", text), *rest = copy;
  Dim *dim = NULL;
  for (char *item; (item = strsep(&rest, ","));) {
    char *equals = strrchr(item, '=');
    if (equals) {
      *equals = '\0';
      dim = add_dim(dims, trimmed(item), strlen(text));
      item = equals + 1;
    }
    if (!dim || !*dim->name) fail_usage("--dim takes NAME=SIZE, and got '%s'", text);
    dim->sizes[dim->count++] = parse_size(trimmed(item), dim->name);
    if (dims_case_count(dims) > CASE_LIMIT) fail_usage("--dim makes over %d combinations", CASE_LIMIT);
  }
  free(copy);
}

void dims_free(Dims *dims) {
  for (int i = 0; i < dims->count; i++) {
    free(dims->items[i].name);
    free(dims->items[i].sizes);
  }
  free(dims->items);
}

const Dim *dims_find(const Dims *dims, const char *name) {
  for (int i = 0; i < dims->count; i++)
    if (strcmp(dims->items[i].name, name) == 0) return &dims->items[i];
  return NULL;
}

int dims_case_count(const Dims *dims) {
  int count = 1;
  for (int i = 0; i < dims->count; i++) count *= dims->items[i].count;
  return count;
}

int64_t dims_size(const Dims *dims, int case_index, int dim_index) {
  for (int i = dims->count - 1; i > dim_index; i--) case_index /= dims->items[i].count;
  return dims->items[dim_index].sizes[case_index % dims->items[dim_index].count];
}

char *dims_label(const Dims *dims, int case_index) {
  char *label = NULL;
  for (int i = 0; i < dims->count; i++) {
    char *item = text_new("%s=%" PRId64, dims->items[i].name, dims_size(dims, case_index, i));
    text_append(&label, " ", item);
    free(item);
  }
  return label ? label : text_new("as given");
}

json_t *dims_json(const Dims *dims, int case_index) {
  json_t *object = json_object();
  for (int i = 0; i < dims->count; i++) {
    json_t *key = json_name(dims->items[i].name);
    json_object_set_new(object, json_string_value(key), json_integer(dims_size(dims, case_index, i)));
    json_decref(key);
  }
  return object;
}
