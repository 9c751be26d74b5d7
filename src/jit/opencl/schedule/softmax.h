// Proves from a chain's terms that it is attention, whose softmax can be taken a block of keys at a time.
#pragma once

#include "jit/fusion/fusion.h"

typedef struct {
  Nest *scores, *result;   // the two products
  NestList before, after;  // the maps that make logits of the scores, and those that follow the result
  const Buffer *logits;    // which may be the scores themselves
  bool clears_nan;         // shares that are NaN count as 0
} Attention;

// False unless nothing else is in the chain, and nothing outside reads what lies between its products.
bool find_attention(Terms *terms, const NestList *nests, Attention *attention);
