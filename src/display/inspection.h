// What the compiler makes of a subject, and the reports on that.
#pragma once

#include "display/subject.h"
#include "jit/compile.h"

typedef struct {
  const Group *group;
  int number, level;  // each from 1, over the whole program
  int loop_depth;
  const Node *fence;  // what ended the section before it, if it is the first of its own; else NULL
  LayerList layers;   // the compiler's copies, in order
} FusedKernel;

typedef struct {
  Subject *subject;
  Compilation compilation;      // of the first variant
  Rewriter sizes;               // puts the subject's bindings into its expressions
  LIST(FusedKernel *) kernels;  // once it has groups
  Map by_group;
  Layer **layers;  // the subject's, by id
} Inspection;

// What tg_compile would begin with.
Computation subject_computation(const Subject *subject);
// No pass has run yet.
Inspection *inspection_new(Subject *subject, const Computation *source, ExprList facts,
                           const Backend *backend);
// Runs the compiler's own passes, up to this one.
void inspect_through(Inspection *inspection, PassNumber last);
// By layer id, the number of the last kernel that computes part of it, or 0.
const int *kernels_of_layers(const Inspection *inspection);
// The name of the subject's layer of which this is the compiler's copy.
const char *fused_layer_name(const Inspection *inspection, const Layer *copy);
// "kernel 2 (reduce, level 1): softmax_4, y"
const char *kernel_heading(const Inspection *inspection, const FusedKernel *kernel);

// Each runs the passes that it needs.
void report_kernels(Text *out, Inspection *inspection, int width);
void report_loops(Text *out, Inspection *inspection);
void report_code(Text *out, Inspection *inspection, CodeFormat format);
// What the pass of this name leaves; for NULL, what each does.
void report_passes(Text *out, Inspection *inspection, const char *name);

// The nests as they are now, with their kernels if they have any.
void write_nests(Text *out, Inspection *inspection);
// The loop IR of each distinct kernel, and of the routines.
void write_functions(Text *out, Inspection *inspection);
