// Shapes from text, for the tests of this folder.
#pragma once

#include "shape/movement.h"
#include "shape/view.h"
#include "symbolic/fixture.h"

static Conditions conditions = {.arena = &arena};

static inline Shape *shape(const char *text) {
  ExprList sizes = expr_parse_list(&arena, pool, text);
  Shape *result = NEW(&arena, Shape);
  *result = shape_of(pool, sizes.items, sizes.count);
  return result;
}

static inline void forget_conditions(void) { conditions = (Conditions){.arena = &arena}; }
