// Cuts a script into tokens and parses it. Nothing is evaluated, so no script can touch a file.
#include <locale.h>
#include <string.h>

#include "repl/syntax.h"
#include "target.h"

static void check_place(Place place) { REQUIRE(place.offset >= 0 && place.offset <= place.source->length); }

static void check_tree(const Node *node) {
  if (!node) return;
  check_place(node->place);
  for (int i = 0; i < node->count; i++) check_tree(node->children[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
  if (MB_CUR_MAX == 1) REQUIRE(setlocale(LC_CTYPE, "C.UTF-8"));
  Source *source = source_new("script", 1, (const char *)bytes, count);
  Fault fault = {0};
  const Node *tree = parse(source, &fault);
  check_tree(tree);
  if (!tree) {
    REQUIRE(*fault.message);
    check_place(fault.place);
  }
  fault_clear(&fault);
  source_release(source);
  return 0;
}
