// Cuts a source into tokens, one at a time, with Python's rules for lines and indentation.
#pragma once

#include <setjmp.h>
#include <stdint.h>

#include "source.h"

enum { NESTING_LIMIT = 100 };  // of brackets and operators, and of blocks

typedef enum {
  TOKEN_END,
  TOKEN_NEWLINE,
  TOKEN_INDENT,
  TOKEN_DEDENT,
  TOKEN_NAME,
  TOKEN_RESERVED,  // a keyword, an operator or a bracket
  TOKEN_INTEGER,
  TOKEN_NUMBER,
  TOKEN_STRING,   // with its quotes
  TOKEN_FORMAT,   // f"..."
  TOKEN_COMMAND,  // ":name", first on its line
} TokenKind;

typedef struct {
  TokenKind kind;
  Place place;
  const char *text;
  int length;
  int64_t integer;
  double number;
} Token;

// Measured with tabs of 8 columns and of 1; lines are alike only if both agree.
typedef struct {
  int wide, narrow;
} Indentation;

typedef struct {
  Place at;
  int end;  // the offset at which to stop
  Token token;
  Place brackets[NESTING_LIMIT];
  int bracket_count;
  Indentation indents[1 + NESTING_LIMIT];
  int indent_count, dedents_owed;
  bool is_fragment;  // a part of an f-string, which has no lines
  Fault *fault;
  jmp_buf *trap;
} Lexer;

// Reads the next token into `token`.
void lexer_advance(Lexer *lexer);
// Whether a single "=" follows the current token.
bool lexer_before_equals(const Lexer *lexer);
// Passes over the rest of the line after the current token, and returns it without blanks or a comment.
char *lexer_rest_of_line(Lexer *lexer);
// What the bytes between these offsets of a string stand for. The source owns it.
char *lexer_unescape(const Lexer *lexer, int start, int end);

// The bytes of the name that `text` begins with, or 0.
int name_length(const char *text);
// NULL past the last.
const char *keyword_at(int index);

// Fills in the fault, and jumps to the trap.
__attribute__((format(printf, 3, 4))) _Noreturn void syntax_error(const Lexer *lexer, Place place,
                                                                  const char *format, ...);
