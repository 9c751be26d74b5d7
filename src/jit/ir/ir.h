// The loop IR: structured loops over typed scalars and vectors. It knows nothing of LLVM.
//
// The builder does the optimising. It folds integer constants, reuses equal values, and places each
// value outside every loop that it does not depend on, so schedules can compute things where they read
// best. Scalars are splatted where they meet vectors.
#pragma once

#include "base/dtype.h"
#include "base/table.h"

typedef struct Block Block;
typedef struct Instruction *Value;

typedef struct {
  tg_dtype dtype;  // never f16 or bf16; bools exist only in registers
  int lanes;       // 1 for a scalar, 0 for no value
  bool is_address;
} Type;

static inline Type vector_of(tg_dtype dtype, int lanes) { return (Type){dtype, lanes, false}; }
static inline Type scalar_of(tg_dtype dtype) { return vector_of(dtype, 1); }
static inline Type address_type(void) { return (Type){TG_U64, 1, true}; }

// What an instruction's operands have in common: its own type, each other's, or nothing.
typedef enum { OPERANDS_LIKE_RESULT, OPERANDS_ALIKE, OPERANDS_VARY } OperandRule;

// X(identifier, name, rule of operands)
// clang-format off
#define INSTRUCTIONS(X)                                                                                      \
  /* Without effects */                                                                                      \
  X(CONSTANT,     "constant",     VARY)                                                                      \
  X(PARAMETER,    "parameter",    VARY)                                                                      \
  X(LANE_NUMBERS, "lane_numbers", VARY)                                                                      \
  X(NEG,          "neg",          LIKE_RESULT)                                                               \
  X(ABS,          "abs",          LIKE_RESULT)                                                               \
  X(SQRT,         "sqrt",         LIKE_RESULT)                                                               \
  X(FLOOR,        "floor",        LIKE_RESULT)                                                               \
  X(CEIL,         "ceil",         LIKE_RESULT)                                                               \
  X(ROUND,        "round",        LIKE_RESULT)                                                               \
  X(ADD,          "add",          LIKE_RESULT)                                                               \
  X(SUB,          "sub",          LIKE_RESULT)                                                               \
  X(MUL,          "mul",          LIKE_RESULT)                                                               \
  X(DIV,          "div",          LIKE_RESULT) /* integers truncate, and the divisor must not make it trap */\
  X(REM,          "rem",          LIKE_RESULT)                                                               \
  X(MIN,          "min",          LIKE_RESULT) /* of floats: the second operand where either is NaN */       \
  X(MAX,          "max",          LIKE_RESULT)                                                               \
  X(AND,          "and",          LIKE_RESULT)                                                               \
  X(OR,           "or",           LIKE_RESULT)                                                               \
  X(XOR,          "xor",          LIKE_RESULT)                                                               \
  X(SHIFT_LEFT,   "shift_left",   LIKE_RESULT) /* the count must be less than the width */                   \
  X(SHIFT_RIGHT,  "shift_right",  LIKE_RESULT)                                                               \
  X(EQUAL,        "equal",        ALIKE)                                                                     \
  X(LESS,         "less",         ALIKE)                                                                     \
  X(LESS_EQUAL,   "less_equal",   ALIKE)                                                                     \
  X(FMA,          "fma",          LIKE_RESULT)                                                               \
  X(SELECT,       "select",       VARY)                                                                      \
  X(CONVERT,      "convert",      VARY)        /* floats saturate on their way to integers */                \
  X(TRUNCATE,     "truncate",     VARY)        /* an f32 that is known to fit, to i32 */                     \
  X(WIDEN_HALF,   "widen_half",   VARY)        /* the bits of an f16, to f32 */                              \
  X(NARROW_HALF,  "narrow_half",  VARY)        /* and back, to the nearest */                                \
  X(BITCAST,      "bitcast",      VARY)                                                                      \
  X(DOT_PAIRS,    "dot_pairs",    ALIKE)                                                                     \
  X(DOT_QUADS,    "dot_quads",    VARY)                                                                      \
  X(SPLAT,        "splat",        VARY)                                                                      \
  X(SHUFFLE,      "shuffle",      ALIKE)                                                                     \
  X(EXTRACT,      "extract",      VARY)                                                                      \
  X(INSERT,       "insert",       VARY)                                                                      \
  X(ANY,          "any",          VARY)                                                                      \
  X(COUNT,        "count",        VARY)        /* the lanes of a mask that are true */                       \
  X(COMPRESS,     "compress",     VARY)        /* those lanes of a vector, moved to its front */             \
  X(ADVANCE,      "advance",      VARY)        /* an address plus a number of elements, or a vector of them */\
  X(LIBM,         "libm",         LIKE_RESULT)                                                               \
  X(LOAD,         "load",         VARY)        /* address, optional mask; lanes masked off read as 0 */      \
  /* With effects, or order */                                                                               \
  X(STORE,        "store",        VARY)        /* address, value, optional mask */                           \
  X(PREFETCH,     "prefetch",     VARY)                                                                      \
  X(VARIABLE,     "variable",     VARY)                                                                      \
  X(GET,          "get",          LIKE_RESULT)                                                               \
  X(SET,          "set",          ALIKE)                                                                     \
  X(STACK_ARRAY,  "stack_array",  VARY)                                                                      \
  X(CALL,         "call",         VARY)                                                                      \
  /* For work-groups */                                                                                      \
  X(POSITION,     "position",     VARY)         /* where a work-item stands: see ir_position */                 \
  X(LOCAL_ARRAY,  "local_array",  VARY)         /* which a work-group shares */                              \
  X(BARRIER,      "barrier",      VARY)                                                                      \
  X(FAULT,        "fault",        VARY)         /* reports the fields of a Fault */                          \
  X(HAS_FAULT,    "has_fault",    VARY)         /* whether an earlier kernel of the call did */              \
  /* Control */                                                                                              \
  X(IF,           "if",           VARY)                                                                      \
  X(LOOP,         "loop",         LIKE_RESULT) /* from, to, step, any exit: runs at least once; is its index */
