// The functions of Python and NumPy that are no operations of the library.
#include <math.h>
#include <string.h>

#include "../terminal.h"
#include "commands.h"
#include "evaluate.h"

// ---- Tensors and sizes ----

static Value *builtin_array(Session *session, Value **given) {
  if (is_given(given[1])) return to_tensor_of(session, given[0], to_dtype(session, given[1]));
  if (!is_scalar(given[0]) || given[0]->kind == VALUE_BOOL) return to_tensor(session, given[0]);
  return to_tensor_of(session, given[0], given[0]->kind == VALUE_NUMBER ? TG_F32 : TG_I64);
}

static Value *builtin_rand(Session *session, Value **given) {
  bool is_listed = given[0]->count == 1 && is_sequence(given[0]->items[0]);
  return operate(session, "uniform", is_listed ? given[0]->items[0] : given[0], NULL);
}

static Value *builtin_seed(Session *session, Value **given) {
  tg_context_seed(session->context, (uint64_t)to_integer(session, given[0]));
  return none_value(session);
}

static Value *builtin_symbol(Session *session, Value **given) {
  return declare_symbol(session, to_text(session, given[0]));
}

static Value *builtin_realize(Session *session, Value **given) {
  Value *result = compute(session, to_tensor(session, given[0]));
  result->lineage = (Lineage){0};
  return result;
}

static Value *builtin_item(Session *session, Value **given) { return to_item(session, given[0]); }

static Value *extreme_of_two(Session *session, Value *a, Value *b, bool is_max) {
  if (is_numeric(a) && is_numeric(b))
    return apply_binary(session, is_max ? OPERATOR_GREATER : OPERATOR_LESS, b, a, AS_VALUE)->integer ? b : a;
  if (!is_integral(a) || !is_integral(b)) return operate(session, is_max ? "maximum" : "minimum", a, b, NULL);
  return size_value(session, (is_max ? tg_expr_max : tg_expr_min)(to_expr(session, a), to_expr(session, b)));
}

// Python's between numbers, sizes or tensors; NumPy's along the axes of one tensor.
static Value *extreme(Session *session, Value **given, bool is_max) {
  const Value *values = given[0];
  bool compares = values->count > 1 && !given[1]->count &&
                  (is_scalar(values->items[0]) || values->items[1]->kind == VALUE_TENSOR);
  if (!compares)
    return call_operation(session, tg_op_find(is_max ? "max" : "min"), (Arguments){given[0], given[1], NULL});
  Value *best = values->items[0];
  for (int i = 1; i < values->count; i++) best = extreme_of_two(session, best, values->items[i], is_max);
  return best;
}

static Value *builtin_min(Session *session, Value **given) { return extreme(session, given, false); }
static Value *builtin_max(Session *session, Value **given) { return extreme(session, given, true); }

// ---- Conversions ----

static Value *builtin_int(Session *session, Value **given) {
  Value *value = to_item(session, given[0]);
  if (value->kind != VALUE_NUMBER) return integer_value(session, to_integer(session, value));
  if (!(fabs(value->number) < 0x1p63)) refuse(session, "%g is no 64-bit integer", value->number);
  return integer_value(session, (int64_t)value->number);
}

static Value *builtin_float(Session *session, Value **given) {
  return number_value(session, to_number(session, given[0]));
}
static Value *builtin_bool(Session *session, Value **given) {
  return bool_value(session, to_truth(session, given[0]));
}
static Value *builtin_list(Session *session, Value **given) {
  return to_items(session, given[0], VALUE_LIST);
}
static Value *builtin_tuple(Session *session, Value **given) {
  return to_items(session, given[0], VALUE_TUPLE);
}

static Value *builtin_str(Session *session, Value **given) {
  return text_value(session, VALUE_TEXT, value_text(session, given[0], false));
}

static Value *builtin_type(Session *session, Value **given) {
  const char *article = kind_text(given[0]),
             *name = strchr(article, ' ') ? strchr(article, ' ') + 1 : article;
  return text_value(session, VALUE_TEXT,
                    given[0]->kind == VALUE_INTEGER ? "int"
                    : given[0]->kind == VALUE_TEXT  ? "str"
                                                    : name);
}

// ---- Sequences ----

static Value *builtin_len(Session *session, Value **given) {
  if (given[0]->kind == VALUE_TENSOR) return size_value(session, tg_tensor_size(given[0]->tensor, 0));
  return integer_value(session, item_count(session, given[0]));
}

