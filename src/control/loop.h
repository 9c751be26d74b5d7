// Builds and reads both kinds of loop, LOOP and WHILE, in the same words.
#pragma once

#include "composite/movement.h"

// ---- Building ----

typedef struct {
  Arena *arena;
  Node *loop;
  Expr counter;
  Expr count;  // NULL while only running can tell
  NodeList states;
  Node *goes_on;  // of a loop with a condition, for the body to set; NULL ends it after one iteration
} OpenLoop;

// A body that has stages, for a WHILE or a MEASURE, needs a WHILE. `outer` is as for op_loop.
OpenLoop open_counted(Arena *arena, Graph *graph, Expr count, const NodeList *initials, bool has_stages,
                      Node *outer);
OpenLoop open_conditional(Arena *arena, Node *condition, const NodeList *initials);
// Each state's last value, and then each of `kept`, which may be NULL, stacked along a new first axis. To
// keep anything, a loop with a condition must count its iterations in its last state.
NodeList close_loop(OpenLoop *open, const NodeList *nexts, const NodeList *kept);

// Whether the size is known only in the body of the open WHILE.
bool changes_in_open_while(Arena *arena, Graph *graph, Expr size);
bool shape_changes_in_open_while(Arena *arena, const Node *x);
// The same for a given one, open or ended, and the loops inside it.
bool size_changes_in(Arena *arena, const Node *loop, Expr size);
bool shape_changes_in(Arena *arena, const Node *loop, const Shape *shape);

// The shape of `count` rows.
Shape stacked_rows(Expr count, const Shape *row);
// Element `index` of the first axis, which goes away.
static inline Node *row_at(Node *x, Expr index) {
  return nd_squeeze(nd_part(x, 0, index, graph_integer(x->graph, 1)), 1);
}
// Of two loops, one of which encloses the other. NULL stands for the outside of all.
Node *inner_loop(Node *a, Node *b);
bool has_stages(const NodeList *nodes);

// ---- Reading, from a LOOP_END or a WHILE_END ---- The first state of a WHILE is its condition.

static inline bool is_loop_end(const Node *node) {
  return node->op == OP_LOOP_END || node->op == OP_WHILE_END;
}
static inline bool ends_while(const Node *end) { return end->op == OP_WHILE_END; }
static inline int loop_state_count(const Node *end) {
  return ends_while(end) ? end->operands[0]->operand_count : end->attributes.number;
}
// Where the operands have a value: a state's next, or from loop_state_count on, one that is kept.
static inline int loop_value_place(const Node *end, int number) {
  int states = loop_state_count(end);
  return ends_while(end) ? 1 + number : number < states ? 2 + 2 * number : 1 + states + number;
}
static inline int loop_value_count(const Node *end) {
  return end->operand_count - 1 - (ends_while(end) ? 0 : loop_state_count(end));
}
static inline Node *loop_value(const Node *end, int number) {
  return end->operands[loop_value_place(end, number)];
}
static inline Node *loop_initial(const Node *end, int state) {
  return ends_while(end) ? end->operands[0]->operands[state] : end->operands[1 + 2 * state]->operands[1];
}
// Which of the loop's states a node of its body reads, or -1.
int loop_state_number(const Node *end, const Node *node);
