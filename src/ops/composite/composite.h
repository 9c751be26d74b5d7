// The operations that users know, each a short composition of primitives. They follow NumPy: operands
// broadcast and are promoted, and negative axes count from the end. Bad arguments raise.
#pragma once

#include "ops/composite/activation.h"
#include "ops/composite/arithmetic.h"
#include "ops/composite/attention.h"
#include "ops/composite/convolution.h"
#include "ops/composite/creation.h"
#include "ops/composite/einsum.h"
#include "ops/composite/indexing.h"
#include "ops/composite/loss.h"
#include "ops/composite/matmul.h"
#include "ops/composite/movement.h"
#include "ops/composite/normalization.h"
#include "ops/composite/pooling.h"
#include "ops/composite/promotion.h"
#include "ops/composite/random.h"
#include "ops/composite/recurrent.h"
#include "ops/composite/reduction.h"
#include "ops/composite/resize.h"
#include "ops/composite/trigonometry.h"
#include "ops/composite/update.h"
