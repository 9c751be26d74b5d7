// The primitives: all that rewrites, the reference evaluator and the compiler need to know.
#pragma once

#include "base/dtype.h"

enum {
  ON_BOOL = KIND_BOOL,
  ON_FLOATS = KIND_FLOAT,
  ON_INTEGERS = KIND_SIGNED | KIND_UNSIGNED,
  ON_BITS = ON_BOOL | ON_INTEGERS,
  ON_NUMBERS = ON_INTEGERS | ON_FLOATS,
  ON_ALL = ON_BOOL | ON_NUMBERS,
  VARIADIC = -1,
};

typedef enum {
  CLASS_SOURCE,
  CLASS_ELEMENTWISE,  // operands and result have one shape
  CLASS_MOVEMENT,     // a view of the first operand
  CLASS_INDEXING,
  CLASS_COMBINING,  // an element of the result depends on many
  CLASS_CONTROL,
} OpClass;

// Integers wrap, and dividing one by zero gives 0. NaN and infinity behave as in NumPy.
// X(identifier, name, class, operands, dtypes, cost in simple instructions per element)
// clang-format off
#define PRIMITIVES(X)                                                                                        \
  X(INPUT,       "input",       SOURCE,      0,        ON_ALL,      0)                                       \
  X(CONSTANT,    "constant",    SOURCE,      0,        ON_ALL,      0)                                       \
  X(VARIABLE,    "variable",    SOURCE,      0,        ON_ALL,      0)  /* as the call begins */             \
  X(FORMULA,     "formula",     SOURCE,      0,        ON_BITS,     1)  /* iota, and sizes as values */      \
  X(CAST,        "cast",        ELEMENTWISE, 1,        ON_ALL,      1)                                       \
  X(BITCAST,     "bitcast",     ELEMENTWISE, 1,        ON_NUMBERS,  1)  /* between equal widths */           \
  X(NEG,         "neg",         ELEMENTWISE, 1,        ON_NUMBERS,  1)                                       \
  X(ABS,         "abs",         ELEMENTWISE, 1,        ON_NUMBERS,  1)                                       \
  X(NOT,         "not",         ELEMENTWISE, 1,        ON_BITS,     1)                                       \
  X(FLOOR,       "floor",       ELEMENTWISE, 1,        ON_FLOATS,   1)                                       \
  X(CEIL,        "ceil",        ELEMENTWISE, 1,        ON_FLOATS,   1)                                       \
  X(ROUND,       "round",       ELEMENTWISE, 1,        ON_FLOATS,   1)  /* halves go to even */              \
  X(SQRT,        "sqrt",        ELEMENTWISE, 1,        ON_FLOATS,   10)                                      \
  X(EXP,         "exp",         ELEMENTWISE, 1,        ON_FLOATS,   16)                                      \
  X(LOG,         "log",         ELEMENTWISE, 1,        ON_FLOATS,   24)                                      \
  X(TANH,        "tanh",        ELEMENTWISE, 1,        ON_FLOATS,   20)                                      \
  X(ERF,         "erf",         ELEMENTWISE, 1,        ON_FLOATS,   20)                                      \
  X(SIN,         "sin",         ELEMENTWISE, 1,        ON_FLOATS,   40)                                      \
  X(COS,         "cos",         ELEMENTWISE, 1,        ON_FLOATS,   40)                                      \
  X(ADD,         "add",         ELEMENTWISE, 2,        ON_NUMBERS,  1)                                       \
  X(SUB,         "sub",         ELEMENTWISE, 2,        ON_NUMBERS,  1)                                       \
  X(MUL,         "mul",         ELEMENTWISE, 2,        ON_NUMBERS,  1)                                       \
  X(DIV,         "div",         ELEMENTWISE, 2,        ON_NUMBERS,  8)  /* integers truncate */              \
  X(REM,         "rem",         ELEMENTWISE, 2,        ON_NUMBERS,  40) /* C's % and fmod */                 \
  X(POW,         "pow",         ELEMENTWISE, 2,        ON_NUMBERS,  200)/* integer 1/x truncates */          \
  X(MIN,         "min",         ELEMENTWISE, 2,        ON_ALL,      1)  /* NaN wins */                       \
  X(MAX,         "max",         ELEMENTWISE, 2,        ON_ALL,      1)                                       \
  X(AND,         "and",         ELEMENTWISE, 2,        ON_BITS,     1)                                       \
  X(OR,          "or",          ELEMENTWISE, 2,        ON_BITS,     1)                                       \
  X(XOR,         "xor",         ELEMENTWISE, 2,        ON_BITS,     1)                                       \
  X(SHIFT_LEFT,  "shift_left",  ELEMENTWISE, 2,        ON_INTEGERS, 1)  /* a count that is negative or */    \
  X(SHIFT_RIGHT, "shift_right", ELEMENTWISE, 2,        ON_INTEGERS, 1)  /* too wide shifts all bits out */   \
  X(EQUAL,       "equal",       ELEMENTWISE, 2,        ON_ALL,      1)                                       \
  X(LESS,        "less",        ELEMENTWISE, 2,        ON_ALL,      1)                                       \
  X(LESS_EQUAL,  "less_equal",  ELEMENTWISE, 2,        ON_ALL,      1)                                       \
  X(WHERE,       "where",       ELEMENTWISE, 3,        ON_ALL,      1)                                       \
  X(RESHAPE,     "reshape",     MOVEMENT,    1,        ON_ALL,      0)                                       \
  X(PERMUTE,     "permute",     MOVEMENT,    1,        ON_ALL,      0)                                       \
  X(EXPAND,      "expand",      MOVEMENT,    1,        ON_ALL,      0)                                       \
  X(SLICE,       "slice",       MOVEMENT,    1,        ON_ALL,      0)                                       \
  X(PAD,         "pad",         MOVEMENT,    2,        ON_ALL,      0)  /* the second operand fills */       \
  X(WINDOW,      "window",      MOVEMENT,    1,        ON_ALL,      0)                                       \
  X(CONTIGUOUS,  "contiguous",  MOVEMENT,    1,        ON_ALL,      0)  /* held in memory, row-major */      \
  X(CONCAT,      "concat",      INDEXING,    VARIADIC, ON_ALL,      1)                                       \
  X(GATHER,      "gather",      INDEXING,    VARIADIC, ON_ALL,      4)                                       \
  X(SCATTER,     "scatter",     INDEXING,    VARIADIC, ON_ALL,      4)                                       \
  X(REDUCE,      "reduce",      COMBINING,   1,        ON_ALL,      1)                                       \
  X(SCAN,        "scan",        COMBINING,   1,        ON_ALL,      4)                                       \
  X(ARGSORT,     "argsort",     COMBINING,   1,        ON_ALL,      100)                                     \
  X(SORT,        "sort",        COMBINING,   1,        ON_ALL,      100)/* made while compiling */           \
  X(ARG_EXTREME, "arg_extreme", COMBINING,   1,        ON_ALL,      2)                                       \
  X(SUPPRESS,    "suppress",    COMBINING,   6,        ON_FLOATS,   100)                                     \
  X(FOURIER,     "fourier",     COMBINING,   1,        ON_FLOATS,   20)                                      \
  X(MATMUL,      "matmul",      COMBINING,   2,        ON_NUMBERS,  1)                                       \
  X(PACKED_MATMUL, "packed_matmul", COMBINING, VARIADIC, ON_NUMBERS, 1)  /* a back end's: see build.h */     \
  X(CONV,        "conv",        COMBINING,   2,        ON_NUMBERS,  1)                                       \
  X(MARKER,      "marker",      CONTROL,     1,        ON_FLOATS,   0)  /* these four: see marker.h */       \
  X(STOP_GRADIENT, "stop_gradient", CONTROL, 1,        ON_FLOATS,   0)                                       \
  X(RULE,        "rule",        CONTROL,     VARIADIC, ON_ALL,      0)  /* operands..., results... */        \
  X(RULED,       "ruled",       CONTROL,     2,        ON_FLOATS,   0)  /* a result, its rule */             \
  X(PLACEHOLDER, "placeholder", CONTROL,     1,        ON_ALL,      0)  /* these three: see marker.h */      \
  X(KEY,         "key",         CONTROL,     1,        ON_INTEGERS, 0)                                       \
  X(DRAW,        "draw",        CONTROL,     0,        ON_INTEGERS, 0)                                       \
  X(MEASURE,     "measure",     CONTROL,     1,        ON_INTEGERS, 0)  /* binds a symbol to a value */      \
  X(CALLBACK,    "callback",    CONTROL,     VARIADIC, ON_ALL,      0)  /* operands..., like results... */   \
  X(RETURNED,    "returned",    CONTROL,     1,        ON_ALL,      0)  /* a result of a callback */         \
  X(WHILE,       "while",       CONTROL,     VARIADIC, ON_ALL,      0)  /* initial states... */              \
  X(WHILE_END,   "while_end",   CONTROL,     VARIADIC, ON_ALL,      0)  /* while, nexts..., kept... */       \
  X(CARRIED,     "carried",     CONTROL,     1,        ON_ALL,      0)  /* a value of a while, or its end */ \
  X(LOOP,        "loop",        CONTROL,     0,        ON_ALL,      0)                                       \
  X(LOOP_STATE,  "loop_state",  CONTROL,     2,        ON_ALL,      0)  /* loop, initial value */            \
  X(LOOP_END,    "loop_end",    CONTROL,     VARIADIC, ON_ALL,      0)  /* loop, (state, next)..., kept... */\
  X(LOOP_RESULT, "loop_result", CONTROL,     1,        ON_ALL,      0)  /* a last state, or a stack */
