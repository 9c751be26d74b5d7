// A chain is a kernel that keeps to whole rows, in which a product takes its left operand from the thread's
// scratch. These find the products that should be in one.
#pragma once

#include "jit/fusion/fusion.h"

typedef struct {
  Terms *terms;
  const FusionLimits *limits;
  Section *section;
  Map *levels_after;  // by wide buffer
} Grouper;

// The nests of this section that must finish before `nest` runs, but for the writers of wide buffers
// (group.c).
NestList producers_of(const Grouper *g, const Nest *nest);

// Before grouping. Attention is a chain: a product, maps and reductions over its rows, and a second product
// of the result. So is a product with an inner batch, such as Winograd's, with the maps on either side of it.
void mark_chains(const Grouper *g);

// The group that makes a product's left operand, if the two have so few weights that each thread can fetch
// them all; or NULL. It may be a depthwise convolution, a norm, or the layer before in a small perceptron.
Group *group_to_follow(const Grouper *g, const Nest *product);
// Marks the group's products, and returns what they were.
bool set_in_chain(const Group *group, bool in_chain);

// ---- For a device that admits only some chains ----

// Whether a group may become these nests. One that is admitted stays so.
bool may_extend_chain(const Grouper *g, const Group *group, const NestList *nests);
// Takes the products of the others out of their chains. True if there were any, and grouping must begin
// again.
bool break_refused_chains(const Grouper *g);
