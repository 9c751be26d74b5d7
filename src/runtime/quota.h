// The share of the processors that Linux's control groups leave to the process.
#pragma once

// In processors, rounded up; 0 for no limit. Every path that it reads has `root` put before it.
int quota_processors(const char *root);
