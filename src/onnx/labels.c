#include "onnx/labels.h"

#include <string.h>

#include "base/error.h"

static tg_labels find_labels(Arena *arena, OnnxNode *node) {
  tg_labels labels = {.are_keys = strcmp(node->op, "ZipMap") == 0};
  FOR_EACH (attribute, &node->attributes) {
    if (strncmp(attribute->name, "classlabels_", strlen("classlabels_")) != 0) continue;
    if (labels.count && (attribute->integers.count || attribute->strings.count))
      raise_error(TG_ERROR_FORMAT, "%s '%s' has two lists of class labels", node->op, onnx_node_name(node));
    if (attribute->integers.count) {
      labels.count = attribute->integers.count;
      labels.integers = attribute->integers.items;
    } else if (attribute->strings.count) {
      labels.count = attribute->strings.count;
      const char **texts = NEW_ARRAY(arena, const char *, labels.count);
      for (int i = 0; i < labels.count; i++) texts[i] = field_string(arena, &attribute->strings.items[i]);
      labels.texts = texts;
    }
  }
  return labels;
}

tg_labels onnx_class_labels(Arena *arena, OnnxNode *node) {
  tg_labels labels = find_labels(arena, node);
  if (!labels.count) raise_error(TG_ERROR_FORMAT, "it has no class labels");
  return labels;
}

// Those that its first output takes over, or NULL.
static const tg_labels *labels_read(Arena *arena, const NameMap *labelled, OnnxNode *node) {
  NameList reads = onnx_node_reads(arena, node);
  FOR_EACH (name, &reads) {
    const tg_labels *labels = name_map_get(labelled, *name);
    if (!labels) continue;
    if (strcmp(node->op, "Identity") == 0) return labels;
    raise_error(TG_ERROR_UNSUPPORTED, "%s are supported only as outputs, and %s '%s' reads '%s'",
                labels->are_keys ? "maps" : "strings", node->op, onnx_node_name(node), *name);
  }
  return NULL;
}

static const tg_labels *labels_made(Arena *arena, OnnxNode *node) {
  if (strcmp(node->domain, ML_DOMAIN) != 0) return NULL;
  tg_labels labels = find_labels(arena, node);
  return labels.are_keys || labels.texts ? COPY_ARRAY(arena, tg_labels, &labels, 1) : NULL;
}

NameMap onnx_labelled_values(Arena *arena, const OnnxNodeList *ordered) {
  NameMap labelled = {0};
  for (int i = 0; i < ordered->count; i++) {
    OnnxNode *node = ordered->items[i];
    const tg_labels *labels = labelled.table.count ? labels_read(arena, &labelled, node) : NULL;
    if (!labels) labels = labels_made(arena, node);
    if (labels && node->outputs.count && *node->outputs.items[0])
      name_map_put(arena, &labelled, node->outputs.items[0], labels);
  }
  return labelled;
}

tg_labels *labels_copy(Arena *arena, const tg_labels *labels) {
  tg_labels *copy = COPY_ARRAY(arena, tg_labels, labels, 1);
  if (labels->integers) copy->integers = COPY_ARRAY(arena, int64_t, labels->integers, labels->count);
  const char **texts = labels->texts ? NEW_ARRAY(arena, const char *, labels->count) : NULL;
  for (int i = 0; texts && i < labels->count; i++) texts[i] = arena_format(arena, "%s", labels->texts[i]);
  copy->texts = texts;
  return copy;
}
