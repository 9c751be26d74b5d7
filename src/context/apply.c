// Applies an entry of the table: the one boundary between the public builders and the graph.
#include <inttypes.h>

#include "base/integer.h"
#include "context/expr.h"
#include "context/operation.h"
#include "ops/marker.h"

// Attributes come by position from the typed functions, and by name from tg_apply.
typedef struct {
  tg_context *context;
  const tg_op *op;  // NULL for an unknown name
  const char *name;
  tg_tensor *const *operands;
  int operand_count;
  const Attribute *given;
  int given_count;
  tg_attribute *const *attributes;
  int attribute_count;
  const void *data;
} Request;

// ---- Operands ----

static void read_operands(Application *application, const Request *request) {
  const tg_op *op = application->op;
  int named = operand_name_count(op), count = request->operand_count;
  check_list(request->operands, count, "operands");
  if (count > named && !op->is_variadic)
    raise_error(TG_ERROR_ARGUMENT, "expected at most %d operands, got %d", named, count);
  application->operand_count = max_int(count, op->is_variadic ? tg_op_required_operands(op) : named);
  application->operands = NEW_ARRAY(&request->context->arena, Node *, application->operand_count);
  for (int i = 0; i < application->operand_count; i++) {
    const tg_tensor *operand = i < count ? request->operands[i] : NULL;
    const char *role = op->operands[i < named ? i : named - 1];
    if (!operand && (op->is_variadic || i < tg_op_required_operands(op)))
      raise_error(TG_ERROR_ARGUMENT, "the operand '%s' is NULL or missing", role);
    if (operand && operand->context != request->context)
      raise_error(TG_ERROR_ARGUMENT, "the operand '%s' belongs to another context", role);
    application->operands[i] = operand ? operand->node : NULL;
    layer_add_input(application->graph, application->graph->layer,
                    operand ? tensor_source(operand) : (LayerInput){0});
  }
}

// ---- Weak scalars ----

static bool is_promoted(const tg_op *op, const Request *request, int operand) {
  return request->operands[operand] && op->scalars != SCALARS_APART &&
         !(op->apart >> min_i64(operand, 31) & 1);
}

// The dtype of the operands that have one of their own; bool if there are none.
static tg_dtype partner_dtype(const tg_op *op, const Request *request) {
  tg_dtype dtype = TG_BOOL;
  for (int i = 0; i < request->operand_count; i++)
    if (is_promoted(op, request, i) && !request->operands[i]->is_weak)
      dtype = promote_dtypes(dtype, request->operands[i]->node->dtype);
  return dtype;
}

// A size is held to what a number of its value would be.
static void require_fit(const Node *scalar, tg_dtype dtype) {
  Graph *graph = scalar->graph;
  Expr size = node_formula(scalar);
  if (!size || dtype == TG_I64) return;
  Expr fits = expr_less_equal(graph_integer(graph, scalar_lowest(dtype).i), size);
  if (dtype != TG_U64)
    fits = expr_and(fits, expr_less_equal(size, graph_integer(graph, scalar_highest(dtype).i)));
  require(graph_conditions(graph), fits, "the scalar %s must fit in %s", expr_brief(&graph->arena, size),
          dtype_name(dtype));
}

static Node *take_dtype(Node *scalar, tg_dtype partner, bool as_float) {
  if (dtype_is_float(partner)) return op_cast(scalar, partner);
  if (as_float || dtype_is_float(scalar->dtype)) return op_cast(scalar, TG_F32);
  if (partner == TG_BOOL) return scalar;
  Scalar value;
  if (node_uniform_value(scalar, &value) &&
      (value.i < scalar_lowest(partner).i || (value.i > 0 && value.u > scalar_highest(partner).u)))
    raise_error(TG_ERROR_DTYPE, "the scalar %" PRId64 " does not fit in %s", value.i, dtype_name(partner));
  require_fit(scalar, partner);
  return op_cast(scalar, partner);
}

