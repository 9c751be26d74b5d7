#include "jit/emit/boxes.h"

// A NaN is passed on.
static Value area_of(Function *f, const Box *box) {
  Value sides[2], zero = ir_like(f, box->fields[0], 0);
  for (int i = 0; i < 2; i++)
    sides[i] = ir_max(f, zero, ir_sub(f, box->fields[BOX_HIGH + i], box->fields[BOX_LOW + i]));
  return ir_mul(f, sides[0], sides[1]);
}

// The intersection may lose a NaN, which the areas keep.
Value overlaps_too_much(Function *f, const Box *a, const Box *b, Value limit) {
  Box common = {0};
  for (int i = 0; i < BOX_AREA; i++)
    common.fields[i] = (i < BOX_HIGH ? ir_max : ir_min)(f, a->fields[i], b->fields[i]);
  Value shared = area_of(f, &common), sum = ir_add(f, a->fields[BOX_AREA], b->fields[BOX_AREA]);
  Value exceeds = ir_less(f, limit, ir_binary(f, IR_DIV, shared, ir_sub(f, sum, shared)));
  return ir_and(f, exceeds, ir_convert(f, shared, TG_BOOL));
}

Box emit_box(Site *s) {
  Box box;
  for (int i = 0; i < BOX_AREA; i++) box.fields[i] = emit_term(s, s->nest->box[i]);
  box.fields[BOX_AREA] = area_of(s->f, &box);
  return box;
}
