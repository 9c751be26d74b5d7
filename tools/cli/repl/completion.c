// Finds what could come next on a line.
#include "completion.h"

#include <ctype.h>
#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "commands.h"

static Value *add_word(Session *session, Value *words, const char *word) {
  return container_add(words, text_value(session, VALUE_TEXT, word));
}

static Value *command_names(Session *session, Value *words) {
  for (const Command *command = repl_commands; command->name; command++)
    add_word(session, words, command->name);
  return words;
}

static void close_folder(void *folder) { closedir(folder); }

// The entries of the folder that `path` ends in. Hidden ones are offered only after a dot.
static Value *entries_beside(Session *session, const char *path, const char *name) {
  Value *words = value_new(session, VALUE_LIST);
  DIR *folder = opendir(formatted(session, "%.*s.", (int)(name - path), path));
  if (folder) defer(session, close_folder, folder);
  for (const struct dirent *entry; folder && (entry = readdir(folder));) {
    if (entry->d_name[0] == '.' && *name != '.') continue;
    struct stat status;
    bool is_folder =
        stat(formatted(session, "%.*s%s", (int)(name - path), path, entry->d_name), &status) == 0 &&
        S_ISDIR(status.st_mode);
    add_word(session, words, formatted(session, "%s%s", entry->d_name, is_folder ? "/" : ""));
  }
  return words;
}

// Where the path that the line ends in begins: inside an open string, or after :source. Else NULL.
static const char *path_start(const char *line) {
  const char *quote = NULL;
  for (const char *at = line; *at; at++)
    if (quote ? *at == *quote : *at == '"' || *at == '\'') quote = quote ? NULL : at;
  if (quote) return quote + 1;
  size_t length = strlen(":source ");
  return strncmp(line, ":source ", length) == 0 ? line + length + strspn(line + length, " ") : NULL;
}

static const char *word_start(const char *line, const char *end) {
  while (end > line && (isalnum((unsigned char)end[-1]) || end[-1] == '_' || end[-1] & 0x80)) end--;
  return end;
}

// After "name." come its members; a tensor also has every function as a method.
static Value *words_after_dot(Session *session, const char *line, const char *dot, bool has_begun) {
  const char *start = word_start(line, dot), *name = formatted(session, "%.*s", (int)(dot - start), start);
  Value *object = container_find(session->globals, name);
  Value *words = object ? member_names(session, object) : value_new(session, VALUE_LIST);
  Value *methods = known_names(session, true);
  for (int i = 0; (has_begun || !object) && i < methods->count; i++) container_add(words, methods->items[i]);
  return words;
}

static Value *candidates(Session *session, const char *line, const char **word) {
  const char *path = path_start(line);
  if (path) {
    *word = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    return entries_beside(session, path, *word);
  }
  *word = word_start(line, strchr(line, '\0'));
  if (*line == ':' && *word == line + 1) return command_names(session, value_new(session, VALUE_LIST));
  if (*word > line && (*word)[-1] == '.') return words_after_dot(session, line, *word - 1, **word);
  Value *names = known_names(session, false);
  return strncmp(line, ":help ", strlen(":help ")) == 0 ? command_names(session, names) : names;
}

Value *completions(Session *session, const char *line, int *typed) {
  const char *word;
  Value *all = candidates(session, line + strspn(line, " \t"), &word),
        *matches = value_new(session, VALUE_LIST);
  *typed = (int)strlen(word);
  for (int i = 0; i < all->count; i++)
    if (strncmp(all->items[i]->text, word, (size_t)*typed) == 0) container_add(matches, all->items[i]);
  return matches;
}
