// The tgjit command: picks a subcommand or the REPL, and gives help.
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "progress.h"
#include "repl/repl.h"
#include "terminal.h"

typedef struct {
  const char *name;
  void (*perform)(const Options *options);
  unsigned option_groups;
  const char *summary, *example;
} Command;

static const Command commands[] = {
    {"run", command_run, TAKES_MODEL | TAKES_INPUTS | TAKES_OUTPUT_DIR | TAKES_QUANTIZE,
     "Run a model once, on .npy files or generated inputs", "--input x=x.npy --output-dir out"},
    {"bench", command_bench, TAKES_MODEL | TAKES_INPUTS | TAKES_TIMING | TAKES_QUANTIZE,
     "Time a model at each combination of sizes, on one compilation", "--dim batch=1,8,64 --dim seq=128"},
    {"profile", command_profile, TAKES_MODEL | TAKES_INPUTS | TAKES_TIMING | TAKES_STEPS | TAKES_QUANTIZE,
     "Show where a model's time goes, kernel by kernel", "--dim batch=8"},
    {"check", command_check, TAKES_PATH | TAKES_INPUTS | TAKES_QUANTIZE,
     "List all of a model's faults, or else its shapes and guards", "--input x=x.npy"},
    {"show", command_show, TAKES_MODEL | TAKES_DISPLAY | TAKES_QUANTIZE,
     "Draw a model, or report how it compiles", "--as table --dim batch=1"},
    {"export", command_export, TAKES_PATH | TAKES_EXPORT | TAKES_QUANTIZE,
     "Compile a model to an object file and a header, which run without LLVM", "-o model --cpu x86-64-v4"},
    {"devices", command_devices, 0, "List the devices that programs can run on", NULL},
    {"cache", command_cache, TAKES_ACTION, "Show or clear the disk cache of machine code", NULL},
    {0},
};

static void describe_all(void) {
  say("usage: tgjit [SCRIPT.tg | -e TEXT | -]... [-i] [--device NAME]");
  say("       tgjit COMMAND MODEL.onnx [OPTION]...");
  say("       tgjit devices");
  say("       tgjit cache info|clear");
  say("       tgjit --help | --version");
  puts("\nCompiles tensor code or a model once, and runs it at any size.\n");
  say("Without arguments, opens the REPL, whose :help teaches the language, or runs piped input.");
  say("  %-10s%s", "-e TEXT", "Run this text; scripts and texts run in order, in one session");
  say("  %-10s%s", "-", "Run the standard input");
  say("  %-10s%s", "-i", "Open the REPL afterwards");
  say("  %-10s%s", "--device", "Compute on this device; the default is $TGJIT_DEVICE, else cpu");
  puts("\nCommands:");
  for (const Command *command = commands; command->name; command++)
    say("  %-10s%s", command->name, command->summary);
  puts("\n'tgjit COMMAND --help' lists a command's options. All but check also take a graph saved as JSON.");
  say("The exit status is 0 for success, 1 for a failure and 2 for bad usage.");
}

static void describe_cache(const Command *command) {
  printf("usage: tgjit cache info|clear\n\n%s.\n\n", command->summary);
  say("  %-10s%s", "info", "Show its folder, how much it holds, and its limit");
  say("  %-10s%s", "clear", "Remove its kernels, and no other files");
  puts("\nIt lies in $TGJIT_CACHE_DIR, else in $XDG_CACHE_HOME/tgjit, else in ~/.cache/tgjit.");
  puts("$TGJIT_CACHE_MB is its limit, and 0 turns it off.");
}

static void describe(const Command *command) {
  if (!command->option_groups) {
    printf("usage: tgjit %s\n\n%s.\n", command->name, command->summary);
    return;
  }
  say("usage: tgjit %s MODEL.onnx [OPTION]...", command->name);
  printf("\n%s.\n\nOptions:\n", command->summary);
  options_describe(command->option_groups);
  if (command->option_groups & TAKES_INPUTS)
    puts("\nGenerated floats are fixed values in [-1, 1); integers are 1, and bools are true.");
  printf("\nExample: tgjit %s model.onnx %s\n", command->name, command->example);
}

// Returns the exit status.
static int perform(int argc, char **argv) {
  const Command *command = commands;
  while (command->name && strcmp(command->name, argv[0]) != 0) command++;
  if (!command->name && is_repl_argument(argv[0])) return run_repl(argc, argv);
  if (!command->name) fail_usage("unknown %s '%s'", argv[0][0] == '-' ? "option" : "command", argv[0]);
  Options options = options_parse(argc, argv, command->option_groups);
  if (options.help) {
    (command->option_groups & TAKES_ACTION ? describe_cache : describe)(command);
  } else {
    command->perform(&options);
    progress_end();
  }
  options_free(&options);
  return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
  setlocale(LC_CTYPE, "C.UTF-8");  // what names in models are written in
  int status = EXIT_SUCCESS;
  if (argc < 2) {
    status = run_repl(0, NULL);
  } else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
    describe_all();
  } else if (strcmp(argv[1], "--version") == 0) {
    say("tgjit %s", tg_version());
  } else {
    status = perform(argc - 1, argv + 1);
  }
  if (fflush(stdout) != 0 || ferror(stdout)) fail("cannot write to the standard output");
  return status;
}
