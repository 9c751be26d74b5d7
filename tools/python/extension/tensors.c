// Building tensors, asking about them, and computing them.
#include "arrays.h"
#include "convert.h"
#include "interrupt.h"
#include "program.h"

// ---- Building ----

// From (name, value), where the value is an int, a float or text. NULL after raising.
static tg_attribute *read_attribute(Visit *visit, PyObject *pair) {
  const char *name, *text;
  PyObject *value;
  int64_t integer;
  if (!unpack(visit, pair, "sO", &name, &value)) return NULL;
  if (PyFloat_Check(value)) return tg_attribute_number(visit->context, name, PyFloat_AsDouble(value));
  if (PyLong_Check(value))
    return unpack(visit, pair, "sl", &name, &integer) ? tg_attribute_integer(visit->context, name, integer)
                                                      : NULL;
  return unpack(visit, pair, "ss", &name, &text) ? tg_attribute_text(visit->context, name, text) : NULL;
}

static PyObject *apply(Visit *visit) {
  const char *op;
  Tensors operands;
  PyObject *pairs;
  Position position;
  bool is_custom;
  if (!ARGUMENTS(visit, "sbTOp", &op, &is_custom, &operands, &pairs, &position) || PyTuple_Size(pairs) < 0)
    return NULL;
  int count = (int)PyTuple_Size(pairs);
  tg_attribute **attributes = (tg_attribute **)visit_allocate(visit, count, sizeof(tg_attribute *));
  for (int i = 0; attributes && i < count; i++) {
    attributes[i] = read_attribute(visit, PyTuple_GetItem(pairs, i));
    if (!attributes[i]) return NULL;
  }
  if (!attributes) return NULL;
  // A variable computes its first values. The others are too quick to be worth a wait for the GIL.
  PyThreadState *thread = strcmp(op, "variable") == 0 ? PyEval_SaveThread() : NULL;
  const tg_op *own = is_custom ? NULL : tg_op_find(op);
  tg_tensor *first = own ? tg_op_apply(visit->context, own, operands.items, operands.count, attributes, count)
                         : tg_apply(visit->context, op, operands.items, operands.count, attributes, count);
  if (thread) PyEval_RestoreThread(thread);
  return from_results(visit, first, position);
}

static PyObject *constant(Visit *visit) {
  tg_array array;
  bool shares;
  Position position;
  if (!ARGUMENTS(visit, "abp", &array, &shares, &position)) return NULL;
  if (!shares) return from_results(visit, tg_constant(visit->context, array), position);
  Py_INCREF(array.owner);
  array.release = release_object;
  return from_results(visit, tg_constant_shared(visit->context, array), position);
}

static PyObject *literal_dtype(Visit *visit) {
  Tensors partners;
  if (!ARGUMENTS(visit, "T", &partners)) return NULL;
  return text_from_name(tg_dtype_name(tg_literal_dtype(partners.items, partners.count)));
}

static PyObject *named(Visit *visit) {
  tg_tensor *tensor;
  const char *name;
  return ARGUMENTS(visit, "ts", &tensor, &name) ? from_tensor(visit, tg_named(tensor, name)) : NULL;
}

static PyObject *seed(Visit *visit) {
  PyObject *number;
  uint64_t value;
  if (!ARGUMENTS(visit, "O", &number) || !PyArg_Parse(number, "K", &value)) return NULL;
  WITHOUT_GIL(tg_context_seed(visit->context, value));
  Py_RETURN_NONE;
}

// ---- Asking ----

// An int, or else text.
static PyObject *from_size(Visit *visit, const tg_expr *size) {
  int64_t value;
  if (tg_expr_status(size, &visit->error)) return NULL;
  return tg_expr_is_constant(size, &value) ? PyLong_FromLongLong(value) : text_from_name(tg_expr_text(size));
}

static PyObject *simplify(Visit *visit) {
  const char *text;
  return ARGUMENTS(visit, "s", &text) ? from_size(visit, tg_expr_parse(visit->context, text)) : NULL;
}

static PyObject *describe(Visit *visit) {
  tg_tensor *tensor;
  if (!ARGUMENTS(visit, "t", &tensor)) return NULL;
  PyObject *shape = PyList_New(0);
  for (int axis = 0; shape && axis < tg_tensor_rank(tensor); axis++)
    shape = list_append(shape, from_size(visit, tg_tensor_size(tensor, axis)));
  if (!shape) return NULL;
  const char *name = tg_tensor_name(tensor);
  return Py_BuildValue("sNNsN", tg_dtype_name(tg_tensor_dtype(tensor)), shape,
                       name ? text_from_name(name) : Py_NewRef(Py_None), tg_tensor_op(tensor),
                       PyBool_FromLong(tg_is_variable(tensor)));
}

static PyObject *operands_of(Visit *visit) {
  tg_tensor *tensor;
  if (!ARGUMENTS(visit, "t", &tensor)) return NULL;
  PyObject *found = PyList_New(0);
  for (int i = 0; found && i < tg_tensor_operand_count(tensor); i++) {
    tg_tensor *operand = tg_tensor_operand(tensor, i);
    found = list_append(found, operand ? from_tensor(visit, operand) : Py_NewRef(Py_None));
  }
  return found;
}

