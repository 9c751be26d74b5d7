// The tokens of the language.
#include "lexer.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

// Some only reserve a word of Python's, so that using it gets an answer.
static const char *const keywords[] = {"False",    "None", "True",   "and",  "assert", "break",  "class",
                                       "continue", "def",  "del",    "elif", "else",   "for",    "from",
                                       "global",   "if",   "import", "in",   "is",     "lambda", "not",
                                       "or",       "pass", "return", "try",  "while",  NULL};
// Longer ones come first.
static const char *const marks[] = {"**=", "//=", "<<=", ">>=", "...", "**", "//", "<<",
                                    ">>",  "<=",  ">=",  "==",  "!=",  "+=", "-=", "*=",
                                    "/=",  "%=",  "@=",  "&=",  "|=",  "^=", NULL};
static const char single_marks[] = "+-*/%@&|^~<>=()[]{},:;.";

const char *keyword_at(int index) { return keywords[index]; }

void syntax_error(const Lexer *lexer, Place place, const char *format, ...) {
  bool needs_more = lexer->token.kind == TOKEN_END && !lexer->is_fragment;
  fault_locate(lexer->fault, place);
  lexer->fault->needs_more = needs_more;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(lexer->fault->message, sizeof lexer->fault->message, format, arguments);
  va_end(arguments);
  longjmp(*lexer->trap, 1);
}

static const char *cursor(const Lexer *lexer) { return lexer->at.source->text + lexer->at.offset; }
static bool is_at_end(const Lexer *lexer) { return lexer->at.offset >= lexer->end; }

static void pass(Lexer *lexer, int bytes) {
  for (; bytes > 0; bytes--, lexer->at.offset++) lexer->at.line += *cursor(lexer) == '\n';
}

static void take(Lexer *lexer, TokenKind kind, int length) {
  lexer->token = (Token){kind, lexer->at, cursor(lexer), .length = length};
  pass(lexer, length);
}

// ---- Blanks and indentation ----

static void pass_comment(Lexer *lexer) {
  if (*cursor(lexer) == '#' && !lexer->is_fragment) pass(lexer, (int)strcspn(cursor(lexer), "\n"));
}

static void pass_blanks(Lexer *lexer) {
  while (!is_at_end(lexer)) {
    pass(lexer, (int)strspn(cursor(lexer), " \t\f"));
    pass_comment(lexer);
    const char *text = cursor(lexer);
    bool is_joined = text[0] == '\\' && text[1] == '\n';
    if (!is_joined && !(text[0] == '\n' && lexer->bracket_count)) return;
    Place place = lexer->at;
    pass(lexer, is_joined ? 2 : 1);
    if (!is_joined || !is_at_end(lexer)) continue;
    take(lexer, TOKEN_END, 0);
    syntax_error(lexer, place, "no line follows this '\\'");
  }
}

// Passes empty lines too.
static Indentation pass_indentation(Lexer *lexer) {
  for (;; pass(lexer, 1)) {
    Indentation indentation = {0};
    for (; *cursor(lexer) == ' ' || *cursor(lexer) == '\t'; pass(lexer, 1)) {
      indentation.wide += *cursor(lexer) == '\t' ? 8 - indentation.wide % 8 : 1;
      indentation.narrow++;
    }
    pass_comment(lexer);
    if (*cursor(lexer) != '\n') return indentation;
  }
}

// Returns whether the line opens a block.
static bool begin_line(Lexer *lexer) {
  Indentation here = pass_indentation(lexer);
  if (!lexer->indent_count) lexer->indents[lexer->indent_count++] = here;  // all of a script may be indented
  if (is_at_end(lexer)) here = lexer->indents[0];
  while (lexer->indent_count > 1 && here.wide < lexer->indents[lexer->indent_count - 1].wide) {
    lexer->indent_count--;
    lexer->dedents_owed++;
  }
  Indentation *block = &lexer->indents[lexer->indent_count - 1];
  if (lexer->indent_count == 1 && here.wide < block->wide) *block = here;
  bool is_deeper = here.wide > block->wide;
  if (is_deeper && lexer->dedents_owed)
    syntax_error(lexer, lexer->at, "this line's indentation matches no block above it");
  if (is_deeper ? here.narrow <= block->narrow : here.narrow != block->narrow)
    syntax_error(lexer, lexer->at, "tabs and spaces are mixed, so the indentation depends on a tab's width");
  if (is_deeper && lexer->indent_count > NESTING_LIMIT)
    syntax_error(lexer, lexer->at, "blocks are nested more than %d deep", NESTING_LIMIT);
  if (is_deeper) lexer->indents[lexer->indent_count++] = here;
  return is_deeper;
}

