// Kernel arguments, scopes, and the code for index expressions.
#include "jit/emit/site.h"
#include "symbolic/polynomial.h"

Value emit_argument(Emitter *e, ArgumentKind kind, const void *subject) {
  Value value = map_get(&e->arguments, subject);
  if (value) return value;
  bool is_address = kind == ARGUMENT_BUFFER || kind == ARGUMENT_ROUTINE;
  value = e->dialect->next_argument(e, is_address ? address_type() : scalar_of(TG_I64));
  PUSH(e->terms->arena, &e->kernel->arguments, (Argument){kind, subject});
  map_put(e->arena, &e->arguments, subject, value);
  return value;
}

Value emit_size(Emitter *e, Expr size) {
  Site site = site_of_nest(e, NULL);
  return emit_index(&site, size);
}

// The terms of an offset that a whole call has in common, unless they may lie before the buffer.
static Expr fixed_part(Expr offset) {
  Sum sum;
  sum_start(&sum, offset->pool);
  sum.constant = constant_term(offset);
  for (int i = 0; i < term_count(offset); i++) {
    Expr term = term_at(offset, i);
    if (!term->indices && !term->has_sources) sum_add(&sum, coefficient_at(offset, i), term);
  }
  Expr part = sum_finish(&sum);
  return part && part->bounds.low >= 0 ? part : expr_constant(offset->pool, 0);
}

Value emit_anchor(Emitter *e, const Buffer *buffer, Expr *offset) {
  Expr anchor = map_get(&e->anchors, buffer);
  if (!anchor) map_put(e->arena, &e->anchors, buffer, (void *)(anchor = fixed_part(*offset)));
  *offset = expr_sub(*offset, anchor);
  Value start = emit_argument(e, ARGUMENT_BUFFER, buffer);
  if (expr_is(anchor, 0) && buffer->writers.count <= 1) return start;
  return ir_advance(e->f, start, emit_argument(e, ARGUMENT_SIZE, anchor), dtype_bytes(buffer->dtype));
}

// ---- Scopes ----

Site site_of_nest(Emitter *e, const Nest *nest) {
  return (Site){.e = e, .f = e->f, .nest = nest, .vector_axis = -1, .lanes = 1};
}

Site site_with(const Site *outer, int slot, Value index) {
  Site s = *outer;
  s.indices[slot] = index;
  s.varying = index->type.lanes > 1 ? s.varying | bit(slot) : s.varying & ~bit(slot);
  s.memo = (Map){0};
  return s;
}

// Compared in 32 bits, which is the width of the data that most masks guard.
static Value narrow(Function *f, Value x) {
  enum { FAR = 1 << 30 };
  return ir_convert(f, ir_max(f, ir_min(f, x, ir_index(f, FAR)), ir_index(f, -FAR)), TG_I32);
}

Site site_of_vector(const Site *outer, int axis, Value first, int lanes, Value count) {
  Function *f = outer->f;
  Site s = site_with(outer, axis, first);
  s.vector_axis = axis;
  s.lanes = lanes;
  s.varying |= bit(axis);
  s.is_aligned = lanes == s.e->lanes;
  if (count)
    s.mask = ir_less(f, ir_lane_numbers(f, vector_of(TG_I32, lanes)),
                     ir_convert(f, ir_min(f, count, ir_index(f, lanes)), TG_I32));
  return s;
}

Site site_at_position(const Site *outer, int first, int end, Value position) {
  Site s = *outer;
  for (int axis = end - 1; axis >= first; axis--) {
    Value extent = emit_size(s.e, s.nest->extents[axis]);
    s = site_with(&s, axis, axis == first ? position : ir_remainder(s.f, position, extent));
    if (axis > first) position = ir_quotient(s.f, position, extent);
  }
  return s;
}

// ---- Expressions, with each index taken as the site binds it ----

static Value emit_expr(Site *s, Expr e);

static Value emit_integer(Site *s, Expr e) { return ir_convert(s->f, emit_expr(s, e), TG_I64); }
static Value emit_truth(Site *s, Expr e) { return ir_convert(s->f, emit_expr(s, e), TG_BOOL); }

static int nesting(Value x) { return x->block->depth + (x->type.lanes > 1 ? INT16_MAX : 0); }

// Combines the values that change least first, so that those partial results leave the inner loops.
static Value fold_outermost_first(Function *f, IrOp op, Value *values, int count) {
  for (int i = 1; i < count; i++) {
    for (int at = i; at > 0 && nesting(values[at - 1]) > nesting(values[at]); at--) {
      Value later = values[at - 1];
      values[at - 1] = values[at];
      values[at] = later;
    }
  }
  Value result = values[0];
  for (int i = 1; i < count; i++) result = ir_binary(f, op, result, values[i]);
  return result;
}