// clang-format on

typedef enum {
#define X(identifier, ...) IR_##identifier,
  INSTRUCTIONS(X)
#undef X
} IrOp;

struct Instruction {
  IrOp op;
  Type type;
  int id;
  Block *block;  // the outermost in which its value exists
  Value next;
  int operand_count;
  Value *operands;
  Scalar immediate;  // a constant, a parameter's number, an element size, bytes, an alignment
  const int *lanes;  // of a shuffle
  const char *name;  // of a function in libm
  Block *body, *otherwise;
};

typedef enum {
  BLOCK_LOOP,
  BLOCK_GUARD,   // entered unless the loop inside is empty; loads do not move out of it
  BLOCK_BRANCH,  // nothing moves out of it
} BlockKind;

struct Block {
  BlockKind kind;
  Block *parent;
  Value owner;
  int depth;
  bool is_open;
  Value first, last;
};

// Instructions that not every processor has.
enum {
  EXTENSION_FMA = 1,
  EXTENSION_HALVES = 2,         // WIDEN_HALF and NARROW_HALF
  EXTENSION_PAIRS = 4,          // DOT_PAIRS of bytes
  EXTENSION_MIXED_QUADS = 8,    // DOT_QUADS of u8 by i8
  EXTENSION_SIGNED_QUADS = 16,  // DOT_QUADS of i8 by i8
  EXTENSION_COMPRESS = 32,
  EXTENSION_DOUBLES = 64,
};

typedef struct {
  Arena *arena;
  unsigned extensions;  // that it may use
  bool uses_quads;
  int work_items;  // of a work-group; 0 on the CPU
  Block *entry, *current;
  Table values;
  int value_count;
  LIST(Type) parameters;
} Function;

Function *ir_function(Arena *arena, unsigned extensions);
Value ir_parameter(Function *f, Type type);

// ---- Arithmetic ----

Value ir_constant(Function *f, Type type, Scalar value);
Value ir_index(Function *f, int64_t value);
// A constant of the same type as `like`.
Value ir_like(Function *f, Value like, double value);
Value ir_bits_like(Function *f, Value like, int64_t value);
Value ir_lane_numbers(Function *f, Type type);
bool ir_is_constant(Value value, int64_t integer);

Value ir_unary(Function *f, IrOp op, Value x);
Value ir_binary(Function *f, IrOp op, Value a, Value b);
// a * b + c, rounded once where the target can.
Value ir_fma(Function *f, Value a, Value b, Value c);
Value ir_select(Function *f, Value condition, Value then, Value otherwise);
Value ir_not(Function *f, Value x);
Value ir_convert(Function *f, Value x, tg_dtype dtype);
Value ir_bitcast(Function *f, Value x, tg_dtype dtype);
// The same bits, in as many lanes as this dtype makes of them.
Value ir_regroup(Function *f, Value x, tg_dtype dtype);
// From the u16 that holds an f16. A signalling NaN becomes quiet.
Value ir_widen_half(Function *f, Value bits);
Value ir_narrow_half(Function *f, Value x);
// Multiplies lane by lane, and adds neighbours in lanes twice as wide: u8 by i8 into i16, which saturates, or
// i16 by i16 into i32.
Value ir_dot_pairs(Function *f, Value a, Value b);
// Adds the products of four neighbouring bytes to each i32. Those of `b` are signed.
Value ir_dot_quads(Function *f, Value sums, Value a, Value b);
// Scalar operands; `b` may be NULL.
Value ir_libm(Function *f, const char *name, Value a, Value b);

