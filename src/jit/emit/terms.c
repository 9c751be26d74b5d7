// The code for one element, or one vector of elements.
#include "jit/emit/site.h"
#include "jit/ir/elementwise.h"

static Value emit_apply(Site *s, Term term) {
  Value operands[3];
  for (int i = 0; i < term->operand_count; i++) operands[i] = emit_term(s, term->operands[i]);
  return emit_elementwise(s->f, term->op, term->operands[term->operand_count - 1]->dtype, term->dtype,
                          operands);
}

static Value emit_in_lanes(const Site *s, Term term, Value lanes) {
  Site inner = *s;
  inner.mask = s->mask ? ir_and(s->f, s->mask, lanes) : lanes;
  inner.mask_may_be_empty = true;
  inner.memo = (Map){0};
  return emit_term(&inner, term);
}

static Value emit_choice(Site *s, Term term) {
  Function *f = s->f;
  Term then = term->operands[0], otherwise = term->operands[1];
  if (s->assumed && map_get(s->assumed, term->expr)) return emit_term(s, then);
  Value condition = emit_condition(s, term->expr);
  if (condition->op == IR_CONSTANT) return emit_term(s, condition->immediate.u ? then : otherwise);
  if (condition->type.lanes > 1)
    return ir_select(f, condition, emit_in_lanes(s, then, condition),
                     emit_in_lanes(s, otherwise, ir_not(f, condition)));
  Value result = ir_variable(f, vector_of(dtype_in_registers(term->dtype), s->lanes));
  ir_if(f, condition);
  ir_set(f, result, emit_term(s, then));
  ir_else(f);
  ir_set(f, result, emit_term(s, otherwise));
  ir_end_if(f);
  return ir_get(f, result);
}

static void report_fault(Site *s, const Layer *layer, Value is_bad, Value index, Value size) {
  Function *f = s->f;
  if (s->mask) is_bad = ir_and(f, is_bad, s->mask);
  ir_if(f, ir_any(f, is_bad));
  Value lane = ir_loop(f, ir_index(f, 0), ir_index(f, is_bad->type.lanes));
  ir_if(f, ir_extract(f, is_bad, lane));
  s->e->dialect->report(s->e, emit_argument(s->e, ARGUMENT_FAULT_SITE, layer), ir_extract(f, index, lane),
                        size);
  ir_end_if(f);
  ir_next(f);
  ir_end_if(f);
}

static Value emit_lookup(Site *s, Term term) {
  Function *f = s->f;
  Value given = ir_convert(f, emit_term(s, term->operands[0]), TG_I64), index = given;
  Value zero = ir_index(f, 0), size = emit_size(s->e, term->expr);
  if (dtype_is_signed(term->operands[0]->dtype))
    index = ir_select(f, ir_less(f, given, zero), ir_add(f, given, size), given);
  Value is_bad = ir_at_most(f, ir_convert(f, size, TG_U64), ir_convert(f, index, TG_U64));
  report_fault(s, term->layer, is_bad, given, size);
  Site inner = site_with(s, term->slot, ir_select(f, is_bad, zero, index));
  return emit_term(&inner, term->operands[1]);
}

static Value emit_new_term(Site *s, Term term) {
  switch (term->kind) {
    case TERM_CONSTANT: return ir_constant(s->f, scalar_of(dtype_in_registers(term->dtype)), term->value);
    case TERM_FORMULA:
      return term->dtype == TG_BOOL ? emit_condition(s, term->expr)
                                    : ir_convert(s->f, emit_index(s, term->expr), term->dtype);
    case TERM_LOAD: return s->e->dialect->load(s, term->buffer, term->expr);
    case TERM_APPLY: return emit_apply(s, term);
    case TERM_CHOOSE: return emit_choice(s, term);
    case TERM_LOOKUP: return emit_lookup(s, term);
    case TERM_REDUCE: break;
  }
  return s->e->dialect->reduce(s, term);
}

Value emit_term(Site *s, Term term) {
  Value value = map_get(&s->memo, term);
  if (value && value->block->is_open) return value;
  value = emit_new_term(s, term);
  map_put(s->e->arena, &s->memo, term, value);
  return value;
}

Value emit_accumulation(Site *s, Term reduction, Value total) {
  Term body = reduction->operands[0];
  bool is_dot = reduction->op == OP_ADD && body->kind == TERM_APPLY && body->op == OP_MUL &&
                body->dtype == reduction->dtype;
  if (!is_dot) return emit_combine(s->f, reduction->op, total, emit_term(s, body));
  Value a = emit_term(s, body->operands[0]);
  return ir_fma(s->f, a, emit_term(s, body->operands[1]), total);
}

Value fold_to(Function *f, Op combine, Value x, int lanes) {
  for (int half = x->type.lanes / 2; half >= lanes; half /= 2)
    x = emit_combine(f, combine, ir_subvector(f, x, 0, half), ir_subvector(f, x, half, half));
  return x;
}
