// A plan's inputs and outputs, how its symbols follow from the inputs' shapes, and its checks.
#include "jit/plan/planner.h"
#include "shape/solve.h"

void describe_port(Planner *p, tg_port *port, const char *name, tg_dtype dtype, const Shape *shape) {
  if (shape->rank > TG_MAX_RANK) raise_error(TG_ERROR_LIMIT, "'%s' has more than %d axes", name, TG_MAX_RANK);
  port->name = arena_format(p->owner, "%s", name);
  port->dtype = dtype;
  port->rank = shape->rank;
  port->stage = p->plan->stages.count - 1;
  for (int axis = 0; axis < shape->rank; axis++) {
    Expr size = shape->sizes[axis];
    port->sizes[axis] = expr_is_constant(size) ? size->value : -1;
    port->size_texts[axis] = size->kind == EXPR_SYMBOL ? arena_format(p->owner, "%s", size->symbol->name)
                                                       : expr_text(p->owner, size);
    port->size_slots[axis] = size_slot(p, size);
  }
  port->symbols = symbols_of(p, shape->sizes, shape->rank);
  // Computing it shows whether it overflows.
  size_slot(p, expr_times(shape_count(shape), dtype_bytes(port->dtype)));
}

static void add_solution(Planner *p, const SolvedSymbol *solved) {
  Solution solution = {.input = solved->shape,
                       .axis = solved->axis,
                       .coefficient = solved->coefficient,
                       .rest = size_slot(p, solved->rest)};
  solution.op_count = current_stage(p)->ops.count;
  solution.symbol = symbol_number(p, solved->symbol->symbol);
  PUSH(p->owner, &p->plan->solutions, solution);
}

void plan_inputs(Planner *p) {
  Shape *shapes = NEW_ARRAY(p->scratch, Shape, p->source.computation->inputs.count);
  for (int i = 0; i < p->source.computation->inputs.count; i++)
    shapes[i] = p->source.computation->inputs.items[i].declared;
  SolvedSymbols solved = shapes_solve(p->scratch, shapes, p->source.computation->inputs.count);
  FOR_EACH (solution, &solved) add_solution(p, solution);
  FOR_EACH (input, &p->source.computation->inputs) {
    tg_port port = {.address = new_slot(p, 0)};
    describe_port(p, &port, input->name, input->node->dtype, &input->declared);
    PUSH(p->owner, &p->plan->inputs, port);
  }
}

void plan_outputs(Planner *p) {
  for (int i = 0; i < p->source.computation->outputs.count; i++) {
    if (i == p->plan->outputs.count) PUSH(p->owner, &p->plan->outputs, (tg_port){.address = new_slot(p, 0)});
    const Port *output = &p->source.computation->outputs.items[i];
    bool is_new = !p->plan->outputs.items[i].name;
    for (int axis = 0; axis < output->node->shape.rank; axis++)
      is_new = is_new && is_known(p, node_size(output->node, axis));
    if (is_new)
      describe_port(p, &p->plan->outputs.items[i], output->name, output->node->dtype, &output->node->shape);
  }
}

// Measured sizes mean nothing to a reader who is not shown the condition.
static PlanSymbols symbols_shown(Planner *p, Expr condition) {
  ExprList symbols = {0}, shown = {0};
  expr_collect_symbols(p->scratch, condition, &symbols);
  FOR_EACH (symbol, &symbols) {
    if (expr_is_brief(condition) || !(*symbol)->has_sources) PUSH(p->scratch, &shown, *symbol);
  }
  return symbols_of(p, shown.items, shown.count);
}

void plan_checks(Planner *p) {
  FOR_EACH (source, &p->source.computation->checks) {
    Expr condition = source->condition;
    if (map_get(&p->slots, source) || !is_known(p, condition)) continue;
    Check check = {size_slot(p, condition), source->is_assumption, .symbols = symbols_shown(p, condition)};
    const char *shown = expr_is_brief(condition) ? expr_text(p->scratch, condition) : "sizes that fit";
    check.text = arena_format(p->owner, "%s; needs %.200s", source->text, shown);
    PUSH(p->owner, &current_stage(p)->checks, check);
    set_slot(p, source, check.holds);
  }
}
