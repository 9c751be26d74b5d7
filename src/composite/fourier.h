// Discrete Fourier transforms.
#pragma once

#include "ops/build.h"
#include "tgjit/ops.h"

typedef struct {
  Node *real, *imaginary;  // floats of one shape; the second is NULL for zeros
} Complex;

typedef struct {
  Expr length;  // the signal is cut or padded with zeros to this
  bool inverse;
  bool onesided;  // the spectrum is that of a real signal, and holds only length / 2 + 1 frequencies
  tg_fft_norm norm;
} FourierOptions;

// Along the last axis.
Complex nd_fourier(Complex x, const FourierOptions *options);
