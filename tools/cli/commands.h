// The subcommands. Each returns if it succeeds, and calls fail otherwise.
#pragma once

#include "options.h"

void command_run(const Options *options);
void command_bench(const Options *options);
void command_profile(const Options *options);
void command_check(const Options *options);
void command_show(const Options *options);
void command_export(const Options *options);
void command_devices(const Options *options);
void command_cache(const Options *options);