static Value *builtin_range(Session *session, Value **given) {
  int64_t first = to_integer(session, given[0]),
          step = is_given(given[2]) ? to_integer(session, given[2]) : 1;
  if (step == 0) refuse(session, "a range's step cannot be 0");
  Value *range = value_new(session, VALUE_RANGE);
  container_add(range, integer_value(session, is_given(given[1]) ? first : 0));
  container_add(range, integer_value(session, is_given(given[1]) ? to_integer(session, given[1]) : first));
  return container_add(range, integer_value(session, step));
}

static Value *builtin_zip(Session *session, Value **given) {
  const Value *sequences = given[0];
  Value *rows = value_new(session, VALUE_LIST);
  for (int64_t row = 0; sequences->count; row++) {
    check_interrupt(session);
    for (int i = 0; i < sequences->count; i++)
      if (row >= item_count(session, sequences->items[i])) return rows;
    Value *tuple = value_new(session, VALUE_TUPLE);
    for (int i = 0; i < sequences->count; i++)
      container_add(tuple, item_at(session, sequences->items[i], row));
    container_add(rows, tuple);
  }
  return rows;
}

static Value *builtin_append(Session *session, Value **given) {
  if (given[0]->kind != VALUE_LIST)
    refuse(session, "append takes a list, and got %s; concat joins tensors", kind_text(given[0]));
  check_no_cycle(session, given[0], given[1]);
  note_binding(session, given[1], NULL);
  container_add(given[0], given[1])->is_typed = false;
  return none_value(session);
}

// ---- The session ----

static Value *builtin_print(Session *session, Value **given) {
  Writer *writer = writer_new(session);
  const char *separator = is_given(given[1]) ? to_text(session, given[1]) : " ";
  for (int i = 0; i < given[0]->count; i++)
    fprintf(writer->stream, "%s%s", i ? separator : "", value_text(session, given[0]->items[i], false));
  fputs(is_given(given[2]) ? to_text(session, given[2]) : "\n", writer->stream);
  write_text(stdout, writer_text(writer));
  fflush(stdout);
  return none_value(session);
}

static Value *builtin_exit(Session *session, Value **given) {
  quit(session, is_given(given[0]) ? (int)(to_integer(session, given[0]) & 255) : 0);
}

const Builtin general_builtins[] = {
    {"array", "values, dtype=None", builtin_array,
     "A tensor from a number or nested lists; floats are f32 by default."},
    {"rand", "*shape", builtin_rand, "Uniform f32 random numbers in [0, 1)."},
    {"seed", "seed", builtin_seed, "Starts the random numbers afresh."},
    {"symbol", "name", builtin_symbol, "The symbolic size of this name, which each call gives a value."},
    {"realize", "x", builtin_realize, "A constant with the present values of x, and no history."},
    {"item", "x", builtin_item, "The only element of a tensor, as a number."},
    {"min", "*values, **options", builtin_min,
     "min(x, axis, keepdims) of a tensor, or the least of numbers, sizes or tensors."},
    {"max", "*values, **options", builtin_max,
     "max(x, axis, keepdims) of a tensor, or the greatest of numbers, sizes or tensors."},
    {"int", "x", builtin_int, "A number, or a tensor's only element, rounded towards 0."},
    {"float", "x", builtin_float, "A number, or a tensor's only element, as a float."},
    {"bool", "x", builtin_bool, "Whether a value counts as true."},
    {"list", "sequence", builtin_list, "The items of a sequence, in a list."},
    {"tuple", "sequence", builtin_tuple, "The items of a sequence, in a tuple."},
    {"str", "x", builtin_str, "What print would write."},
    {"type", "x", builtin_type, "A value's kind as a string, such as \"tensor\", \"int\" or \"size\"."},
    {"len", "sequence", builtin_len, "The number of items, or the size of a tensor's first axis."},
    {"range", "start, stop=None, step=1", builtin_range, "The integers from start, or 0, up to stop."},
    {"zip", "*sequences", builtin_zip, "A list of tuples, with an item of each sequence in each."},
    {"append", "list, item", builtin_append, "Adds an item to the end of a list."},
    {"print", "*values, sep=space, end=newline", builtin_print, "Writes values on a line."},
    {"help", "subject=None", builtin_help, "What :help says, in general or about a function."},
    {"exit", "status=0", builtin_exit, "Ends the session."},
    {0},
};
