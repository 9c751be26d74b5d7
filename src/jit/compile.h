// The compiler: from a computation to a plan, pass by pass.
#pragma once

#include "jit/devices.h"
#include "jit/plan/plan.h"
#include "jit/rewrite/quantize.h"

typedef enum {
  PASS_QUANTIZE,
  PASS_SIMPLIFY,
  PASS_MASK,
  PASS_HOIST,
  PASS_SPECIALIZE,
  PASS_SHORTEN,
  PASS_CROP,
  PASS_CARRY,
  PASS_PREPARE,
  PASS_LOWER,
  PASS_GROUP,
  PASS_SCHEDULE,
  PASS_PLAN,
  PASS_KEEP,
  PASS_EMIT,
} PassNumber;

typedef struct {
  // Set by the caller. The plan, its code and `kept` live in `owner`, and all else in `scratch`.
  Arena *owner, *scratch;
  const Backend *backend;
  Computation computation;  // each pass over graphs replaces it
  ExprList facts;
  const Plan *sibling;  // another variant's, whose symbols keep their numbers; or NULL
  PlanList relatives;   // with which to share weights
  int threads;          // for compiling; 0 counts as 1
  Quantization quantization;
  const char *padding;  // the name of the mask, or NULL

  // What the passes make:
  PassNumber next_pass;
  bool is_general;
  Arena *graphs;         // and all else that is done with once there is a plan
  Computation portable;  // the last that suits any device and any call
  Weights weights;
  Fusion fusion;
  Module module;
  KernelList kernels;
  Plan *plan;
  RoutineUses routines;
  Computation kept;  // `portable`, for the general variant; only its inputs if there will be none
  int inner_programs;
} Compilation;

const char *pass_name(PassNumber pass);

// Has a compilation make the variant that holds without the assumptions, from what that of `usual` kept.
void compile_as_general(Compilation *c, const Computation *kept, const Plan *usual);
// Runs the passes that have not run, up to this one. With TGJIT_VERIFY set, each is followed by its verifier.
void compile_through(Compilation *c, PassNumber last);
// Runs the rest of them, fills the weights, and loads the code.
Plan *compile_and_load(Compilation *c);