// Returns whether the result is weak itself.
static bool settle_scalars(Application *application, const Request *request) {
  const tg_op *op = application->op;
  if (op->scalars == SCALARS_MAKE) return true;
  bool is_real = op->scalars == SCALARS_REAL, stay_weak = op->scalars == SCALARS_STAY || is_real;
  for (int i = 0; i < request->operand_count; i++)
    if (request->operands[i] && !request->operands[i]->is_weak) stay_weak = false;
  for (int i = 0; i < request->operand_count; i++) {
    if (!is_promoted(op, request, i) || !request->operands[i]->is_weak) continue;
    Node **scalar = &application->operands[i];
    if (!stay_weak)
      *scalar = take_dtype(*scalar, partner_dtype(op, request), is_real);
    else if (is_real)
      *scalar = op_cast(*scalar, TG_F64);
  }
  return stay_weak;
}

// ---- Attributes ----

static void place_attributes(const tg_op *op, const Request *request, Attribute *given) {
  check_list(request->attributes, request->attribute_count, "attributes");
  for (int i = 0; i < request->attribute_count; i++) {
    Attribute attribute = unwrap_attribute(request->context, request->attributes[i]);
    int place = find_parameter(op, attribute.name);
    if (place < 0) raise_error(TG_ERROR_ARGUMENT, "there is no attribute '%s'", attribute.name);
    if (!is_left_out(given[place])) raise_error(TG_ERROR_ARGUMENT, "'%s' is given twice", attribute.name);
    given[place] = attribute;
  }
}

// Returns whether the axis is None.
static bool read_attributes(Application *application, const Request *request) {
  const tg_op *op = application->op;
  Attribute given[MAX_ATTRIBUTES] = {0};
  for (int i = 0; i < request->given_count; i++) given[i] = request->given[i];
  place_attributes(op, request, given);
  bool is_flat = false;
  for (int i = 0; tg_op_attribute_name(op, i); i++) {
    static const int64_t first_axis = 0;
    const Parameter *parameter = &op->attributes[i];
    bool is_none = is_no_axis(parameter, given[i]);
    application->values[i] =
        read_attribute(request->context, parameter, is_none ? given_integers(&first_axis, 1) : given[i]);
    record_attribute(application->graph, parameter, is_none ? given[i] : application->values[i]);
    is_flat |= is_none;
  }
  return is_flat;
}

// ---- Results ----

void add_result(Application *use, Node *result) { PUSH(&use->graph->arena, &use->further_results, result); }

static void record_result(const Application *application, Node *node, bool is_weak) {
  if (node->shape.rank > TG_MAX_RANK)
    raise_error(TG_ERROR_LIMIT, "the result's rank, %d, is above the limit of %d", node->shape.rank,
                TG_MAX_RANK);
  Layer *layer = application->graph->layer;
  if (!node_is_own(node, layer)) node = op_marker(node);
  layer_add_result(application->graph, layer,
                   (LayerResult){node, .is_weak = is_weak && node->dtype != TG_BOOL});
}

static tg_tensor *build(const Request *request) {
  Application application = {request->op, request->context, .data = request->data,
                             .graph = request->context->graph, .tensors = request->operands};
  if (!application.op) raise_error(TG_ERROR_ARGUMENT, "there is no such operation");
  Layer *layer = graph_begin_layer(application.graph, request->name, NULL, (SourcePosition){0});
  layer->origin.seed = request->context->seed;
  layer->origin.draw = request->context->draws;
  read_operands(&application, request);
  bool is_flat = read_attributes(&application, request);
  bool is_weak = settle_scalars(&application, request);
  record_result(&application, (is_flat ? build_flattened : application.op->build)(&application), is_weak);
  FOR_EACH (further, &application.further_results) record_result(&application, *further, false);
  graph_check_room(application.graph, 0);

  tg_tensor *result = tensor_new(request->context, (LayerInput){layer, 0}, layer->name);
  result->awaits_position = true;
  return result;
}

// ---- The boundary ----

// Puts "matmul(f32[n, 3], f32[4, 5])" before the message, if there is memory for that.
static void name_culprit(const Request *request, tg_error *error) {
  enum { MOST_SHOWN = 5 };
  Trap trap;
  if (TRAPPED(&trap, NULL)) return;
  Text types = {.arena = &request->context->arena};
  for (int i = 0; request->operands && i < request->operand_count && i <= MOST_SHOWN; i++) {
    const tg_tensor *operand = request->operands[i];
    if (!operand || operand->context != request->context) continue;
    text_append(&types, "%s%s", types.length ? ", " : "(",
                i < MOST_SHOWN ? node_type_text(operand->node) : "...");
  }
  prefix_error(error, "%s%s%s", request->name ? request->name : "NULL", text_string(&types),
               types.length ? ")" : "");
  trap_leave(&trap);
}

