// Parses and prints the header of a .npy file.
#include "io/npy_header.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/integer.h"

enum { NATIVE_ORDER = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<' };

static const char *const type_codes[DTYPE_COUNT] = {
    [TG_BOOL] = "b1", [TG_I8] = "i1",  [TG_I16] = "i2", [TG_I32] = "i4", [TG_I64] = "i8",
    [TG_U8] = "u1",   [TG_U16] = "u2", [TG_U32] = "u4", [TG_U64] = "u8", [TG_F16] = "f2",
    [TG_BF16] = "V2", [TG_F32] = "f4", [TG_F64] = "f8",
};

typedef struct {
  const char *start, *at;
} Parser;

typedef struct {
  const char *text;
  int length;
} Word;

static bool word_is(Word word, const char *text) {
  return (int)strlen(text) == word.length && memcmp(word.text, text, (size_t)word.length) == 0;
}

static char peek(Parser *parser) {
  parser->at += strspn(parser->at, " \t\r\n");
  return *parser->at;
}

static bool accept(Parser *parser, const char *token) {
  if (!peek(parser) || strncmp(parser->at, token, strlen(token)) != 0) return false;
  parser->at += strlen(token);
  return true;
}

_Noreturn static void expected(const Parser *parser, const char *what) {
  raise_error(TG_ERROR_FORMAT, "the header is damaged: expected %s at its byte %td", what,
              parser->at - parser->start);
}

static void expect(Parser *parser, const char *token) {
  if (!accept(parser, token)) expected(parser, token);
}

// string = "'" text "'" | '"' text '"'
static Word parse_string(Parser *parser) {
  char quote = peek(parser);
  const char *end = quote == '\'' || quote == '"' ? strchr(parser->at + 1, quote) : NULL;
  if (!end) expected(parser, "a string");
  Word word = {parser->at + 1, (int)(end - parser->at - 1)};
  parser->at = end + 1;
  return word;
}

// descr = string, holding ("<" | ">" | "=" | "|")? code
static void parse_descr(Parser *parser, NpyHeader *header) {
  if (peek(parser) == '[') raise_error(TG_ERROR_UNSUPPORTED, "arrays of records are not supported");
  Word descr = parse_string(parser), code = descr;
  char order = descr.text[0];
  if (descr.length && strchr("<>=|", order)) code = (Word){descr.text + 1, descr.length - 1};
  bool ordered = order == '<' || order == '>';
  header->swapped = ordered && order != NATIVE_ORDER;
  for (header->dtype = 0; dtype_is_valid(header->dtype); header->dtype++)
    // Without a byte order, V2 is two raw bytes.
    if (word_is(code, type_codes[header->dtype]) && (ordered || header->dtype != TG_BF16)) return;
  raise_error(TG_ERROR_UNSUPPORTED,
              "the dtype '%.*s' is not supported: only bool, integers, and floats of 16 to 64 bits are",
              (int)min_i64(descr.length, 40), descr.text);
}

// fortran_order = "True" | "False"
static void parse_fortran_order(Parser *parser, NpyHeader *header) {
  header->fortran_order = accept(parser, "True");
  if (!header->fortran_order && !accept(parser, "False")) expected(parser, "True or False");
}

// size = digit+ "L"?, the suffix being Python 2's
static int64_t parse_size(Parser *parser) {
  if (peek(parser) < '0' || peek(parser) > '9') expected(parser, "a size");
  char *end;
  errno = 0;
  int64_t size = strtoll(parser->at, &end, 10);
  if (errno) expected(parser, "a size below 2^63");
  parser->at = end;
  accept(parser, "L");
  return size;
}

// shape = "(" (size ",")* size? ")"
static void parse_shape(Parser *parser, NpyHeader *header) {
  expect(parser, "(");
  header->rank = 0;
  while (peek(parser) != ')') {
    int64_t size = parse_size(parser);
    if (header->rank == TG_MAX_RANK)
      raise_error(TG_ERROR_LIMIT, "the rank is above the limit of %d", TG_MAX_RANK);
    header->sizes[header->rank++] = size;
    if (!accept(parser, ",")) break;
  }
  expect(parser, ")");
}

static const struct {
  const char *key;
  void (*parse)(Parser *, NpyHeader *);
} fields[] = {{"descr", parse_descr}, {"fortran_order", parse_fortran_order}, {"shape", parse_shape}};

// field = string ":" value; returns which it was.
static int parse_field(Parser *parser, NpyHeader *header) {
  Word key = parse_string(parser);
  expect(parser, ":");
  for (int i = 0; i < COUNT_OF(fields); i++) {
    if (!word_is(key, fields[i].key)) continue;
    fields[i].parse(parser, header);
    return i;
  }
  raise_error(TG_ERROR_FORMAT, "the header has the unknown key '%.*s'", (int)min_i64(key.length, 40),
              key.text);
}

// header = "{" (field ",")* field? "}"
static void parse_header(Parser *parser, NpyHeader *header) {
  uint64_t seen = 0;
  expect(parser, "{");
  while (peek(parser) != '}') {
    seen |= bit(parse_field(parser, header));
    if (!accept(parser, ",")) break;
  }
  expect(parser, "}");
  if (peek(parser)) expected(parser, "the end");
  for (int i = 0; i < COUNT_OF(fields); i++)
    if (!(seen & bit(i))) raise_error(TG_ERROR_FORMAT, "the header lacks the key '%s'", fields[i].key);
}

tg_status npy_header_parse(const char *text, NpyHeader *header, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return error->code;
  parse_header(&(Parser){text, text}, header);
  trap_leave(&trap);
  return TG_OK;
}

size_t npy_preamble(const tg_array *array, char preamble[NPY_PREAMBLE_CAPACITY]) {
  enum { DICTIONARY_START = NPY_MAGIC_BYTES + 4, ALIGNMENT = 64 };
  char *at = preamble + DICTIONARY_START;
  at += sprintf(at, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                dtype_bytes(array->dtype) == 1 ? '|' : NATIVE_ORDER, type_codes[array->dtype]);
  for (int axis = 0; axis < array->rank; axis++)
    at += sprintf(at, "%s%" PRId64, axis ? ", " : "", array->sizes[axis]);
  at += sprintf(at, "%s), }", array->rank == 1 ? "," : "");

  int64_t total = round_up(at - preamble + 1, ALIGNMENT), length = total - DICTIONARY_START;
  memset(at, ' ', (size_t)(preamble + total - at));
  preamble[total - 1] = '\n';
  const unsigned char version_and_length[] = {1, 0, length % 256, length / 256};
  memcpy(preamble, NPY_MAGIC, NPY_MAGIC_BYTES);
  memcpy(preamble + NPY_MAGIC_BYTES, version_and_length, sizeof version_and_length);
  return (size_t)total;
}
