// Lists the ONNX operators that import supports.
#include "onnx/operator.h"
#include "tgjit/onnx.h"

const char *tg_onnx_operator_name(int index) {
  const Operator *row = operator_at(index);
  return row ? row->name : NULL;
}

const char *tg_onnx_operator_attributes(int index) {
  const Operator *row = operator_at(index);
  return row ? row->attributes : NULL;
}
