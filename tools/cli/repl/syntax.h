// Syntax trees, and the parser that makes them from a buffer. It needs no session and no terminal.
#pragma once

#include <stdint.h>

#include "source.h"

// Each comment lists the node's children; one marked "?" may be NULL.
typedef enum {
  NODE_NONE,
  NODE_ELLIPSIS,
  NODE_BOOL,
  NODE_INTEGER,
  NODE_NUMBER,
  NODE_STRING,
  NODE_NAME,
  NODE_FORMAT,         // strings and fields
  NODE_FIELD,          // value; the text is its format
  NODE_LIST,           // items
  NODE_TUPLE,          // items
  NODE_DICT,           // key, value, key, value...
  NODE_COMPREHENSION,  // item, target, sequence, condition?
  NODE_SPREAD,         // sequence
  NODE_UNARY,          // operand; the text is the operator
  NODE_BINARY,         // left, right
  NODE_COMPARISON,     // first, then a NODE_BINARY without a left child for each link
  NODE_AND,            // left, right
  NODE_OR,             // left, right
  NODE_CONDITIONAL,    // then, condition, otherwise
  NODE_CALL,           // callee, arguments
  NODE_KEYWORD,        // values; the text is the name
  NODE_MEMBER,         // object; the text is the name
  NODE_INDEX,          // object, subscripts
  NODE_SLICE,          // start?, stop?, step?

  NODE_BLOCK,       // statements
  NODE_EXPRESSION,  // value
  NODE_ASSIGN,      // targets, value
  NODE_UPDATE,      // target, value; "+=" and the like
  NODE_IF,          // condition, block, condition, block..., block?
  NODE_WHILE,       // condition, block
  NODE_FOR,         // target, sequence, block
  NODE_DEF,         // block, then a NODE_KEYWORD for each parameter, with its default; a lambda too
  NODE_RETURN,      // value?
  NODE_ASSERT,      // condition, message?
  NODE_DEL,         // names
  NODE_BREAK,
  NODE_CONTINUE,
  NODE_PASS,
  NODE_COMMAND,  // expressions, then keywords; or one string. The text is its name
} NodeKind;

// In rising precedence.
typedef enum {
  OPERATOR_EQUAL,
  OPERATOR_NOT_EQUAL,
  OPERATOR_LESS,
  OPERATOR_LESS_EQUAL,
  OPERATOR_GREATER,
  OPERATOR_GREATER_EQUAL,
  OPERATOR_IN,
  OPERATOR_IS,
  OPERATOR_OR,
  OPERATOR_XOR,
  OPERATOR_AND,
  OPERATOR_SHIFT_LEFT,
  OPERATOR_SHIFT_RIGHT,
  OPERATOR_ADD,
  OPERATOR_SUB,
  OPERATOR_MUL,
  OPERATOR_DIV,
  OPERATOR_FLOOR_DIV,
  OPERATOR_MOD,
  OPERATOR_MATMUL,
  OPERATOR_POW,
  OPERATOR_COUNT
} Operator;

typedef struct {
  const char *spelling;
  int precedence;
  const char *operation;  // the library's, on tensors
} OperatorInfo;

extern const OperatorInfo operators[OPERATOR_COUNT];

typedef struct Node {
  NodeKind kind;
  Operator op;
  Place place;
  int start, end;   // offsets of the text of a command's argument, or of a function's parameters
  bool is_negated;  // "not in", "is not"
  bool is_quiet;    // a statement that ends its line with ";"
  union {
    const char *text;
    int64_t integer;
    double number;
  };
  struct Node **children;
  int count, capacity;
} Node;

// Returns a block, which the source owns; or NULL, with `fault` filled in.
const Node *parse(Source *source, Fault *fault);
