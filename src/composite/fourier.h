// Discrete Fourier transforms.
#pragma once

#include "ops/build.h"
#include "tgjit/ops.h"

// Along n of f32 or f64 [..., n, parts], which are real and imaginary. There is one part on the real side of
// a transform, and a forward or inverse one also takes real signals. The signal is first cut or padded with
// zeros to `length`, or a real one's spectrum to length / 2 + 1.
Node *nd_fourier(Node *x, FourierKind kind, Expr length, tg_fft_norm norm);