static Value emit_product(Site *s, Expr e, int64_t coefficient) {
  if (e->kind != EXPR_PRODUCT || !e->indices) return ir_times(s->f, emit_integer(s, e), coefficient);
  Value *factors = NEW_ARRAY(s->e->arena, Value, e->operand_count + 1);
  factors[0] = ir_index(s->f, coefficient);
  for (int i = 0; i < e->operand_count; i++) factors[i + 1] = emit_integer(s, e->operands[i]);
  return fold_outermost_first(s->f, IR_MUL, factors, e->operand_count + 1);
}

static Value emit_operands(Site *s, Expr e, IrOp op) {
  Value *values = NEW_ARRAY(s->e->arena, Value, e->operand_count);
  for (int i = 0; i < e->operand_count; i++) {
    if (e->kind == EXPR_SUM) {
      values[i] = emit_product(s, e->operands[i], e->coefficients[i]);
    } else {
      values[i] =
          op == IR_AND || op == IR_OR ? emit_truth(s, e->operands[i]) : emit_integer(s, e->operands[i]);
    }
  }
  return fold_outermost_first(s->f, op, values, e->operand_count);
}

static bool is_small_constant(Expr e) {
  enum { SMALL = 1 << 20 };
  return expr_is_constant(e) && e->value >= -SMALL && e->value <= SMALL;
}

// Whether x is slope * lane + rest, where the first term fits in 32 bits and all lanes share the second.
static bool steps_by_lanes(const Site *s, Expr x, Expr *slope, Expr *rest) {
  return (x->indices & bit(LANE_SLOT)) && expr_split_linear(x, LANE_SLOT, slope, rest) &&
         is_small_constant(*slope) && !((*rest)->indices & s->varying);
}

// No processor divides vectors of i64, even by a constant. So what the lanes share is divided once, and the
// rest in 32 bits.
static Value divide_steps(Site *s, Expr e, int64_t slope, Expr rest) {
  Function *f = s->f;
  Expr divisor = e->operands[1];
  Value steps = ir_times(f, ir_lane_numbers(f, vector_of(TG_U32, s->lanes)), slope);
  steps = ir_add(f, steps, ir_convert(f, emit_integer(s, expr_mod(rest, divisor)), TG_U32));
  Value result =
      ir_binary(f, e->kind == EXPR_DIV ? IR_DIV : IR_REM, steps, ir_bits_like(f, steps, divisor->value));
  result = ir_convert(f, result, TG_I64);
  return e->kind == EXPR_DIV ? ir_add(f, result, emit_integer(s, expr_div(rest, divisor))) : result;
}

static Value emit_division(Site *s, Expr e) {
  Function *f = s->f;
  bool is_positive = e->divisor_positive || e->operands[1]->bounds.low > 0;
  Expr slope = NULL, rest = NULL;
  if (is_positive && is_small_constant(e->operands[1]) && steps_by_lanes(s, e->operands[0], &slope, &rest) &&
      slope->value > 0)
    return divide_steps(s, e, slope->value, rest);
  Value a = emit_integer(s, e->operands[0]), b = emit_integer(s, e->operands[1]);
  if (is_positive && expr_proves_nonnegative(e->operands[0]))
    return e->kind == EXPR_DIV ? ir_quotient(f, a, b) : ir_remainder(f, a, b);
  // With b made positive, floor(a / b) is ~(~a / b) for a negative a.
  Value zero = ir_index(f, 0), flips = is_positive ? ir_less(f, zero, zero) : ir_less(f, b, zero);
  Value top = ir_select(f, flips, ir_sub(f, zero, a), a), bottom = ir_select(f, flips, ir_sub(f, zero, b), b);
  Value sign = ir_binary(f, IR_SHIFT_RIGHT, top, ir_index(f, 63));
  Value quotient = ir_binary(f, IR_XOR, ir_quotient(f, ir_binary(f, IR_XOR, top, sign), bottom), sign);
  Value result = e->kind == EXPR_DIV ? quotient : ir_sub(f, a, ir_mul(f, quotient, b));
  return is_positive ? result : ir_select(f, ir_equal(f, b, zero), zero, result);
}