// clang-format on

typedef enum {
#define X(identifier, ...) OP_##identifier,
  PRIMITIVES(X)
#undef X
} Op;
enum { OP_COUNT = OP_LOOP_RESULT + 1 };

// Labels, so that a switch which must know every primitive needs no default.
// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ANY_SOURCE          OP_INPUT ... OP_FORMULA
#define ANY_ELEMENTWISE     OP_CAST ... OP_WHERE
#define ANY_MOVEMENT        OP_RESHAPE ... OP_CONTIGUOUS
#define ANY_INDEXING        OP_CONCAT ... OP_SCATTER
#define ANY_COMBINING       OP_REDUCE ... OP_CONV
#define ANY_CONTROL         OP_MARKER ... OP_LOOP_RESULT
#define ANY_MARKING         OP_MARKER ... OP_DRAW
#define ANY_BUT_ELEMENTWISE ANY_SOURCE: case OP_RESHAPE ... OP_LOOP_RESULT
#define ANY_BUT_MOVEMENT    OP_INPUT ... OP_WHERE: case OP_CONCAT ... OP_LOOP_RESULT
#define ANY_BUT_COMBINING   OP_INPUT ... OP_SCATTER: case ANY_CONTROL
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

// The `number` of a FOURIER. Each is the adjoint of its neighbour, so the inverses divide by nothing.
typedef enum { FOURIER_FORWARD, FOURIER_INVERSE, FOURIER_OF_REAL, FOURIER_TO_REAL } FourierKind;
static inline bool fourier_is_inverse(FourierKind kind) { return kind & 1; }
static inline bool fourier_is_real(FourierKind kind) { return kind >= FOURIER_OF_REAL; }
static inline FourierKind fourier_adjoint(FourierKind kind) { return (FourierKind)(kind ^ 1); }

typedef struct {
  const char *name;
  OpClass op_class;
  int operand_count;
  int dtype_kinds;
  int cost;
} OpTraits;

extern const OpTraits op_traits[OP_COUNT];

// For one that an earlier step should have dealt with.
_Noreturn void raise_misplaced(Op op);

// One elementwise primitive on single values, as the reference evaluator computes it. `dtype` is that
// of the last operand, and `result_dtype` the result's.
Scalar scalar_apply(Op op, tg_dtype dtype, tg_dtype result_dtype, const Scalar *operands);
// What reducing nothing with ADD, MUL, MIN or MAX gives.
Scalar scalar_identity(Op combine, tg_dtype dtype);
