// The operations that users know, each a short composition of primitives. They follow NumPy: operands
// broadcast and are promoted, and negative axes count from the end. Bad arguments raise.
#pragma once

#include "composite/activation.h"
#include "composite/arithmetic.h"
#include "composite/attention.h"
#include "composite/convolution.h"
#include "composite/creation.h"
#include "composite/einsum.h"
#include "composite/indexing.h"
#include "composite/matmul.h"
#include "composite/movement.h"
#include "composite/normalization.h"
#include "composite/pooling.h"
#include "composite/promotion.h"
#include "composite/random.h"
#include "composite/recurrent.h"
#include "composite/reduction.h"
#include "composite/resize.h"
#include "composite/update.h"