// ---- Names, numbers and strings ----

int name_length(const char *text) {
  for (int length = 0;;) {
    wchar_t character;
    size_t bytes = mbrtowc(&character, text + length, MB_CUR_MAX, &(mbstate_t){0});
    if (bytes == 0 || bytes > MB_CUR_MAX) return length;
    if (character != L'_' && !(length ? iswalnum((wint_t)character) : iswalpha((wint_t)character)))
      return length;
    length += (int)bytes;
  }
}

static void read_name(Lexer *lexer, int length) {
  take(lexer, TOKEN_NAME, length);
  for (const char *const *keyword = keywords; *keyword; keyword++)
    if (strncmp(*keyword, lexer->token.text, (size_t)length) == 0 && !(*keyword)[length])
      lexer->token.kind = TOKEN_RESERVED;
}

// Takes all that looks like a part of the number, so that "1.2.3" and "2x" are faults as a whole.
static int number_length(const char *text, bool is_hexadecimal) {
  int length = 0;
  while (
      isalnum((unsigned char)text[length]) || text[length] == '.' || text[length] == '_' ||
      (!is_hexadecimal && (text[length] == '-' || text[length] == '+') && tolower(text[length - 1]) == 'e'))
    length++;
  return length;
}

// number = digits ("." digits?)? exponent? | "." digits exponent? | "0x" digits, with "_" between digits
static void read_number(Lexer *lexer) {
  const char *text = cursor(lexer);
  bool is_hexadecimal = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
  take(lexer, TOKEN_INTEGER, number_length(text, is_hexadecimal));
  Token *token = &lexer->token;
  char digits[400], *end = digits;
  if (token->length >= (int)sizeof digits)
    syntax_error(lexer, token->place, "this number has too many digits");
  for (int i = 0; i < token->length; i++)
    if (text[i] != '_' || !isxdigit((unsigned char)text[i + 1])) *end++ = text[i];
  *end = '\0';
  if (!is_hexadecimal && strpbrk(digits, ".eE")) token->kind = TOKEN_NUMBER;
  errno = 0;
  if (token->kind == TOKEN_NUMBER)
    token->number = strtod(digits, &end);
  else
    token->integer = strtoll(digits, &end, is_hexadecimal ? 16 : 10);
  if (*end) syntax_error(lexer, token->place, "'%.40s' is not a number", digits);
  if (token->kind == TOKEN_NUMBER ? isinf(token->number) : errno)
    syntax_error(lexer, token->place, "this number does not fit in 64 bits");
  // The last part of "1,000" must not pass for a 0.
  if (token->kind == TOKEN_INTEGER && text[0] == '0' && isdigit((unsigned char)text[1]))
    syntax_error(lexer, token->place, "an integer may not begin with 0");
}

static void read_string(Lexer *lexer, TokenKind kind) {
  const char *start = cursor(lexer), *quote = start + (kind == TOKEN_FORMAT);
  const char *end = lexer->at.source->text + lexer->end;
  size_t quotes = quote[1] == *quote && quote[2] == *quote ? 3 : 1;
  const char *at = quote + quotes;
  while (at < end && (quotes == 3 || *at != '\n') && strncmp(at, quote, quotes) != 0)
    at += *at == '\\' ? 2 : 1;
  if (at >= end || *at == '\n') {
    take(lexer, quotes == 3 ? TOKEN_END : kind, 0);
    syntax_error(lexer, lexer->at, "this string has no closing quote");
  }
  take(lexer, kind, (int)(at + quotes - start));
  lexer->token.integer = (int64_t)quotes;
}

// As in Python, a backslash before any other character stays.
char *lexer_unescape(const Lexer *lexer, int start, int end) {
  static const char letters[] = "nt\\'\"", meanings[] = "\n\t\\'\"";
  const char *text = lexer->at.source->text;
  char *result = source_allocate(lexer->at.source, (size_t)(end - start) + 1), *next = result;
  for (int i = start; i < end; i++) {
    const char *letter = text[i] == '\\' && i + 1 < end ? strchr(letters, text[i + 1]) : NULL;
    *next++ = letter ? meanings[letter - letters] : text[i];
    i += letter != NULL;
  }
  return result;
}

