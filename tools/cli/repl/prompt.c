// Line editing with libedit: history, completion, continuation lines and Ctrl-C.
#include "prompt.h"

#include <errno.h>
#include <histedit.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "../terminal.h"
#include "commands.h"
#include "completion.h"

enum { HISTORY_SIZE = 1000 };

typedef struct {
  Session *session;
  EditLine *editor;
  History *history;
  char *history_path;  // NULL when history is not kept
  char *entry;         // the lines so far, or NULL
  int line, entry_line;
} Prompt;

static Prompt *prompt_of(EditLine *editor) {
  void *prompt;
  el_get(editor, EL_CLIENTDATA, &prompt);
  return prompt;
}

// ---- Ctrl-C ----

// A signal handler has no other way to reach it.
static Session *volatile interruptible;

static void interrupt(int signal_number) {
  (void)signal_number;
  if (interruptible) session_interrupt(interruptible);
}

// Without SA_RESTART, so that it ends a read.
static void catch_interrupts(Session *session) {
  interruptible = session;
  sigaction(SIGINT, &(struct sigaction){.sa_handler = session ? interrupt : SIG_DFL}, NULL);
}

// ---- Completion ----

static size_t shared_length(const Value *words) {
  const char *first = words->items[0]->text;
  size_t length = strlen(first);
  for (int i = 1; i < words->count; i++)
    while (strncmp(first, words->items[i]->text, length) != 0) length--;
  size_t whole = 0;
  while (printable_length(first + whole) && whole + printable_length(first + whole) <= length)
    whole += printable_length(first + whole);
  return whole;
}

// Adds what all the candidates share; if that is nothing, lists them. At the start of a line, indents.
static void complete(Session *session, void *editor) {
  const LineInfo *line = el_line(editor);
  const char *text = formatted(session, "%.*s", (int)(line->cursor - line->buffer), line->buffer);
  if (!text[strspn(text, " \t")]) {
    el_insertstr(editor, "    ");
    return;
  }
  int typed;
  Value *words = completions(session, text, &typed);
  int shared = words->count ? (int)shared_length(words) : 0;
  if (shared > typed) {
    el_insertstr(editor, formatted(session, "%.*s", shared - typed, words->items[0]->text + typed));
  } else if (words->count > 1) {
    putchar('\n');
    list_in_lines(words);
  }
}

static unsigned char on_tab(EditLine *editor, int key) {
  (void)key;
  return session_try(prompt_of(editor)->session, complete, editor) ? CC_REDISPLAY : CC_ERROR;
}

// ---- The editor ----

static char *prompt_text(EditLine *editor) { return prompt_of(editor)->entry ? "... " : ">>> "; }

static char *history_path(void) {
  const char *chosen = getenv("TGJIT_HISTORY"), *home = getenv("HOME");
  if (chosen) return *chosen ? text_new("%s", chosen) : NULL;
  return home && *home ? text_new("%s/.tgjit_history", home) : NULL;
}

static void open_editor(Prompt *prompt) {
  HistEvent event;
  prompt->history = history_init();
  prompt->editor = el_init("tgjit", stdin, stdout, stderr);
  if (!prompt->history || !prompt->editor) fail("out of memory");
  history(prompt->history, &event, H_SETSIZE, HISTORY_SIZE);
  history(prompt->history, &event, H_SETUNIQUE, 1);
  prompt->history_path = history_path();
  if (prompt->history_path) history(prompt->history, &event, H_LOAD, prompt->history_path);

  EditLine *editor = prompt->editor;
  el_set(editor, EL_CLIENTDATA, prompt);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_SIGNAL, 1);
  el_set(editor, EL_PROMPT, prompt_text);
  el_set(editor, EL_HIST, history, prompt->history);
  el_wset(editor, EL_ADDFN, L"complete", L"Complete a name, a command or a path", on_tab);
  el_set(editor, EL_BIND, "^I", "complete", NULL);
  el_set(editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
  el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
  el_set(editor, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
  el_source(editor, NULL);
}

static void close_editor(Prompt *prompt) {
  el_end(prompt->editor);
  history_end(prompt->history);
  free(prompt->history_path);
  free(prompt->entry);
}

// Saved at once, so that nothing is lost however the session ends.
static void remember(const Prompt *prompt, const char *line) {
  HistEvent event;
  char *bare = text_new("%.*s", (int)strcspn(line, "\n"), line);
  history(prompt->history, &event, H_ENTER, bare);
  if (prompt->history_path) history(prompt->history, &event, H_SAVE, prompt->history_path);
  free(bare);
}

// ---- Entries ----

static void drop_entry(Prompt *prompt) {
  free(prompt->entry);
  prompt->entry = NULL;
}

// An open bracket needs more lines, and a block takes more until an empty one.
static bool goes_on(Source *source, bool ends_blank) {
  Fault fault = {0};
  const Node *block = parse(source, &fault);
  bool needs_more = fault.needs_more;
  fault_clear(&fault);
  if (!block) return needs_more;
  NodeKind last = block->count ? block->children[block->count - 1]->kind : NODE_PASS;
  return !ends_blank && (last == NODE_IF || last == NODE_WHILE || last == NODE_FOR || last == NODE_DEF);
}

static void run_entry(Prompt *prompt, bool ends_blank, bool is_last) {
  Session *session = prompt->session;
  Source *source = source_new("<repl>", prompt->entry_line, prompt->entry, strlen(prompt->entry));
  if (is_last || !goes_on(source, ends_blank)) {
    drop_entry(prompt);
    if (!session_run(session, source) && !session->is_quitting) {
      if (session->is_interrupted) putchar('\n');  // after the terminal's "^C"
      fault_report(&session->fault, session->fault.place.source != source);
    }
  }
  source_release(source);
}

// Returns false at the end of the input.
static bool read_line(Prompt *prompt) {
  int length;
  prompt->session->is_interrupted = false;
  el_set(prompt->editor, EL_PREP_TERM, 1);  // else keys typed as the prompt appears are echoed twice
  const char *line = el_gets(prompt->editor, &length);
  if (!line) {
    bool is_dropped = prompt->session->is_interrupted || (length < 0 && errno == EINTR);
    bool had_entry = prompt->entry;
    putchar('\n');
    if (had_entry && !is_dropped) run_entry(prompt, true, true);
    drop_entry(prompt);
    return is_dropped || (had_entry && length == 0);
  }
  bool is_blank = !line[strspn(line, " \t\n")];
  if (!is_blank) remember(prompt, line);
  prompt->line++;
  if (!prompt->entry) prompt->entry_line = prompt->line;
  text_append(&prompt->entry, "", line);
  run_entry(prompt, is_blank, false);
  return true;
}

void run_prompt(Session *session) {
  Prompt prompt = {.session = session};
  open_editor(&prompt);
  catch_interrupts(session);
  say("tgjit %s. Write NumPy; :help says more, and :quit or Ctrl-D leaves.", tg_version());
  while (!session->is_quitting && read_line(&prompt)) continue;
  catch_interrupts(NULL);
  close_editor(&prompt);
}
