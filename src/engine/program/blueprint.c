#include "engine/program/blueprint.h"

#include <inttypes.h>

static DeclaredPorts copy_ports(Arena *arena, const DeclaredPorts *ports) {
  DeclaredPorts copies = {COPY_ARRAY(arena, DeclaredPort, ports->items, ports->count), ports->count,
                          ports->count};
  FOR_EACH (copy, &copies) copy->name = arena_format(arena, "%s", copy->name);
  return copies;
}

Blueprint *blueprint_copy(Arena *arena, const Blueprint *blueprint) {
  Blueprint *copy = NEW(arena, Blueprint);
  copy->source.is_gathered = true;
  copy->source.store = store_copy(arena, blueprint->source.store);
  copy->source.bytes = store_structure(copy->source.store);  // no later graph is saved, with its attributes
  fixings_add(arena, &copy->fixed, &blueprint->fixed);
  Rewriter copier = {.arena = arena, .pool = blueprint->guesses.count ? expr_pool_new(arena) : NULL};
  FOR_EACH (guess, &blueprint->guesses) PUSH(arena, &copy->guesses, expr_rewrite(&copier, *guess));
  copy->outputs = copy_ports(arena, &blueprint->outputs);
  copy->optional_inputs = copy_ports(arena, &blueprint->optional_inputs);
  return copy;
}

tg_port declared_port(Arena *arena, const DeclaredPort *declared) {
  tg_port port = {declared->name, declared->dtype, .rank = declared->rank};
  for (int axis = 0; axis < port.rank; axis++) {
    port.sizes[axis] = declared->sizes[axis];
    port.size_texts[axis] = port.sizes[axis] < 0 ? "?" : arena_format(arena, "%" PRId64, port.sizes[axis]);
  }
  return port;
}
