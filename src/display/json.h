// The values in a graph's JSON file, written and read side by side. docs/displays.md specifies the format.
// Every json_t here is freed with the arena. Everything raises; reading, TG_ERROR_FORMAT.
#pragma once

#include <jansson.h>

#include "ops/layer.h"

enum { GRAPH_JSON_VERSION = 1 };

void json_put(json_t *object, const char *key, json_t *value);
void json_push(json_t *list, json_t *value);
// `value`, or an error that says what `what` must be.
json_t *json_expect(json_t *value, json_type type, const char *what);
json_t *json_field(const json_t *object, const char *key, json_type type);
// NULL when it is absent or null.
json_t *json_optional(const json_t *object, const char *key, json_type type);

// A string, or {"hex": ...} for bytes that are not UTF-8. NULL is null.
json_t *text_to_json(Arena *arena, const char *text);
const char *text_from_json(Arena *arena, json_t *value);

json_t *attribute_to_json(Arena *arena, const Attribute *option);
Attribute attribute_from_json(Arena *arena, ExprPool *pool, const char *name, json_t *value);

// The dtype and the shape of a row-major array, and then its elements.
json_t *array_type_to_json(Arena *arena, const tg_array *array);
void put_elements(Arena *arena, json_t *object, const tg_array *array);
// It has no data.
tg_array array_type_from_json(const json_t *object);
Blob *elements_from_json(Arena *arena, const json_t *object, const tg_array *type);
