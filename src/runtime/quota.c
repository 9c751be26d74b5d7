#include "runtime/quota.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"

enum { LINE_BYTES = PATH_MAX, MOUNT_FIELDS = 5 };

typedef struct {
  const char *root;
  bool is_unified;         // version 2
  char group[LINE_BYTES];  // the process's own
} Hierarchy;

static FILE *open_in(const char *folder, const char *name) {
  char path[PATH_MAX];
  return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

// Of two limits, in which 0 stands for none.
static int64_t tighter(int64_t a, int64_t b) { return a && b ? min_i64(a, b) : a + b; }

// The first two numbers of a file. 0 for one that is missing, or is a word such as "max".
static void read_numbers(const char *folder, const char *name, int64_t numbers[2]) {
  char line[64] = "", *rest = NULL;
  FILE *file = open_in(folder, name);
  if (!file || !fgets(line, sizeof line, file)) *line = 0;
  if (file) fclose(file);
  numbers[0] = strtoll(line, &rest, 10);
  numbers[1] = strtoll(rest, NULL, 10);
}

static int64_t limit_of_group(const char *folder, bool is_unified) {
  int64_t numbers[3];  // the quota, and its period
  read_numbers(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us", numbers);
  if (!is_unified) read_numbers(folder, "cpu.cfs_period_us", numbers + 1);
  return numbers[0] > 0 && numbers[1] > 0 ? ceil_div(numbers[0], numbers[1]) : 0;
}

// A mount shows the groups from `top` down, and the limit of each binds all below it.
static int64_t limit_in_mount(const Hierarchy *hierarchy, const char *top, const char *mount_point) {
  size_t hidden = strcmp(top, "/") != 0 ? strlen(top) : 0;
  if (strncmp(hierarchy->group, top, hidden) != 0) return 0;
  const char *below = hierarchy->group + hidden;
  char folder[PATH_MAX];
  if ((*below && *below != '/') ||
      snprintf(folder, sizeof folder, "%s%s%s", hierarchy->root, mount_point, below) >= PATH_MAX)
    return 0;
  int64_t limit = limit_of_group(folder, hierarchy->is_unified);
  for (char *start = folder + strlen(folder) - strlen(below), *slash = NULL; (slash = strrchr(start, '/'));) {
    *slash = 0;
    limit = tighter(limit, limit_of_group(folder, hierarchy->is_unified));
  }
  return limit;
}

// Cuts up a list such as "rw,cpu,cpuacct".
static bool lists_cpu(char *list) {
  for (char *item = NULL; (item = strsep(&list, ",\n"));)
    if (strcmp(item, "cpu") == 0) return true;
  return false;
}

// "36 25 0:31 TOP MOUNT_POINT rw,nosuid shared:9 - TYPE SOURCE OPTIONS"
static int64_t limit_in_line(const Hierarchy *hierarchy, char *line) {
  char *rest = strstr(line, hierarchy->is_unified ? " - cgroup2 " : " - cgroup "), *fields[MOUNT_FIELDS];
  if (!rest || (!hierarchy->is_unified && !lists_cpu(strrchr(rest, ' ') + 1))) return 0;
  for (int i = 0; i < MOUNT_FIELDS; i++) fields[i] = strsep(&line, " ");
  return fields[4] ? limit_in_mount(hierarchy, fields[3], fields[4]) : 0;
}

static int64_t limit_in_hierarchy(const Hierarchy *hierarchy) {
  FILE *mounts = open_in(hierarchy->root, "proc/self/mountinfo");
  if (!mounts) return 0;
  int64_t limit = 0;
  for (char line[LINE_BYTES]; fgets(line, sizeof line, mounts);)
    limit = tighter(limit, limit_in_line(hierarchy, line));
  fclose(mounts);
  return limit;
}

// Each line is "NUMBER:CONTROLLERS:GROUP", and version 2 names no controllers.
int quota_processors(const char *root) {
  FILE *groups = open_in(root, "proc/self/cgroup");
  if (!groups) return 0;
  int64_t limit = 0;
  for (char line[LINE_BYTES]; fgets(line, sizeof line, groups);) {
    char *rest = line;
    strsep(&rest, ":");
    char *controllers = strsep(&rest, ":");
    if (!rest) continue;
    Hierarchy hierarchy = {root, .is_unified = !*controllers};
    snprintf(hierarchy.group, sizeof hierarchy.group, "%s", strsep(&rest, "\n"));
    if (hierarchy.is_unified || lists_cpu(controllers))
      limit = tighter(limit, limit_in_hierarchy(&hierarchy));
  }
  fclose(groups);
  return (int)min_i64(limit, INT_MAX);
}
