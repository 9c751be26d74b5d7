// Decision trees as tables, which all rows walk down together, a level at a step.
#pragma once

#include "onnx/operator.h"

// In the order of TreeEnsemble's numbers.
typedef enum {
  TEST_AT_MOST,
  TEST_BELOW,
  TEST_AT_LEAST,
  TEST_ABOVE,
  TEST_EQUAL,
  TEST_UNEQUAL,
  TEST_MEMBER,
  TEST_NONE,  // a leaf
} TreeTest;

typedef struct {
  int target;
  double weight;
} Vote;

typedef struct {
  TreeTest test;
  bool passes_nan;
  int64_t feature;
  double threshold;
  const double *members;  // sorted
  int member_count;
  int passed, failed;  // the nodes that follow
  LIST(Vote) votes;
} TreeNode;

// Every position and target in it is in range. Nodes may be shared.
typedef struct {
  TreeNode *nodes;
  int node_count, targets;
  LIST(int) roots;
  bool keeps_ties;  // sums are rounded only once, if the weights allow that, so equal votes give equal totals
} Forest;

// Both are [rows, targets].
typedef struct {
  Node *totals;     // 0 where there is no vote
  Node *has_votes;  // bools
} Poll;

// Combines the votes of the leaves that each row of `x`, f32 or f64, reaches, by ADD, MIN or MAX. Raises
// where a path is a cycle.
Poll forest_poll(Arena *arena, const Forest *forest, Node *x, Op combine);
