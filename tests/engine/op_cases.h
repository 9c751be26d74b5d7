// A use of every differentiable operation of the table, over the symbols n and m.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "differences.h"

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
    {"math", "copy_sign next_after", "n,1|m", ""},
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
    {"movement", "roll", "n,m", "shifts=m+1,-1|axes=0,1"},
    {"movement", "diff", "n,m", "n=2|axis=0"},
    {"movement", "sliding_windows", "2*n+m,2", "size=m|axis=0|step=2"},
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
    {"indexing", "index", "n,m,2|?n,m", "subscripts=@,1"},
    {"indexing", "put_at", "n,m|m|?n", "subscripts=@|mode=mul"},
    {"indexing", "put_at", "3,2*m|n,m|#n", "subscripts=@,::-2"},
    {"indexing", "repeat_each", "n,m|#n", "axis=0"},
    {"indexing", "bincount", "#n|n", "length=m+1"},
    {"indexing", "unique", "n,m", ""},
    {"fourier", "fft ifft rfft irfft", "n,m+1,2", "norm=ortho"},
    {"fourier", "fft ifft rfft irfft", "m,n+1,2", "n=m+2|axis=0"},
    {"reduction", "norm", "n,m", "order=3|axes=1"},
    {"reduction", "sum product min max mean variance var std norm median log_sum_exp", "n,m+1,2", "axes=1,2"},
    {"reduction", "cumsum cumprod sort softmax log_softmax", "m,n,2", "axis=1"},
    {"reduction", "top_k", "n,m+2", "k=2"},
    {"reduction", "cross_entropy", "n,m+2|#n", "reduction=none"},
    {"reduction", "cross_entropy mean_squared_error", "n+1,m+1|+n+1,m+1", ""},
    {"reduction", "cross_entropy", "n+1,m+2|#n+1|+m+2", "label_smoothing=0.2"},
    {"reduction", "cross_entropy", "n+1,m+1|+n+1,m+1|+m+1", "label_smoothing=0.2"},
    {"reduction", "global_norm", "n+1,m|m", ""},
    {"reduction", "clip_by_global_norm", "n+1,m|m", "max_norm=0.01"},
    {"product", "matmul", "n,1,m,3|2,3,2", ""},
    {"product", "matmul", "m|m,n", ""},
    {"product", "outer", "n,2|m", ""},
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
    {"image", "conv", "n,3,m+2,4|3,1,3,2", "strides=2,1|before=1,0|groups=3"},
    {"image", "conv", "n,2,m+1,2,3|2,2,2,1,2", "after=0,1,1"},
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

static inline tg_attribute *attribute_of(const tg_op *op, char *text) {
  const char *name = strsep(&text, "=");
  for (int i = 0; tg_op_attribute_name(op, i); i++)
    if (strcmp(tg_op_attribute_name(op, i), name) == 0 && tg_op_attribute_kind(op, i) == TG_ATTRIBUTE_NUMBER)
      return tg_attribute_number(model.context, name, strtod(text, NULL));
  return tg_attribute_text(model.context, name, text);
}

static inline tg_tensor *apply_case(const Case *c, const char *op, tg_tensor *const *operands, int count) {
  LIST(tg_attribute *) attributes = {0};
  for (char *rest = arena_format(&model.arena, "%s", c->attributes); rest && *rest;)
    PUSH(&model.arena, &attributes, attribute_of(tg_op_find(op), strsep(&rest, "|")));
  return tg_apply(model.context, op, operands, count, attributes.items, attributes.count);
}
