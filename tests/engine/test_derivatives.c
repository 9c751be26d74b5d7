// Every differentiable operation of the table, against finite differences.
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "differences.h"

TestSuite(derivatives, .init = model_open, .fini = model_close);

// Operands and attributes stand between bars. Operations between spaces share them, and one program.
typedef struct {
  const char *family, *ops, *operands, *attributes;
} Case;

#define RECURRENT(gates) "n,m,3|" #gates ",3|" #gates ",2|" #gates "|" #gates

static const Case cases[] = {
    {"math", "neg abs square exp exp2 expm1 log1p sin cos tan tanh erf sign floor ceil trunc round", "n", ""},
    {"math", "asin acos atan sinh cosh asinh atanh", "n", ""},
    {"math", "reciprocal sqrt rsqrt log log2 log10 acosh", ">n", ""},
    {"math", "relu leaky_relu elu selu sigmoid silu gelu gelu_tanh softplus softsign mish", "n", ""},
    {"math", "hard_sigmoid hard_swish", "n", ""},
    {"math", "add sub mul minimum maximum atan2 hypot log_add_exp prelu", "n,1|m", ""},
    {"math", "div floor_div mod fmod pow", ">n|+", ""},
    {"math", "clip", "n,m|m|n,1", ""},
    {"math", "where", "?n,m|m|n,1", ""},
    {"math", "cast", "n", "dtype=f64"},
    {"movement", "reshape", "n,2,m", "shape=m,-1"},
    {"movement", "broadcast_to", "n,1", "shape=2,n,m"},
    {"movement", "flatten transpose squeeze flip tril triu", "n,1,m", ""},
    {"movement", "transpose", "n,2,m", "order=1,2,0"},
    {"movement", "swap_axes", "n,2,m", "a=0|b=-1"},
    {"movement", "unsqueeze", "n", "axes=0"},
    {"movement", "slice", "3*n", "start=1|step=m"},
    {"movement", "index", "2*n,3*m", "subscripts=1::2,-2::-3"},
    {"movement", "index", "n+1,m", "subscripts=-1,:m/2"},
    {"movement", "pad", "n+1,m+1", "before=m,-1|after=-1,2|value=3"},
    {"movement", "pad", "n+1,m+1", "before=2,1|after=n,0|mode=reflect"},
    {"movement", "pad", "n+1", "before=2|after=m|mode=edge"},
    {"movement", "tile", "n,2", "counts=2,m,3"},
    {"movement", "repeat", "n,2", "count=m|axis=0"},
    {"movement", "concat stack", "n,m|n,m|n,m", "axis=1"},
    {"movement", "split", "n+m", "sizes=n,m"},
    {"movement", "split_evenly", "2*n", "count=2"},
    {"indexing", "take embedding", "2,m|#n,2", ""},
    {"indexing", "take_along_axis gather_nd", "n+2,2|#n+2,2", ""},
    {"indexing", "put", "3,m|#n|n,m", ""},
    {"indexing", "put", "3,m|#n|n,m", "mode=add"},
    {"indexing", "put_along_axis", "m,3|#m,n|m,n", "mode=mul"},
    {"indexing", "scatter_nd", "2,3|#n,2|n", "mode=max"},
    {"reduction", "sum product min max mean variance log_sum_exp", "n,m+1,2", "axes=1,2"},
    {"reduction", "cumsum cumprod sort softmax log_softmax", "m,n,2", "axis=1"},
    {"reduction", "top_k", "n,m+2", "k=2"},
    {"reduction", "cross_entropy", "n,m+2|#n", "reduction=none"},
    {"reduction", "cross_entropy mean_squared_error", "n+1,m+1|+n+1,m+1", ""},
    {"product", "matmul", "n,1,m,3|2,3,2", ""},
    {"product", "matmul", "m|m,n", ""},
    {"product", "linear", "n,m,3|2,3|2", ""},
    {"product", "einsum", "n,m,m|m,2", "equation=ijj,jk->ki"},
    {"product", "attention", "4,n,3|2,m+1,3|2,m+1,2|n,m+1", "soft_cap=2"},
    {"product", "attention", "n,3|m,3|m,2|?n,m", "causal=true"},
    {"norm", "layer_norm", "n,m+2|m+2|m+2", ""},
    {"norm", "rms_norm", "n,m+1|m+1", ""},
    {"norm", "batch_norm", "n,2,m|2|+2|2|2", ""},
    {"norm", "batch_norm_training", "n+1,2,m+2|-|-|2|2", ""},
    {"norm", "group_norm", "n,4,m+2|4|4", "groups=2"},
    {"norm", "instance_norm", "n,2,m+2", ""},
    {"norm", "dropout", "n,m", "rate=0.3"},
    {"image", "conv", "n,2,m+2,4|3,2,3,2|3", "before=1,0|after=1,3"},
    {"image", "conv", "n,4,m+3|6,2,3", "strides=2|dilations=3|groups=2|padding=same_lower"},
    {"image", "conv", "n,2,m+1,3|4,1,2,2", "strides=3,1|groups=2"},
    {"image", "conv_transpose", "n,2,m+1|2,3,3|3", "strides=2|before=1|output_padding=1"},
    {"image", "max_pool average_pool", "n,2,m+2,4", "window=2"},
    {"image", "max_pool average_pool", "n,2,m+5", "window=3|strides=2|before=1|ceil_mode=true"},
    {"image", "average_pool", "1,n,m+5", "window=3|strides=1|dilations=2"},
    {"image", "global_max_pool global_average_pool", "n,2,m+1", ""},
    {"image", "resize", "n,m+1", "sizes=2*m+3|mode=linear"},
    {"image", "resize", "n,m+1", "sizes=5"},
    {"recurrent", "rnn", RECURRENT(2), "reverse=true"},
    {"recurrent", "gru", RECURRENT(6) "|#m", "linear_before_reset=true"},
    {"recurrent", "lstm", RECURRENT(8) "|-|m,2|m,2|6", ""},
};

