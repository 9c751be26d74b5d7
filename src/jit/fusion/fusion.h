// Fusion turns a graph into groups of loop nests, each of which becomes one kernel:
//
//   placement.c  which nodes are stored
//   lower.c      a nest for each of them, with all else inlined as terms (inline.c)
//   group.c      which nests share a kernel, and which kernels a level
//   commit.c     which kernels write variables in place
#pragma once

#include "jit/fusion/nest.h"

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
  GroupList groups;   // by level
  const Node *fence;  // what comes after it: either end of a loop, a MEASURE or a CALLBACK; NULL at the end
  Buffer *const *buffers;  // the i64 that a MEASURE reads, or the arrays of a CALLBACK or a WHILE
  int buffer_count;
} Section;

typedef LIST(Section) SectionList;

// A variable's value as the call begins, and the one that is assigned to it.
typedef struct {
  Buffer *old, *next;
} Update;

typedef LIST(Update) UpdateList;

typedef struct {
  NodeList inputs, outputs;
  AssignmentList assignments;
  NodeList measures;  // needed by guards, whether or not an output uses them
} GraphEnds;

// The graph has no convolution, and only products of f32 or f64: rewriting has seen to that.
SectionList lower_graph(Terms *terms, const GraphEnds *ends, UpdateList *updates);
void group_nests(Terms *terms, SectionList *sections);
void sort_groups(GroupList *groups);
void order_updates(Arena *arena, Section *last, const UpdateList *updates);
