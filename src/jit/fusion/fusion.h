// Fusion turns a graph into groups of loop nests, each of which becomes one kernel:
//
//   placement.c  which nodes are stored
//   in_place.c   which scatters overwrite the state of a loop
//   lower.c      a nest for each of them, with all else inlined as terms (inline.c)
//   append.c     which outputs continue an input in its own buffer
//   group.c      which nests share a kernel, and which kernels a level
//   chain.c      which products take their rows from the kernel that makes them
//   commit.c     which kernels write variables in place
#pragma once

#include "jit/fusion/nest.h"
#include "ops/computation.h"

// Every group's work is a grid of rows and columns, which threads share out in rectangles.
typedef enum {
  GROUP_TILES,  // each element stands alone: a map, or products and the maps that follow them
  GROUP_ROWS,   // nests run on whole rows, one after another, so there is one column
} GroupKind;

typedef struct Group {
  GroupKind kind;
  NestList nests;  // in order
  Expr rows, columns;
  int level;  // groups of one level do not depend on each other
  bool has_readers;
  bool commits;  // it overwrites a variable
} Group;

typedef LIST(Group *) GroupList;

// A stretch of the program without control flow.
typedef struct {
  NestList nests;
  GroupList groups;        // by level
  const Node *fence;       // what comes after it: either end of a loop, a MEASURE or a CALLBACK; or NULL
  Buffer *const *buffers;  // the i64 that a MEASURE reads, or the arrays of a CALLBACK or a WHILE
  int buffer_count;
} Section;

typedef LIST(Section) SectionList;

// A variable's value as the call begins, and the one that is assigned to it.
typedef struct {
  Buffer *old, *next;
} VariableUpdate;

typedef LIST(VariableUpdate) UpdateList;

// An output whose buffer begins with an input, and in which kernels write only from `first` up to `end`.
typedef struct {
  int input, output, axis;
  bool grows;
  Expr first, end;
  Expr capacity;  // the buffer's size along the axis: a symbol, to which the plan gives its value
} Append;

typedef LIST(Append) AppendList;

// What a device's kernels are good at.
typedef struct {
  int most_buffers;  // that one kernel reads
  // Whole rows go to one thread, so a kernel that keeps them needs enough of them, or short ones.
  int enough_rows, short_row;
  int unsplit_columns;  // the widest map that is not worth cutting into tiles
  // The bytes of weights that are few enough for each thread to fetch them all.
  int weights_of_any_rows, weights_of_many_rows, many_rows;
  // Whether the nests of a chain (chain.h) can be one kernel; NULL if any can.
  bool (*admits_chain)(Terms *terms, const NestList *nests);
} FusionLimits;

typedef struct {
  Terms terms;
  SectionList sections;
  UpdateList updates;
  AppendList appends;
  Expr threads;  // a symbol for those that a call may use, on which no result may depend
} Fusion;

// The graph has no convolution, and no plain product but of f32 or f64. `fusion` has its terms' arena and
// pool.
void lower_graph(Fusion *fusion, const Computation *computation);
void group_nests(Fusion *fusion, const FusionLimits *limits);
// Each raises TG_ERROR_INTERNAL if the step before it has gone wrong.
void verify_nests(const Fusion *fusion);
void verify_groups(const Fusion *fusion);

// "map", "reduce", "contraction" or "attention".
const char *group_kind_name(const Group *group);
// Those whose work it does, in order of appearance.
LayerList group_layers(Arena *arena, const Group *group);

// ---- Shared inside fusion ----

void sort_groups(GroupList *groups);
void order_updates(Arena *arena, Section *last, const UpdateList *updates);