// Those that take a float and give one are tested elsewhere, or give what no gradient passes.
static const char others[] =
    " equal not_equal less less_equal greater greater_equal is_nan is_inf logical_not logical_and logical_or"
    " logical_xor bitwise_not bitwise_and bitwise_or bitwise_xor shift_left shift_right bitcast any all "
    "argmin"
    " argmax argsort one_hot variable realize assign with grad vjp stop_gradient sgd_update adam_update ";

static tg_attribute *attribute_of(const tg_op *op, char *text) {
  const char *name = strsep(&text, "=");
  for (int i = 0; tg_op_attribute_name(op, i); i++)
    if (strcmp(tg_op_attribute_name(op, i), name) == 0 && tg_op_attribute_kind(op, i) == TG_ATTRIBUTE_NUMBER)
      return tg_attribute_number(model.context, name, strtod(text, NULL));
  return tg_attribute_text(model.context, name, text);
}

static void check_case(const Case *c) {
  LIST(tg_tensor *) operands = {0}, results = {0};
  Arena *arena = &model.arena;
  for (char *rest = arena_format(arena, "%s", c->operands); rest;)
    PUSH(arena, &operands, marked_input(strsep(&rest, "|")));
  for (char *ops = arena_format(arena, "%s", c->ops); ops;) {
    const char *op = strsep(&ops, " ");
    LIST(tg_attribute *) attributes = {0};
    for (char *rest = arena_format(arena, "%s", c->attributes); rest && *rest;)
      PUSH(arena, &attributes, attribute_of(tg_op_find(op), strsep(&rest, "|")));
    tg_tensor *y =
        tg_apply(model.context, op, operands.items, operands.count, attributes.items, attributes.count);
    for (int i = 0; i < tg_result_count(y); i++)
      if (tg_tensor_dtype(tg_result(y, i)) != TG_I64)
        PUSH(arena, &results, tg_flatten(tg_result(y, i), 0, -1));
  }
  const char *what = arena_format(arena, "%s(%s; %s)", c->ops, c->operands, c->attributes);
  tg_tensor *y = tg_concat(results.items, results.count, 0);
  cr_expect_eq(check_derivatives(what, y, "n=3 m=2, n=5 m=7, n=1 m=1, n=0 m=2"), 1, "%s", what);
}

static void check_family(const char *family) {
  for (int i = 0; i < COUNT_OF(cases); i++) {
    if (strcmp(cases[i].family, family) != 0) continue;
    check_case(&cases[i]);
    model_close();
    model_open();
  }
}

Test(derivatives, of_math) { check_family("math"); }
Test(derivatives, of_movements) { check_family("movement"); }
Test(derivatives, of_indexing) { check_family("indexing"); }
Test(derivatives, of_reductions) { check_family("reduction"); }
Test(derivatives, of_products) { check_family("product"); }
Test(derivatives, of_norms) { check_family("norm"); }
Test(derivatives, of_images) { check_family("image"); }
Test(derivatives, of_recurrent_layers) { check_family("recurrent"); }

Test(derivatives, of_sizes_that_only_a_call_shows_to_broadcast) {
  tg_tensor *a = marked_input("n, 2, 3"), *b = marked_input("m, 3, 2"), *c = marked_input("m, 1, 1");
  cr_expect_eq(
      check_derivatives("broadcast", tg_mul(tg_matmul(a, b), c), "n=3 m=3, n=1 m=4, n=2 m=1, n=1 m=0"), 2);
}

Test(derivatives, the_cases_cover_the_table) {
  Text covered = {.arena = &model.arena};
  for (int i = 0; i < COUNT_OF(cases); i++) text_append(&covered, " %s ", cases[i].ops);
  for (int i = 0; tg_op_at(i); i++) {
    const char *word = arena_format(&model.arena, " %s ", tg_op_name(tg_op_at(i)));
    bool is_source = !tg_op_operand_name(tg_op_at(i), 0);
    cr_expect(is_source || strstr(text_string(&covered), word) || strstr(others, word), "%s has no case",
              word);
  }
}
