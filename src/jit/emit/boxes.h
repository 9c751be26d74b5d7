// The boxes of a suppression, and how much two of them overlap.
#pragma once

#include "jit/emit/site.h"
#include "ops/build.h"

enum { BOX_AREA = BOX_LIMIT, BOX_FIELDS };

typedef struct {
  Value fields[BOX_FIELDS];
} Box;

// The one at which the site stands.
Box emit_box(Site *s);
Value overlaps_too_much(Function *f, const Box *a, const Box *b, Value limit);
