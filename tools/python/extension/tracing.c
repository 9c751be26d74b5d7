// What tracing a function asks about sizes and scalars.
#include "convert.h"

static PyObject *set_examples(Visit *visit) {
  Bindings examples;
  if (!ARGUMENTS(visit, "B", &examples)) return NULL;
  return tg_context_set_examples(visit->context, examples.items, examples.count, &visit->error)
             ? NULL
             : Py_NewRef(Py_None);
}

static PyObject *example_guards(Visit *visit) {
  PyObject *list = PyList_New(0);
  for (int i = 0; list && tg_context_example_guard(visit->context, i); i++)
    list = list_append(list, text_from_name(tg_context_example_guard(visit->context, i)));
  return list;
}

static PyObject *evaluate(Visit *visit) {
  const char *text;
  Bindings symbols;
  int64_t value;
  if (!ARGUMENTS(visit, "sB", &text, &symbols) ||
      tg_expr_evaluate(tg_expr_parse(visit->context, text), symbols.items, symbols.count, &value,
                       &visit->error))
    return NULL;
  return PyLong_FromLongLong(value);
}

// None for a tensor that is no expression.
static PyObject *as_expression(Visit *visit) {
  tg_tensor *tensor;
  if (!ARGUMENTS(visit, "t", &tensor)) return NULL;
  const tg_expr *expr = tg_tensor_as_expr(tensor);
  return tg_expr_status(expr, NULL) ? Py_NewRef(Py_None) : text_from_name(tg_expr_text(expr));
}

static PyObject *is_scalar(Visit *visit) {
  tg_tensor *tensor;
  return ARGUMENTS(visit, "t", &tensor) ? PyBool_FromLong(tg_is_scalar(tensor)) : NULL;
}

Visitor tracing_visitors[] = {VISITOR(set_examples),  VISITOR(example_guards), VISITOR(evaluate),
                              VISITOR(as_expression), VISITOR(is_scalar),      {.function = NULL}};
