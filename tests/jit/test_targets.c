// Code for other processors is generated and verified, and uses their instructions.
#include "jit/llvm/backend.h"
#include "jit/loop/kernel.h"
#include "jit/loop/multiply.h"
#include "jit/recipe.h"
#include "ops/build.h"
#include "support/random_graph.h"
#include "support/trapped_test.h"

static const char *assembly_of(Arena *arena, const Target *target, const Function *function) {
  Code code = {.function = function, .name = "kernel"};
  backend_compile(arena, target, &code, 1, EMIT_ASSEMBLY, 1);
  return arena_format(arena, "%.*s", (int)code.object_bytes, (const char *)code.object);
}

// Of all of a graph's kernels.
static const char *assembly_of_graph(Arena *arena, const Target *target, const NodeList *inputs,
                                     const NodeList *outputs) {
  Recipe source = {.graph = outputs->items[0]->graph};
  FOR_EACH (node, inputs) PUSH(arena, &source.inputs, (RecipePort){"x", *node, (*node)->shape});
  FOR_EACH (node, outputs) PUSH(arena, &source.outputs, (RecipePort){.name = "y", .node = *node});
  Recipe recipe = recipe_prepare(arena, arena, &source, &(ExprList){0}, target);
  GraphEnds ends = {0};
  FOR_EACH (port, &recipe.inputs) PUSH(arena, &ends.inputs, port->node);
  FOR_EACH (port, &recipe.outputs) PUSH(arena, &ends.outputs, port->node);
  Terms terms = {.arena = arena, .pool = recipe.graph->pool};
  SectionList sections = lower_graph(&terms, &ends, &(UpdateList){0});
  group_nests(&terms, &sections);
  Text text = {.arena = arena};
  FOR_EACH (group, &sections.items[0].groups)
    text_append(&text, "%s",
                assembly_of(arena, target, schedule_group(arena, &terms, target, *group).function));
  return text_string(&text);
}

// The lines that have both.
static int count_lines(const char *assembly, const char *instruction, const char *operand) {
  int count = 0;
  for (const char *at = strstr(assembly, instruction); at; at = strstr(at + 1, instruction))
    count += memmem(at, strcspn(at, "\n"), operand, strlen(operand)) != NULL;
  return count;
}

static void check_processor(Arena *arena, const char *cpu, const char *fma, const char *vector) {
  Target target = target_detect(arena, cpu);
  for (MultiplyPart part = 0; part < MULTIPLY_PARTS; part++) {
    const Function *routine = schedule_multiply(arena, &target, multiply_routine(TG_F32, part));
    cr_expect_geq(count_lines(assembly_of(arena, &target, routine), fma, vector),
                  target.tile_rows * (part == MULTIPLY_NARROW_PANEL ? 1 : target.tile_vectors), "%s", cpu);
  }

  Graph *graph = graph_new(arena);
  Shape shape = shape_of(graph->pool, TG_ITEMS(Expr, expr_symbol(graph->pool, "n")));
  Node *x = op_input(graph, "x", TG_F32, &shape), *y = op_unary(OP_TANH, op_unary(OP_EXP, x));
  const char *map = assembly_of_graph(arena, &target, &(NodeList){&x, 1, 1}, &(NodeList){&y, 1, 1});
  cr_expect_geq(count_lines(map, fma, vector), 10, "%s", cpu);
  cr_expect(!strstr(map, "expf") && !strstr(map, "tanhf"), "%s calls libm", cpu);

  for (uint64_t seed = 0; seed < 8; seed++) {
    RandomGraph *random = random_graph_new(arena, graph_new(arena), seed, 8);
    cr_expect(*assembly_of_graph(arena, &target, &random->inputs, &random->outputs));
  }
}

TrappedTest(targets, avx2) { check_processor(arena, "x86-64-v3", "vfmadd", "%ymm"); }
TrappedTest(targets, avx512) { check_processor(arena, "x86-64-v4", "vfmadd", "%zmm"); }
TrappedTest(targets, neon) { check_processor(arena, "neoverse-n1", "fmla", ".4s"); }

TrappedTest(targets, an_unknown_processor_is_refused) {
  expect_raises(TG_ERROR_ARGUMENT, "unknown processor 'z80'", target_detect(arena, "z80"));
}
