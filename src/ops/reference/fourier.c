// The discrete Fourier transform, by its definition, in double.
#include <math.h>

#include "ops/reference/value.h"

typedef struct {
  double real, imaginary;
} Phasor;

static Phasor frequency(const Phasor *signal, const Phasor *roots, int64_t length, int64_t k) {
  Phasor sum = {0};
  for (int64_t j = 0, power = 0; j < length; j++, power = (power + k) % length) {
    sum.real += signal[j].real * roots[power].real - signal[j].imaginary * roots[power].imaginary;
    sum.imaginary += signal[j].real * roots[power].imaginary + signal[j].imaginary * roots[power].real;
  }
  return sum;
}

static Phasor element_of(const Strided *x, const char *at) {
  int parts = x->rank - 1;
  return (Phasor){scalar_load(x->dtype, at).f,
                  x->sizes[parts] == 2 ? scalar_load(x->dtype, at + x->steps[parts]).f : 0};
}

void evaluate_fourier(const Evaluation *task) {
  Strided *result = task->result;
  const Strided *x = task->operands[0];
  value_allocate(result);
  if (!value_count(result)) return;
  FourierKind kind = task->node->attributes.number;
  int axis = x->rank - 2;
  int64_t length = (kind == FOURIER_TO_REAL ? result : x)->sizes[axis], position[MAX_RANK] = {0};
  Phasor *roots = NEW_ARRAY(task->scratch, Phasor, length),
         *signal = NEW_ARRAY(task->scratch, Phasor, length);
  for (int64_t k = 0; k < length; k++) {
    double angle = (fourier_is_inverse(kind) ? 2 : -2) * M_PI * (double)k / (double)length;
    roots[k] = (Phasor){cos(angle), sin(angle)};
  }
  do {
    const char *from = value_element(x, position);
    char *to = value_element(result, position);
    for (int64_t j = 0; j < x->sizes[axis]; j++, from += x->steps[axis]) signal[j] = element_of(x, from);
    for (int64_t k = 0; k < result->sizes[axis]; k++, to += result->steps[axis]) {
      Phasor sum = frequency(signal, roots, length, k);
      scalar_store(x->dtype, to, (Scalar){.f = sum.real});
      if (kind != FOURIER_TO_REAL)
        scalar_store(x->dtype, to + result->steps[axis + 1], (Scalar){.f = sum.imaginary});
    }
  } while (advance(position, x->sizes, axis));
}
