// The attributes that convolutions and poolings begin with.
#pragma once

#include "composite/window.h"
#include "context/operation.h"

enum { STRIDES, DILATIONS, PADDING, BEFORE, AFTER, OWN };
extern const char *const padding_rules[];

#define PER_AXIS(name) {name, TG_ATTRIBUTE_INTEGERS, OPTIONAL}
#define WINDOW_PARAMETERS                                                                           \
  PER_AXIS("strides"), PER_AXIS("dilations"), CHOICE("padding", padding_rules), PER_AXIS("before"), \
      PER_AXIS("after")
#define GIVEN_WINDOW(options)                                                                   \
  per_axis((options).strides), per_axis((options).dilations), given_integer((options).padding), \
      per_axis((options).before), per_axis((options).after)

static inline Attribute per_axis(const int64_t *values) {
  return given_integers(values, TG_MAX_SPATIAL_RANK);
}
// One value per spatial axis, or one for all. Entries past the image's axes do not count.
void read_per_axis(const Application *use, int attribute, int64_t *values);
WindowOptions window_of(const Application *use);
