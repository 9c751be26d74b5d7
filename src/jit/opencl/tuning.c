#include "jit/opencl/tuning.h"

#include <string.h>

#include "base/error.h"
#include "base/integer.h"

enum { KB = 1024, GPU_LOCAL_BYTES = 32 * KB };

// clang-format off
static const TileRow gpu_products[] = {
    //                   down across slices rows vectors staged
    {.most_rows = 16,   .tile = {1,  8,  16, 4, 1, false}},
    {.least_load = 150, .tile = {16, 16, 1,  8, 2, true}},
    {.least_load = 75,  .tile = {8,  16, 1,  8, 1, true}},
    {                   .tile = {8,  8,  4,  4, 1, true}},
};

static const TileRow gpu_attention[] = {
    {.most_rows = 16,   .tile = {2,  16, 8,  2, 1, false}, .scores = {2,  128, 1, 2, 1, false}},
    {                   .tile = {16, 16, 1,  4, 1, true},  .scores = {16, 16,  1, 4, 1, true}},
};

// A CPU runs a work-group on one core, so one work-item with wide vectors is best.
static const TileRow cpu_products[] = {
    {.most_rows = 2,    .tile = {1,  1,  1,  1, 4, false}},
    {                   .tile = {1,  1,  1,  6, 4, false}},
};

static const TileRow cpu_attention[] = {
    {                   .tile = {1,  1,  1,  6, 4, false}, .scores = {1,  1,   1, 6, 4, false}},
};

#define TABLE(rows) {rows, COUNT_OF(rows)}

static const Tuning gpu = {"gpu", .items = 256, .lanes = 4, .run = 1, .share = 4, .row_bytes = 20 * KB,
                           .step = 16, .chunk = 64, .owners = 16384,
                           .products = TABLE(gpu_products), .attention = TABLE(gpu_attention)};
static const Tuning cpu = {"cpu", .items = 1, .lanes = 16, .run = 64, .share = 1, .row_bytes = 16 * KB,
                           .step = 16, .chunk = 256, .owners = 1,
                           .products = TABLE(cpu_products), .attention = TABLE(cpu_attention)};
// clang-format on

Tuning tuning_for(const char *name, bool is_cpu, int most_items, int64_t local_bytes, int units) {
  if (!name || !*name)
    name = is_cpu || most_items < gpu.items || local_bytes < GPU_LOCAL_BYTES ? cpu.name : gpu.name;
  if (strcmp(name, cpu.name) != 0 && strcmp(name, gpu.name) != 0)
    raise_error(TG_ERROR_ARGUMENT, "TGJIT_OPENCL_TILES is '%.100s', and must be gpu or cpu", name);
  Tuning tuning = strcmp(name, gpu.name) == 0 ? gpu : cpu;
  tuning.units = units;
  return tuning;
}
