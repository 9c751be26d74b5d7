// Copying graphs, under assumptions too.
#include "base/memory.h"
#include "ops/graph_fixture.h"

static Copier copier_assuming(Graph *graph, const char *condition) {
  Copier copier = copier_new(&graph->arena, graph_new(&graph->arena));
  cr_assert(rewriter_assume(&copier.sizes, size_from(graph, condition)));
  return copier;
}

TrappedTest(copy, outlives_the_original_and_shares_its_blobs) {
  Graph *graph = graph_new(arena);
  graph_begin_layer(graph, "concat", "joined", (SourcePosition){"model.c", 3});
  static const float zeros[2000];
  Node *large = op_constant(graph, TG_F32, shape_from(graph, "2000"), zeros);
  Node *parts[] = {constant_from(graph, TG_F32, "2", "1 2"), sliced(large, 0, "0", "m", 1)};
  const void *elements = large->attributes.constant.data;
  Copier copier = copier_new(arena, graph_new(arena));
  Node *copy = copy_all(&copier, op_concat(parts, 2, 0));
  cr_expect_eq(copier_get(&copier, large)->attributes.constant.data, elements);
  graph_free(graph);
  expect_elements(copy, "[4] 1 2 0 0");
  cr_expect(copy->layer->id == 1 && copy->layer->position.line == 3);
  expect_text(copy->layer->name, "joined");
}

GraphTest(copy, an_assumption_removes_a_broadcast) {
  Node *a = input_from(graph, TG_F32, "n"), *b = input_from(graph, TG_F32, "m");
  Shape shape = shape_broadcast(graph_conditions(graph), &a->shape, &b->shape);
  Node *sum = op_binary(OP_ADD, op_expand(a, &shape), op_expand(b, &shape));
  Copier copier = copier_assuming(graph, "n == m");
  Node *copy = copy_all(&copier, sum);
  cr_expect(copy->operands[0]->op == OP_INPUT && copy->operands[1]->op == OP_INPUT);
  cr_expect(shape_equal(&copy->operands[0]->shape, &copy->operands[1]->shape));
}

GraphTest(copy, fixed_sizes_fold_to_constants) {
  Node *total = op_reduce(OP_ADD, op_cast(iota_from(graph, "n", 0), TG_F32), 1);
  Copier copier = copier_assuming(graph, "n == 5");
  cr_expect_eq(copy_all(&copier, total), constant_from(copier.to, TG_F32, "1", "10"));
}

GraphTest(copy, known_indices_stay_formulas) {
  Node *iota = iota_from(graph, "n", 0), *halves = op_binary(OP_DIV, iota, filled_like(iota, 2));
  Node *x = data_from(graph, TG_F32, "n", "5 6 7"), *picked = op_gather(x, &halves, NULL);
  Copier copier = copier_assuming(graph, "n == 3");
  Node *copy = copy_all(&copier, picked);
  cr_expect(copy->attributes.axes == 0 && copy->operands[1]->op == OP_FORMULA);
  expect_elements(copy, "[3] 5 5 6");
}

GraphTest(copy, a_measure_of_a_known_value_goes) {
  Node *x = input_from(graph, TG_I64, "");
  Expr size = op_measure(x);
  Shape shape = shape_of(graph->pool, &size, 1);
  Node *zeros = op_full(graph, TG_F32, &shape, (Scalar){0});
  Copier copier = copier_new(&graph->arena, graph_new(&graph->arena));
  copier_set(&copier, x, constant_from(copier.to, TG_I64, "", "7"));
  NodeList live = graph_live_nodes(&graph->arena, &zeros, 1);
  FOR_EACH (node, &live)
    if (*node != x) copier_copy(&copier, *node);
  expect_type(copier_get(&copier, zeros), "f32[7]");
  cr_expect(copier_get(&copier, zeros)->is_static);
}

static int allocations_left;
static bool allow_some(size_t bytes) { return bytes == 0 || allocations_left-- > 0; }

static bool builds_copies_and_evaluates(Arena *arena, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return false;
  Graph *graph = graph_new(arena);
  Node *x = op_cast(iota_from(graph, "40, 30", 0), TG_F32), *y = op_matmul(op_permute(x, (int[]){1, 0}), x);
  Copier copier = copier_new(arena, graph_new(arena));
  Node *copy = copy_all(&copier, op_unary(OP_SQRT, op_reduce(OP_MAX, y, 1)));
  Dense result;
  reference_evaluate(arena, NULL, &copy, 1, &result);
  trap_leave(&trap);
  return true;
}

// The leak checker does the rest.
TrappedTest(copy, any_allocation_may_fail) {
  memory_set_hook(allow_some);
  tg_error error;
  int allowed = 0;
  for (allocations_left = 0; !builds_copies_and_evaluates(arena, &error); allocations_left = ++allowed) {
    cr_assert_eq(error.code, TG_ERROR_MEMORY);
    arena_free(arena);
  }
  memory_set_hook(NULL);
  cr_expect_gt(allowed, 10);
}
