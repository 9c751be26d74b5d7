// A plan's weights: its large constants, each in the form that kernels read, side by side on huge pages.
//
// That is their only copy. Whatever else needs a constant later, such as the graph of another variant, gets a
// stand-in: a deferred blob that reads it back from here.
#pragma once

#include "ops/computation.h"
#include "runtime/plan.h"

typedef struct {
  const Blob *original;
  Blob *stand_in;
} Replacement;

// Puts a constant's elements into a weight.
typedef void Filler(void *destination, const char *elements);

typedef struct {
  const Blob *source;
  Filler *fill;  // NULL to copy them to the destination
  void *destination;
} Filling;

typedef struct {
  Arena *arena;
  Arena *lasting;  // holds `postponed`, which outlasts all else
  LIST(Filling) postponed;
  Blob *slab;
  size_t used, expected_bytes;
  Map own_blobs;
  Table shared;                    // the Weight of other plans, by content
  Arena *pending;                  // holds a new weight for as long as it may prove to be one of those
  Map stand_ins;                   // by the address or the blob of a constant's elements
  LIST(Replacement) replacements;  // those of them that stand for deferred blobs
  Map packed;                      // the back end's, from a node to its form
  Blob *buffer;                    // through which deferred constants are read
} Weights;

// `source` shows how much room will be needed. What equals a weight of `relatives` is shared with them.
Weights weights_new(Arena *arena, Arena *lasting, const Computation *source, const PlanList *relatives);

// Room for one weight. Fill it, and then take what weights_commit returns in its place.
Weight weights_allocate(Weights *weights, size_t bytes);
Weight weights_commit(Weights *weights, Weight filled);
// Takes over one that a stand-in leads to.
void weights_adopt(Weights *weights, Weight weight);
void weights_offer(Weights *weights, const Node *constant, Blob *stand_in);
// The one that has been offered for all of a constant; else NULL.
Blob *weights_stand_in(const Weights *weights, const Node *constant);

// Weights that come straight from a file are filled last, so that they and the compiler's own memory never
// add up. Until then their pages are untouched. `owner` is a blob that keeps the destination alive.
bool weights_can_postpone(const Weights *weights, const Node *constant, Weight weight);
void weights_postpone(Weights *weights, const Node *constant, Blob *owner, Filler *fill, void *destination);
void weights_fill(Weights *weights);

// A constant's elements, which last until the next reading, or as long as `scratch`.
const char *weights_read(Weights *weights, Arena *scratch, const Node *constant);
// Where a large constant lies among the weights, to which it is copied if need be.
Weight weights_place(Weights *weights, const Node *constant);
// A copy in `owner` whose constants are stand-ins, or failing that, its own.
Computation with_stand_ins(Arena *owner, const Weights *weights, const Computation *source);

// For a device that is not the host: gives the plan's constants their addresses there. They are filled by
// now.
void weights_upload(Arena *owner, Arena *scratch, Plan *plan, const PlanList *relatives);

// Of those that the plans do not share with each other.
size_t distinct_weight_bytes(Arena *scratch, const PlanList *plans);
