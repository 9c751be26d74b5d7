/* All of tgjit's public interface. */
#ifndef TGJIT_TGJIT_H
#define TGJIT_TGJIT_H

#include "tgjit/cache.h"
#include "tgjit/control.h"
#include "tgjit/core.h"
#include "tgjit/custom.h"
#include "tgjit/device.h"
#include "tgjit/display.h"
#include "tgjit/export.h"
#include "tgjit/expr.h"
#include "tgjit/io.h"
#include "tgjit/lazy.h"
#include "tgjit/onnx.h"
#include "tgjit/onnx_graph.h"
#include "tgjit/ops.h"
#include "tgjit/program.h"
#include "tgjit/quantization.h"
#include "tgjit/ranks.h"
#include "tgjit/runtime.h"
#include "tgjit/stream.h"
#include "tgjit/tensor.h"
#include "tgjit/tracing.h"
#include "tgjit/training.h"
#include "tgjit/variable.h"
#include "tgjit/view.h"

#endif
