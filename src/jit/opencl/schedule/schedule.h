// From groups to kernels for work-groups:
//
//   kernel.c     the choice of a schedule, and what every kernel begins and ends with
//   team.c       the work-items that share a row
//   access.c     vectors, loads and stores
//   reduce.c     reductions, by one work-item or a team
//   map.c        a lone map, and maps that keep to rows
//   tile.c       a work-group's part of a product
//   product.c    products and the maps that follow them
//   attention.c  two products with an online softmax, which softmax.c recognises
//   serial.c     scans, extremes, scatters and suppression
//   sort.c, fourier.c
#pragma once

#include "jit/backend.h"
#include "jit/opencl/tuning.h"

typedef struct {
  const Tuning *tuning;
  unsigned extensions;
  Module *module;
  Terms *terms;
  const Group *group;
} Request;

Kernel *schedule_for_opencl(const Request *request);
// The only chain that has a schedule.
bool is_plain_attention(Terms *terms, const NestList *nests);