static inline Value ir_add(Function *f, Value a, Value b) { return ir_binary(f, IR_ADD, a, b); }
static inline Value ir_sub(Function *f, Value a, Value b) { return ir_binary(f, IR_SUB, a, b); }
static inline Value ir_mul(Function *f, Value a, Value b) { return ir_binary(f, IR_MUL, a, b); }
static inline Value ir_min(Function *f, Value a, Value b) { return ir_binary(f, IR_MIN, a, b); }
static inline Value ir_max(Function *f, Value a, Value b) { return ir_binary(f, IR_MAX, a, b); }
static inline Value ir_and(Function *f, Value a, Value b) { return ir_binary(f, IR_AND, a, b); }
static inline Value ir_or(Function *f, Value a, Value b) { return ir_binary(f, IR_OR, a, b); }
static inline Value ir_equal(Function *f, Value a, Value b) { return ir_binary(f, IR_EQUAL, a, b); }
static inline Value ir_less(Function *f, Value a, Value b) { return ir_binary(f, IR_LESS, a, b); }
static inline Value ir_at_most(Function *f, Value a, Value b) { return ir_binary(f, IR_LESS_EQUAL, a, b); }
static inline Value ir_plus(Function *f, Value a, int64_t b) { return ir_add(f, a, ir_bits_like(f, a, b)); }
static inline Value ir_times(Function *f, Value a, int64_t b) { return ir_mul(f, a, ir_bits_like(f, a, b)); }

// For indices that are not negative. A divisor of 0 counts as 1.
Value ir_quotient(Function *f, Value a, Value b);
Value ir_remainder(Function *f, Value a, Value b);
Value ir_ceil_div(Function *f, Value a, Value b);

// ---- Vectors ----

Value ir_splat(Function *f, Value x, int lanes);
// Lane i of the result is lane lanes[i] of `a` followed by `b`.
Value ir_shuffle(Function *f, Value a, Value b, const int *lanes, int count);
// Transposes as many vectors as each has lanes, in place.
void ir_turn(Function *f, Value *vectors, int lanes);
Value ir_subvector(Function *f, Value x, int first, int count);
Value ir_extract(Function *f, Value x, Value lane);
Value ir_insert(Function *f, Value x, Value lane, Value element);
Value ir_any(Function *f, Value mask);
// An i64.
Value ir_count(Function *f, Value mask);
// Of one register.
Value ir_compress(Function *f, Value x, Value mask);

// ---- Memory ----

// How long the memory that a load reads stays the same, and so how far the load may move.
typedef enum { CHANGES_ANY_TIME, STEADY_IN_BRANCH, STEADY_ALWAYS } Stability;

Value ir_advance(Function *f, Value address, Value elements, int element_bytes);
// A vector of addresses gathers or scatters. `mask` may be NULL. No address need be aligned.
Value ir_load(Function *f, Type type, Value address, Value mask, Stability stability);
void ir_store(Function *f, Value address, Value value, Value mask);
// The same for an address that is a multiple of the vector's bytes.
Value ir_load_aligned(Function *f, Type type, Value address, Value mask, Stability stability);
void ir_store_aligned(Function *f, Value address, Value value, Value mask);
// Element `index` of an array of this type, read or written just where the call stands.
Value ir_read(Function *f, Type type, Value array, Value index);
void ir_write(Function *f, Value array, Value index, Value value);
void ir_prefetch(Function *f, Value address);
void ir_prefetch_to_write(Function *f, Value address);
Value ir_stack_array(Function *f, int bytes);

Value ir_variable(Function *f, Type type);
Value ir_variable_from(Function *f, Value initial);
Value ir_get(Function *f, Value variable);
void ir_set(Function *f, Value variable, Value value);

// ---- Control ----

// for (index = from; index < to; index += step); returns the index. The body may compute the step.
Value ir_loop(Function *f, Value from, Value to);
void ir_end_loop(Function *f, Value step);
// The same for a loop that ends early once `is_done`.
void ir_end_loop_unless(Function *f, Value is_done, Value step);
static inline void ir_next(Function *f) { ir_end_loop(f, ir_index(f, 1)); }

void ir_if(Function *f, Value condition);
void ir_else(Function *f);
void ir_end_if(Function *f);

void ir_call(Function *f, Value address, const Value *arguments, int count);

// ---- Work-groups ----

// The counter of the loop at depth d around the kernel is POSITION_COUNTERS + d.
typedef enum { POSITION_GROUP, POSITION_ITEM, POSITION_COUNTERS } WorkPosition;

// Makes it a kernel for work-groups of this size.
Value ir_work_item(Function *f, int items);
Value ir_position(Function *f, int position);
Value ir_local_array(Function *f, int64_t bytes);
// Every work-item must reach it. It orders local memory, and global memory too if asked.
void ir_barrier(Function *f, bool orders_global);
void ir_fault(Function *f, Value site, Value index, Value size);
Value ir_has_fault(Function *f);

// ---- Whole functions ----

// Equal for functions with the same code.
typedef LIST(uint64_t) Fingerprint;
Fingerprint ir_fingerprint(Arena *arena, const Function *f);
// Raises TG_ERROR_INTERNAL unless each value is used where it exists, and with the right type.
void ir_verify(Arena *arena, const Function *f);
void ir_print(Text *out, const Function *f);
