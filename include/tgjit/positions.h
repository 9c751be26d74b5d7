/* Wraps each builder in a macro that records the caller's file and line: here those of tgjit/tensor.h, and
 * the others at the ends of their headers.
 * To reach the bare functions, write (tg_add)(a, b), or define TG_NO_SOURCE_POSITIONS first. */
#if !defined(TGJIT_POSITIONS_H) && !defined(TG_NO_SOURCE_POSITIONS)
#define TGJIT_POSITIONS_H

#define TG_HERE(tensor) tg_locate(tensor, __FILE__, __LINE__)

#define tg_input(...) TG_HERE(tg_input(__VA_ARGS__))
#define tg_input_sized(...) TG_HERE(tg_input_sized(__VA_ARGS__))
#define tg_constant(...) TG_HERE(tg_constant(__VA_ARGS__))
#define tg_scalar(...) TG_HERE(tg_scalar(__VA_ARGS__))
#define tg_integer(...) TG_HERE(tg_integer(__VA_ARGS__))
#define tg_from_expr(...) TG_HERE(tg_from_expr(__VA_ARGS__))
#define tg_full(...) TG_HERE(tg_full(__VA_ARGS__))
#define tg_full_sized(...) TG_HERE(tg_full_sized(__VA_ARGS__))
#define tg_zeros(...) TG_HERE(tg_zeros(__VA_ARGS__))
#define tg_zeros_sized(...) TG_HERE(tg_zeros_sized(__VA_ARGS__))
#define tg_ones(...) TG_HERE(tg_ones(__VA_ARGS__))
#define tg_ones_sized(...) TG_HERE(tg_ones_sized(__VA_ARGS__))
#define tg_arange(...) TG_HERE(tg_arange(__VA_ARGS__))
#define tg_eye(...) TG_HERE(tg_eye(__VA_ARGS__))
#define tg_anew(...) TG_HERE(tg_anew(__VA_ARGS__))
#define tg_randn(...) TG_HERE(tg_randn(__VA_ARGS__))
#define tg_randn_sized(...) TG_HERE(tg_randn_sized(__VA_ARGS__))
#define tg_normal(...) TG_HERE(tg_normal(__VA_ARGS__))
#define tg_normal_sized(...) TG_HERE(tg_normal_sized(__VA_ARGS__))
#define tg_uniform(...) TG_HERE(tg_uniform(__VA_ARGS__))
#define tg_uniform_sized(...) TG_HERE(tg_uniform_sized(__VA_ARGS__))
#define tg_named(...) TG_HERE(tg_named(__VA_ARGS__))
#define tg_result(...) TG_HERE(tg_result(__VA_ARGS__))
#define tg_op_apply(...) TG_HERE(tg_op_apply(__VA_ARGS__))
#define tg_apply(...) TG_HERE(tg_apply(__VA_ARGS__))

#endif