// Its name, its text, and its floats or sizes.
static PyObject *from_attribute(Visit *visit, const tg_attribute *attribute) {
  PyObject *items = PyList_New(0);
  for (int i = 0; items && i < tg_attribute_count(attribute); i++) {
    tg_expr *size = tg_attribute_as_expr(attribute, i);
    items = list_append(items, tg_expr_status(size, NULL)
                                   ? PyFloat_FromDouble(tg_attribute_as_number(attribute, i))
                                   : from_size(visit, size));
  }
  if (!items) return NULL;
  return Py_BuildValue("sNN", tg_attribute_name(attribute),
                       text_from_name(tg_attribute_value_text(attribute)), items);
}

static PyObject *attributes_of(Visit *visit) {
  tg_tensor *tensor;
  if (!ARGUMENTS(visit, "t", &tensor)) return NULL;
  PyObject *found = PyList_New(0);
  const tg_attribute *attribute;
  for (int i = 0; found && (attribute = tg_tensor_attribute(tensor, i)); i++)
    found = list_append(found, from_attribute(visit, attribute));
  return found;
}

// The inputs, or the variables, that the tensors descend from.
static PyObject *find_sources(Visit *visit) {
  Tensors tensors;
  bool wants_variables;
  if (!ARGUMENTS(visit, "Tb", &tensors, &wants_variables)) return NULL;
  __auto_type find = wants_variables ? tg_find_variables : tg_find_inputs;
  int count = find(tensors.items, tensors.count, NULL, 0);
  tg_tensor **found = count < 0 ? NULL : (tg_tensor **)visit_allocate(visit, count, sizeof(tg_tensor *));
  if (!found || find(tensors.items, tensors.count, found, count) < 0) return PyErr_NoMemory();
  return from_tensors(visit, found, count);
}

static PyObject *statistics(Visit *visit) {
  PyObject *pairs = PyList_New(0);
  for (tg_context_statistic_kind i = 0; pairs && tg_context_statistic_name(i); i++)
    pairs = list_append(pairs, Py_BuildValue("sL", tg_context_statistic_name(i),
                                             (long long)tg_context_statistic(visit->context, i)));
  return pairs;
}

// ---- Computing ----

static PyObject *realize(Visit *visit) {
  Tensors tensors;
  Bindings symbols;
  Position position;
  if (!ARGUMENTS(visit, "TBp", &tensors, &symbols, &position)) return NULL;
  tg_realize_options options = {
      .size = sizeof options, .symbols = symbols.items, .symbol_count = symbols.count};
  Run run = {.context = visit->context};
  run_begin(&run);
  tg_tensor *first = tg_realize_all(tensors.items, tensors.count, &options);
  run_end(&run);
  return from_results(visit, first, position);
}

static bool read_values(Visit *visit, tg_tensor *tensor, const tg_read_options *options, tg_array *array) {
  Run run = {.context = visit->context};
  run_begin(&run);
  tg_status status = tg_tensor_read_with(tensor, options, array, &visit->error);
  run_end(&run);
  return !status;
}

static PyObject *to_numpy(Visit *visit) {
  tg_tensor *tensor;
  tg_read_options options = {.size = sizeof options};
  tg_array array;
  bool is_read = ARGUMENTS(visit, "tbb", &tensor, &options.skip_assignments, &options.share) &&
                 read_values(visit, tensor, &options, &array);
  return is_read ? numpy_from_array(&array) : NULL;
}

static PyObject *to_dlpack(Visit *visit) {
  tg_tensor *tensor;
  bool is_versioned;
  tg_read_options options = {.size = sizeof options};
  tg_array array;
  bool is_read = ARGUMENTS(visit, "tbb", &tensor, &is_versioned, &options.share) &&
                 read_values(visit, tensor, &options, &array);
  return is_read ? capsule_from_array(&array, is_versioned, options.share) : NULL;
}

static PyObject *compile(Visit *visit) {
  PyObject *function;
  Tensors inputs, outputs;
  tg_compile_options options = {.size = sizeof options};
  int64_t memory_limit;
  if (!ARGUMENTS(visit, "OTTissblss", &function, &inputs, &outputs, &options.threads, &options.cpu,
                 &options.facts, &options.forbid_variants, &memory_limit, &options.quantize, &options.device))
    return NULL;
  options.memory_limit = (size_t)memory_limit;
  if (!PyObject_TypeCheck(function, program_type)) return PyErr_Format(PyExc_TypeError, "expected a program");
  tg_program *program;
  WITHOUT_GIL(program = tg_compile(inputs.items, inputs.count, outputs.items, outputs.count, &options,
                                   &visit->error));
  return program && program_adopt((Program *)function, program) ? Py_NewRef(Py_None) : NULL;
}

Visitor tensor_visitors[] = {
    VISITOR(apply),      VISITOR(constant),    VISITOR(literal_dtype), VISITOR(named),
    VISITOR(seed),       VISITOR(simplify),    VISITOR(describe),      VISITOR(find_sources),
    VISITOR(statistics), VISITOR(realize),     VISITOR(to_numpy),      VISITOR(to_dlpack),
    VISITOR(compile),    VISITOR(operands_of), VISITOR(attributes_of), {.function = NULL}};
