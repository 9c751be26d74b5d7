#include "jit/ir/sort_keys.h"

static Value sign_bit(Function *f, Value like) {
  return ir_constant(f, like->type, scalar_lowest(like->type.dtype));
}

// Between a sign and a magnitude, and two's complement. It is its own inverse, but that -0 becomes 0.
static Value other_form(Function *f, Value bits) {
  return ir_select(f, ir_less(f, bits, ir_bits_like(f, bits, 0)), ir_sub(f, sign_bit(f, bits), bits), bits);
}

static bool is_wide_unsigned(tg_dtype dtype) { return dtype == TG_U32 || dtype == TG_U64; }

Value key_of(Function *f, Value x, bool descending) {
  tg_dtype dtype = x->type.dtype, word = key_dtype(dtype);
  Value key = dtype_is_float(dtype) ? other_form(f, ir_bitcast(f, x, word)) : ir_convert(f, x, word);
  if (dtype_is_float(dtype))
    key = ir_select(f, ir_equal(f, x, x), key, ir_constant(f, key->type, scalar_highest(word)));
  if (is_wide_unsigned(dtype)) key = ir_binary(f, IR_XOR, key, sign_bit(f, key));
  return descending ? ir_not(f, key) : key;
}

Value value_of_key(Function *f, Value key, tg_dtype dtype, bool descending) {
  if (descending) key = ir_not(f, key);
  if (is_wide_unsigned(dtype)) key = ir_binary(f, IR_XOR, key, sign_bit(f, key));
  return dtype_is_float(dtype) ? ir_bitcast(f, other_form(f, key), dtype) : ir_convert(f, key, dtype);
}

Value is_lost_in_key(Function *f, Value x) {
  Value bits = ir_bitcast(f, x, key_dtype(x->type.dtype));
  return ir_or(f, ir_equal(f, bits, sign_bit(f, bits)), ir_not(f, ir_equal(f, x, x)));
}