// ---- Marks ----

static void match_bracket(Lexer *lexer, char mark) {
  static const char opening[] = "([{", closing[] = ")]}";
  if (strchr(opening, mark)) {
    if (lexer->bracket_count == NESTING_LIMIT)
      syntax_error(lexer, lexer->token.place, "brackets are nested more than %d deep", NESTING_LIMIT);
    lexer->brackets[lexer->bracket_count++] = lexer->token.place;
  } else if (strchr(closing, mark) && lexer->bracket_count) {
    lexer->bracket_count--;
  }
}

_Noreturn static void refuse_character(Lexer *lexer) {
  const char *text = cursor(lexer);
  wchar_t character;
  size_t length = mbrtowc(&character, text, MB_CUR_MAX, &(mbstate_t){0});
  if (length > MB_CUR_MAX) syntax_error(lexer, lexer->at, "this is not UTF-8 text");
  if (character < 0x80) syntax_error(lexer, lexer->at, "unexpected character '%c'", *text);
  syntax_error(lexer, lexer->at,
               "unexpected character '%.*s' (U+%04X); outside strings, marks and spaces are ASCII",
               (int)length, text, (unsigned)character);
}

static void read_mark(Lexer *lexer) {
  const char *text = cursor(lexer);
  const char *const *mark = marks;
  while (*mark && (**mark != *text || strncmp(*mark, text, strlen(*mark)) != 0)) mark++;
  if (!*mark && !strchr(single_marks, *text)) refuse_character(lexer);
  take(lexer, TOKEN_RESERVED, *mark ? (int)strlen(*mark) : 1);
  match_bracket(lexer, *text);
}

// ---- Tokens ----

static void read_end(Lexer *lexer, bool begins_line) {
  take(lexer, begins_line || lexer->bracket_count || lexer->is_fragment ? TOKEN_END : TOKEN_NEWLINE, 0);
  if (!lexer->bracket_count) return;
  Place bracket = lexer->brackets[lexer->bracket_count - 1];
  syntax_error(lexer, bracket, "this '%c' is never closed", bracket.source->text[bracket.offset]);
}

static void read_token(Lexer *lexer, bool begins_line) {
  const char *text = cursor(lexer);
  if (is_at_end(lexer))
    read_end(lexer, begins_line);
  else if (*text == '\n')
    take(lexer, TOKEN_NEWLINE, 1);
  else if (*text == ':' && begins_line)
    take(lexer, TOKEN_COMMAND, 1 + name_length(text + 1));
  else if (*text == '"' || *text == '\'')
    read_string(lexer, TOKEN_STRING);
  else if (*text == 'f' && (text[1] == '"' || text[1] == '\''))
    read_string(lexer, TOKEN_FORMAT);
  else if (isdigit((unsigned char)text[*text == '.']))
    read_number(lexer);
  else if (name_length(text))
    read_name(lexer, name_length(text));
  else
    read_mark(lexer);
}

void lexer_advance(Lexer *lexer) {
  TokenKind last = lexer->token.kind;
  if (last == TOKEN_NEWLINE && begin_line(lexer)) {
    take(lexer, TOKEN_INDENT, 0);
  } else if (lexer->dedents_owed) {
    lexer->dedents_owed--;
    take(lexer, TOKEN_DEDENT, 0);
  } else {
    pass_blanks(lexer);
    read_token(lexer, last <= TOKEN_DEDENT);
  }
}

bool lexer_before_equals(const Lexer *lexer) {
  const char *next = cursor(lexer) + strspn(cursor(lexer), " \t");
  return next[0] == '=' && next[1] != '=';
}

char *lexer_rest_of_line(Lexer *lexer) {
  pass(lexer, (int)strspn(cursor(lexer), " \t"));
  const char *text = cursor(lexer);
  int length = 0;
  for (bool is_quoted = false; text[length] && text[length] != '\n'; length++) {
    if (text[length] == '#' && !is_quoted && isblank((unsigned char)text[length - 1])) break;
    is_quoted ^= text[length] == '"';
  }
  pass(lexer, length);
  while (length && isblank((unsigned char)text[length - 1])) length--;
  int quotes = length > 1 && (*text == '"' || *text == '\'') && text[length - 1] == *text;
  size_t bytes = (size_t)(length - 2 * quotes);
  return memcpy(source_allocate(lexer->at.source, bytes + 1), text + quotes, bytes);
}
