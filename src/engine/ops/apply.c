// Applies an entry of the table: the one boundary between the public builders and the graph.
#include <inttypes.h>
#include <string.h>

#include "engine/ops/custom.h"
#include "engine/ops/ops.h"
#include "engine/symbolic/expr.h"
#include "ops/tap.h"

// Attributes come by position from the typed functions, and by name from tg_apply.
typedef struct {
  tg_context *context;
  const char *name;
  tg_tensor *const *operands;
  int operand_count;
  const Given *given;
  int given_count;
  tg_attribute *const *attributes;
  int attribute_count;
  const tg_op *unlisted;
  const void *data;
} Request;

// ---- Operands ----

static void read_operands(Application *application, const Request *request) {
  const tg_op *op = application->op;
  int named = operand_name_count(op), count = request->operand_count;
  check_list(request->operands, count, "operands");
  if (count > named && !op->is_variadic)
    raise_error(TG_ERROR_ARGUMENT, "expected at most %d operands, got %d", named, count);
  application->operand_count = count > named ? count : named;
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
  return request->operands[operand] && !(operand < MAX_OPERANDS && (op->apart >> operand) & 1);
}

// The dtype of the operands that have one of their own; bool if there are none.
static tg_dtype partner_dtype(const tg_op *op, const Request *request) {
  tg_dtype dtype = TG_BOOL;
  for (int i = 0; i < request->operand_count; i++)
    if (is_promoted(op, request, i) && !request->operands[i]->is_weak)
      dtype = promote_dtypes(dtype, request->operands[i]->node->dtype);
  return dtype;
}

static Node *take_dtype(Node *scalar, tg_dtype partner, bool as_float) {
  if (dtype_is_float(partner)) return op_cast(scalar, partner);
  if (as_float || dtype_is_float(scalar->dtype)) return op_cast(scalar, TG_F32);
  if (partner == TG_BOOL) return scalar;
  Scalar value;
  if (node_uniform_value(scalar, &value) &&
      (value.i < scalar_lowest(partner).i || (value.i > 0 && value.u > scalar_highest(partner).u)))
    raise_error(TG_ERROR_DTYPE, "the scalar %" PRId64 " does not fit in %s", value.i, dtype_name(partner));
  return op_cast(scalar, partner);
}

