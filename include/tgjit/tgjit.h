/* All of tgjit's public interface. */
#ifndef TGJIT_TGJIT_H
#define TGJIT_TGJIT_H

#include "tgjit/core.h"
#include "tgjit/expr.h"
#include "tgjit/io.h"
#include "tgjit/onnx.h"
#include "tgjit/ops.h"
#include "tgjit/program.h"
#include "tgjit/tensor.h"
#include "tgjit/view.h"

#endif
