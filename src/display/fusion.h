// What the compiler makes of a subject, as far as the groups that become kernels, and the reports on that.
#pragma once

#include "display/subject.h"
#include "jit/plan/planner.h"

typedef struct {
  const Group *group;
  int number, level;  // each from 1, over the whole program
  int loop_depth;
  const Node *fence;  // what ended the section before it, if it is the first of its own; else NULL
  LayerList layers;   // the compiler's copies, in order
} FusedKernel;

typedef struct {
  Subject *subject;
  Target target;
  Recipe recipe;  // the first variant
  Terms terms;
  Rewriter sizes;  // puts the subject's bindings into the recipe's expressions
  LIST(FusedKernel *) kernels;
  Map by_group;
  Layer **layers;  // the subject's, by id
} Fusion;

// What tg_compile would begin with.
Recipe subject_recipe(const Subject *subject);
// Runs the compiler's own stages, up to grouping.
Fusion fuse_subject(Subject *subject, const Recipe *source, const ExprList *facts, Target target);
// By layer id, the number of the last kernel that computes part of it, or 0.
const int *kernels_of_layers(const Fusion *fusion);
// The name of the subject's layer of which this is the compiler's copy.
const char *fused_layer_name(const Fusion *fusion, const Layer *copy);
// "kernel 2 (reduce, level 1): softmax_4, y"
const char *kernel_heading(const Fusion *fusion, const FusedKernel *kernel);

void report_kernels(Text *out, Fusion *fusion, int width);
void report_loops(Text *out, Fusion *fusion);
void report_code(Text *out, Fusion *fusion, CodeFormat format);
