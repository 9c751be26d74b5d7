// The commands, which begin with a colon.
#pragma once

#include "evaluate.h"

// A command with its arguments evaluated.
typedef struct {
  const Node *node;
  Value *subjects;  // a tuple of its expressions
  Value *options;   // a dict, with a list of values for each name
} Invocation;

typedef struct {
  const char *name, *arguments;
  void (*perform)(Session *session, const Invocation *invocation);
  const char *summary;
} Command;

// Ends with an entry that has no name.
extern const Command repl_commands[];

void execute_command(Session *session, const Node *node);
// Raises unless it has this many expressions.
void check_subjects(Session *session, const Invocation *invocation, int fewest, int most);
// The expression as it was typed.
const char *subject_text(Session *session, const Invocation *invocation, int index);

// Sorts a list of strings, and prints each once, in lines that fit the terminal.
void list_in_lines(Value *names);

void perform_help(Session *session, const Invocation *invocation);
void perform_time(Session *session, const Invocation *invocation);
void perform_profile(Session *session, const Invocation *invocation);
void perform_check(Session *session, const Invocation *invocation);
// help(), which says what :help does.
Value *builtin_help(Session *session, Value **given);