// Returns whether the result is weak itself.
static bool settle_scalars(Application *application, const Request *request) {
  const tg_op *op = application->op;
  bool stay_weak = op->scalars != SCALARS_SETTLE, is_real = op->scalars == SCALARS_REAL;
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

static int find_attribute(const tg_op *op, const char *name) {
  for (int i = 0; tg_op_attribute_name(op, i); i++)
    if (strcmp(op->attributes[i].name, name) == 0) return i;
  raise_error(TG_ERROR_ARGUMENT, "there is no attribute '%s'", name);
}

static void place_attributes(const tg_op *op, const Request *request, Given *given) {
  check_list(request->attributes, request->attribute_count, "attributes");
  for (int i = 0; i < request->attribute_count; i++) {
    const tg_attribute *attribute = request->attributes[i];
    if (attribute && attribute->error) raise_again(attribute->error);
    if (!attribute || attribute->context != request->context)
      raise_error(TG_ERROR_ARGUMENT, "an attribute is NULL or belongs to another context");
    Given *place = &given[find_attribute(op, attribute->name)];
    if (place->form != FORM_NONE) raise_error(TG_ERROR_ARGUMENT, "'%s' is given twice", attribute->name);
    *place = attribute->given;
  }
}

static void read_attributes(Application *application, const Request *request) {
  const tg_op *op = application->op;
  Given given[MAX_ATTRIBUTES] = {0};
  for (int i = 0; i < request->given_count; i++) given[i] = request->given[i];
  place_attributes(op, request, given);
  for (int i = 0; tg_op_attribute_name(op, i); i++) {
    application->values[i] = read_attribute(request->context, &op->attributes[i], given[i]);
    record_attribute(application->graph, &op->attributes[i], application->values[i]);
  }
}

// ---- Results ----

void add_result(Application *application, Node *result) {
  PUSH(&application->graph->arena, &application->further_results, result);
}

static void record_result(const Application *application, Node *node, bool is_weak) {
  if (node->shape.rank > TG_MAX_RANK)
    raise_error(TG_ERROR_LIMIT, "the result's rank, %d, is above the limit of %d", node->shape.rank,
                TG_MAX_RANK);
  Layer *layer = application->graph->layer;
  if (!node_is_own(node, layer)) node = op_tap(node);
  layer_add_result(application->graph, layer, (LayerResult){node, NULL, is_weak && node->dtype != TG_BOOL});
}

static tg_tensor *build(const Request *request) {
  Application application = {request->unlisted ? request->unlisted : tg_op_find(request->name),
                             request->context, .data = request->data, .graph = request->context->graph,
                             .tensors = request->operands};
  if (!application.op) raise_error(TG_ERROR_ARGUMENT, "there is no such operation");
  Layer *layer = graph_begin_layer(application.graph, request->name, NULL, (SourcePosition){0});
  layer->origin.seed = request->context->seed;
  layer->origin.draw = request->context->draws;
  read_operands(&application, request);
  read_attributes(&application, request);
  bool is_weak = settle_scalars(&application, request);
  record_result(&application, application.op->build(&application), is_weak);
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
  uint64_t draws = context->draws;
  context->builders++;
  tg_tensor *result = try_building(request, error);
  context->builders--;
  if (!result) context->draws = draws;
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
  for (int i = 0; request.operands && i < request.operand_count; i++) {
    const tg_tensor *operand = request.operands[i];
    if (operand && operand->error) return tensor_pass_on(operand);
    if (operand && !request.context) request.context = operand->context;
  }
  return request.context ? build_or_poison(&request) : tensor_poisoned(NULL, NULL);
}

tg_tensor *tg_apply(tg_context *context, const char *op, tg_tensor *const *operands, int operand_count,
                    tg_attribute *const *attributes, int attribute_count) {
  const CustomOp *custom = custom_op_find(context, op);
  if (custom) return custom_op_apply(context, custom, operands, operand_count, attributes, attribute_count);
  return apply((Request){context, op, operands, operand_count, NULL, 0, attributes, attribute_count});
}

tg_tensor *apply_op(const char *name, tg_tensor *const *operands, int operand_count, const Given *given,
                    int given_count) {
  return apply((Request){NULL, name, operands, operand_count, given, given_count, NULL, 0});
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

tg_tensor *apply_op_to_list(const char *name, tg_tensor *const *first, int first_count,
                            tg_tensor *const *rest, int rest_count) {
  if (!first[0] || first[0]->error) return tensor_pass_on(first[0]);
  tg_error error;
  tg_tensor **all = joined(first[0]->context, first, first_count, rest, rest_count, &error);
  return all ? apply_op(name, all, first_count + rest_count, NO_ATTRIBUTES)
             : tensor_poisoned(first[0]->context, &error);
}

tg_tensor *apply_source(tg_context *context, const char *name, const Given *given, int given_count) {
  return apply((Request){context, name, NULL, 0, given, given_count, NULL, 0});
}

tg_tensor *apply_unlisted(tg_context *context, const tg_op *op, const void *data, const Given *given,
                          int given_count) {
  return apply((Request){context, op->name, NULL, 0, given, given_count, .unlisted = op, .data = data});
}

tg_tensor *apply_unlisted_to(tg_context *context, const tg_op *op, const void *data,
                             tg_tensor *const *operands, int operand_count) {
  return apply((Request){context, op->name, operands, operand_count, .unlisted = op, .data = data});
}

tg_tensor *refuse_options(const char *name, const tg_tensor *operand) {
  if (!operand || operand->error) return tensor_pass_on(operand);
  tg_error error;
  set_error(&error, TG_ERROR_ARGUMENT,
            "%s: the options' size is not set, or they use fields that this version lacks", name);
  return tensor_poisoned(operand->context, &error);
}

Node *build_unary(Application *application) {
  const tg_op *op = application->op;
  Node *x = application->operands[0];
  return op->unary ? op->unary(x) : nd_unary(op->primitive, x);
}

Node *build_binary(Application *application) {
  const tg_op *op = application->op;
  Node *a = application->operands[0], *b = application->operands[1];
  return op->binary ? op->binary(a, b) : nd_binary(op->primitive, a, b);
}