static Value emit_nonnegative(Site *s, Expr x) {
  Function *f = s->f;
  Expr slope = NULL, rest = NULL;
  if (!steps_by_lanes(s, x, &slope, &rest)) return ir_at_most(f, ir_index(f, 0), emit_integer(s, x));
  Value steps = ir_times(f, ir_lane_numbers(f, vector_of(TG_I32, s->lanes)), -slope->value);
  return ir_at_most(f, steps, narrow(f, emit_integer(s, rest)));
}

static Value emit_counter(Emitter *e, Expr symbol) {
  int depth = 0;
  for (const Node *loop = ((const Node *)symbol->symbol->source)->loop; loop; loop = loop->loop)
    depth += loop->op == OP_LOOP;
  return e->dialect->counter(e, depth);
}

static Value emit_slot(Site *s, int slot) {
  if (slot == LANE_SLOT) return ir_lane_numbers(s->f, vector_of(TG_I64, s->lanes));
  if (slot != VECTOR_SLOT) return s->indices[slot];
  return ir_quotient(s->f, s->indices[s->vector_axis], ir_index(s->f, s->is_aligned ? s->lanes : 1));
}

static Value emit_new_expr(Site *s, Expr e) {
  Function *f = s->f;
  const Expr *x = e->operands;
  if (!expr_is_constant(e) && !e->indices && !e->has_sources) return emit_argument(s->e, ARGUMENT_SIZE, e);
  switch (e->kind) {
    case EXPR_CONSTANT: return ir_index(f, e->value);
    case EXPR_SYMBOL:
      return e->symbol->extent ? emit_counter(s->e, e) : emit_argument(s->e, ARGUMENT_SIZE, e);
    case EXPR_INDEX: return emit_slot(s, e->slot);
    case EXPR_SUM: return ir_plus(f, emit_operands(s, e, IR_ADD), e->value);
    case EXPR_PRODUCT: return emit_operands(s, e, IR_MUL);
    case EXPR_MIN: return emit_operands(s, e, IR_MIN);
    case EXPR_MAX: return emit_operands(s, e, IR_MAX);
    case EXPR_AND: return emit_operands(s, e, IR_AND);
    case EXPR_OR: return emit_operands(s, e, IR_OR);
    case EXPR_NONNEGATIVE: return emit_nonnegative(s, x[0]);
    case EXPR_ZERO: return ir_not(f, emit_truth(s, x[0]));
    case EXPR_NONZERO: return emit_truth(s, x[0]);
    case EXPR_SELECT: return ir_select(f, emit_truth(s, x[0]), emit_integer(s, x[1]), emit_integer(s, x[2]));
    case EXPR_DIV:
    case EXPR_MOD: break;
  }
  return emit_division(s, e);
}

static Value emit_expr(Site *s, Expr e) {
  Value value = map_get(&s->memo, e);
  if (value && value->block->is_open) return value;
  value = emit_new_expr(s, e);
  map_put(s->e->arena, &s->memo, e, value);
  return value;
}

// ---- Expressions across the lanes of a vector ----

// Writes the vector axis as lanes * vector + lane. The simplifier then finds what all lanes share: with 8
// lanes, j / 32 becomes vector / 4, and j % 32 becomes 8 * (vector % 4) + lane.
static Expr spread_over_lanes(const Site *s, Expr e) {
  if (s->vector_axis < 0 || !(e->indices & bit(s->vector_axis))) return e;
  int64_t step = s->is_aligned ? s->lanes : 1;
  Expr vector = expr_index(VECTOR_SLOT, expr_ceil_div(s->nest->extents[s->vector_axis], step));
  Expr lane = expr_index(LANE_SLOT, expr_constant(e->pool, s->lanes));
  return expr_substitute_index(e, s->vector_axis, expr_add(expr_times(vector, step), lane));
}

Value emit_index(Site *s, Expr index) { return emit_integer(s, spread_over_lanes(s, index)); }
Value emit_condition(Site *s, Expr condition) { return emit_truth(s, spread_over_lanes(s, condition)); }

bool emit_progression(Site *s, Expr index, Value *first, Value *stride) {
  Expr slope = expr_constant(index->pool, 0), start = index, rest = NULL;
  if (s->vector_axis >= 0) {
    if (index->indices & s->varying & ~bit(s->vector_axis)) return false;
    if (!expr_split_linear(index, s->vector_axis, &slope, &rest) &&
        !expr_split_linear(spread_over_lanes(s, index), LANE_SLOT, &slope, &start))
      return false;
  }
  *first = emit_integer(s, start);
  *stride = emit_integer(s, slope);
  return true;
}