static tg_tensor *try_building(const Request *request, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return NULL;
  tg_tensor *result = build(request);
  trap_leave(&trap);
  return result;
}

static tg_tensor *build_once(const Request *request, tg_error *error) {
  tg_context *context = request->context;
  Graph *graph = context->graph;
  uint64_t draws = context->draws;
  Node *open_while = graph->open_while;
  Layer *checker = graph->checker;
  context->builders++;
  tg_tensor *result = try_building(request, error);
  context->builders--;
  if (!result) context->draws = draws;
  graph->open_while = open_while;
  graph->checker = checker;
  return result;
}

static tg_tensor *build_or_poison(const Request *request) {
  tg_error error;
  tg_tensor *result = build_once(request, &error);
  if (!result && error.code == TG_ERROR_MEMORY && context_make_room(request->context))
    result = build_once(request, &error);
  if (result) return result;
  name_culprit(request, &error);
  return tensor_poisoned(request->context, &error);
}

static tg_tensor *apply(Request request) {
  if (request.op) request.name = request.op->name;
  for (int i = 0; request.operands && i < request.operand_count; i++) {
    const tg_tensor *operand = request.operands[i];
    if (operand && operand->error) return tensor_pass_on(operand);
    if (operand && !request.context) request.context = operand->context;
  }
  return request.context ? build_or_poison(&request) : tensor_poisoned(NULL, NULL);
}

tg_tensor *apply_named(tg_context *context, const char *name, tg_tensor *const *operands, int operand_count,
                       tg_attribute *const *attributes, int attribute_count) {
  return apply((Request){context, tg_op_find(name), name, operands, operand_count, NULL, 0, attributes,
                         attribute_count});
}

tg_tensor *tg_op_apply(tg_context *context, const tg_op *op, tg_tensor *const *operands, int operand_count,
                       tg_attribute *const *attributes, int attribute_count) {
  return apply((Request){context, op, NULL, operands, operand_count, NULL, 0, attributes, attribute_count});
}

tg_tensor *apply_with(tg_context *context, const tg_op *op, const void *data, tg_tensor *const *operands,
                      int operand_count, const Attribute *given, int given_count) {
  return apply((Request){context, op, NULL, operands, operand_count, given, given_count, .data = data});
}

tg_tensor *apply_op(const tg_op *op, tg_tensor *const *operands, int operand_count, const Attribute *given,
                    int given_count) {
  return apply_with(NULL, op, NULL, operands, operand_count, given, given_count);
}

tg_tensor *apply_source(tg_context *context, const tg_op *op, const Attribute *given, int given_count) {
  return apply_with(context, op, NULL, NULL, 0, given, given_count);
}

static tg_tensor **joined(tg_context *context, tg_tensor *const *first, int first_count,
                          tg_tensor *const *rest, int rest_count, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return NULL;
  check_list(rest, rest_count, "operands");
  tg_tensor **all = NEW_ARRAY(&context->arena, tg_tensor *, (size_t)first_count + (size_t)rest_count);
  for (int i = 0; i < first_count; i++) all[i] = first[i];
  for (int i = 0; i < rest_count; i++) all[first_count + i] = rest[i];
  trap_leave(&trap);
  return all;
}

tg_tensor *apply_op_to_list(const tg_op *op, tg_tensor *const *first, int first_count, tg_tensor *const *rest,
                            int rest_count, const Attribute *given, int given_count) {
  if (!first[0] || first[0]->error) return tensor_pass_on(first[0]);
  tg_error error;
  tg_tensor **all = joined(first[0]->context, first, first_count, rest, rest_count, &error);
  return all ? apply_op(op, all, first_count + rest_count, given, given_count)
             : tensor_poisoned(first[0]->context, &error);
}

tg_tensor *refuse_options(const tg_op *op, const tg_tensor *operand) {
  if (!operand || operand->error) return tensor_pass_on(operand);
  tg_error error;
  set_error(&error, TG_ERROR_ARGUMENT,
            "%s: the options' size is not set, or they use fields that this version lacks", op->name);
  return tensor_poisoned(operand->context, &error);
}
