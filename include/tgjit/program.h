/* Compiling tensors into a program, and calling it at any size. */
#ifndef TGJIT_PROGRAM_H
#define TGJIT_PROGRAM_H

#include "tgjit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Programs ---- */

/* Machine code and weights. It needs nothing of the context that it came from, and any number of
 * threads may use it at once, each through a tg_call of its own. */
typedef struct tg_program tg_program;

/* Elements that stay on a device (tgjit/device.h). */
typedef struct tg_device_array tg_device_array;

/* An output that becomes an input of the next run, by their names. */
typedef struct tg_carry {
  const char *output, *input;
} tg_carry;

/* output[start:stop] along an axis, as in Python: negative numbers count from the end, and bounds clamp. The
 * last position of a sequence is {"logits", 1, -1, INT64_MAX}. */
typedef struct tg_part {
  const char *output;
  int axis;
  int64_t start, stop;
} tg_part;

typedef struct tg_compile_options {
  size_t size;
  /* The threads that its calls share. A call always has its caller's, and takes those that are left over.
   * Default: $OMP_NUM_THREADS, else the processors that affinity and cgroup quotas allow. */
  int threads;
  /* An LLVM processor name such as "x86-64-v3". Default: $TGJIT_CPU, else this machine's. */
  const char *cpu;
  /* Facts about the symbols, such as "batch == 1, seq <= 512, total == past + seq". The compiler
   * relies on them, and each call checks them. */
  const char *facts;
  /* Fail with TG_ERROR_VARIANT where a call would need a further compilation. */
  bool forbid_variants;
  /* The most bytes that one call may need for its working memory, its stream and its outputs, in whoever's
   * buffers. Sizes that need more fail with TG_ERROR_MEMORY before anything is allocated for them. Default:
   * no limit. */
  size_t memory_limit;
  /* "int8" or "int4": round the large constant weights to that width, and what they multiply to 8 bits.
   * Results are then approximate. A graph that takes gradients is refused. Default: nothing is rounded. */
  const char *quantize;
  /* The name of an input of [batch, length] that is 0 at padded positions. Outputs then hold zeros there, and
   * the work for them is left out where the graph allows that. Default: every position is computed. */
  const char *padding;
  /* What its streams carry (tgjit/stream.h). With `carry_auto`, also each output that is named after an input
   * in a usual way, as "present.0.key" is after "past_key_values.0.key". */
  const tg_carry *carry;
  int carry_count;
  bool carry_auto;
  /* Outputs of which only a part is wanted. The work that only the rest needs is not done. */
  const tg_part *parts;
  int part_count;
  /* Where it runs: "cpu", "opencl", or one of several, such as "opencl:1". Default: that of the tensors'
   * context. */
  const char *device;
} tg_compile_options;

/* Compiles `outputs` as a function of `inputs`, which come from tg_input. NULL on failure, which
 * includes the first error that an input or output carries. Free with tg_program_free. */
TG_API tg_program *tg_compile(tg_tensor *const *inputs, int input_count, tg_tensor *const *outputs,
                              int output_count, const tg_compile_options *options, tg_error *error);
/* Free the program's calls first. NULL is allowed. */
TG_API void tg_program_free(tg_program *program);

/* An input or output of a program, which owns it and its strings. */
typedef struct tg_port tg_port;

TG_API int tg_program_input_count(const tg_program *program);
TG_API int tg_program_output_count(const tg_program *program);
/* NULL when the index is out of range. */
TG_API const tg_port *tg_program_input(const tg_program *program, int index);
TG_API const tg_port *tg_program_output(const tg_program *program, int index);
/* The inputs of an ONNX model that have an initializer, as the file declares them. A call may set any of them
 * with tg_call_set_input; the first that sets a new choice of them compiles a variant. */
TG_API int tg_program_optional_input_count(const tg_program *program);
TG_API const tg_port *tg_program_optional_input(const tg_program *program, int index);
/* The index of a name, or -1. An output without a name is called "output_N". */
TG_API int tg_program_find_input(const tg_program *program, const char *name);
TG_API int tg_program_find_output(const tg_program *program, const char *name);

TG_API const char *tg_port_name(const tg_port *port);
TG_API tg_dtype tg_port_dtype(const tg_port *port);
TG_API int tg_port_rank(const tg_port *port);
/* The size of an axis, or -1 where it depends on symbols. */
TG_API int64_t tg_port_size(const tg_port *port, int axis);
/* The same as text: "784", "batch", "past + seq". NULL when the axis is out of range. */
TG_API const char *tg_port_size_text(const tg_port *port, int axis);

/* The symbols that a call binds, from its inputs' shapes or through tg_call_set_symbol. The program owns the
 * names; NULL past the last. */
TG_API int tg_program_symbol_count(const tg_program *program);
TG_API const char *tg_program_symbol(const tg_program *program, int index);

/* Figures about a program. All but the first two and the weights describe its first variant. */
typedef enum tg_statistic {
  TG_STAT_COMPILATIONS = 0,         /* times that machine code was made or loaded for it */
  TG_STAT_VARIANTS = 1,             /* variants that it holds now, the first included */
  TG_STAT_KERNELS = 2,              /* distinct kernels */
  TG_STAT_STEPS = 3,                /* uses of a kernel; layers of equal structure share one */
  TG_STAT_LEVELS = 4,               /* sets of steps that run side by side */
  TG_STAT_INTERMEDIATE_BUFFERS = 5, /* tensors that pass from step to step through memory */
  TG_STAT_WEIGHT_BYTES = 6,
  TG_STAT_CACHE_MISSES = 7, /* kernels and routines that had to be compiled */
  TG_STAT_THREADS = 8       /* that its calls share */
} tg_statistic;

/* A statistic's name, such as "compilations"; NULL past the last, so that they can be listed. */
TG_API const char *tg_statistic_name(tg_statistic statistic);
TG_API int64_t tg_program_statistic(const tg_program *program, tg_statistic statistic);

/* ---- Calls ---- */

/* The bindings and working memory of one caller. Keep it and reuse it: bindings last until they are
 * replaced, and a steady call allocates nothing. One thread at a time, except for tg_call_cancel. */
typedef struct tg_call tg_call;

/* NULL when memory runs out. */
TG_API tg_call *tg_call_new(tg_program *program);
/* NULL is allowed. */
TG_API void tg_call_free(tg_call *call);

/* The setters below borrow memory, which must last until its last run. One that fails returns its status, and
 * the next tg_call_prepare or tg_call_run fails with the whole message, so checking that is enough. */

/* A row-major input is read in place; any other is copied at each run. So is one of this call's own
 * outputs, which can thus be the input of the next run, and must be set again for each. */
TG_API tg_status tg_call_set_input(tg_call *call, const char *name, tg_array array);
TG_API tg_status tg_call_set_input_at(tg_call *call, int index, tg_array array);
/* Has an output written, row-major, to the caller's memory; NULL hands it back to the call. A buffer
 * that is too short, or overlaps an input or another output, fails the run. */
TG_API tg_status tg_call_set_output(tg_call *call, const char *name, void *data, size_t bytes);
TG_API tg_status tg_call_set_output_at(tg_call *call, int index, void *data, size_t bytes);
/* Gives a value to a symbol. Where an input's shape also fixes it, the two must agree. */
TG_API tg_status tg_call_set_symbol(tg_call *call, const char *name, int64_t value);
TG_API tg_status tg_call_set_symbol_at(tg_call *call, int index, int64_t value);
/* Forgets every input, output buffer and symbol, and keeps the working memory. */
TG_API void tg_call_reset(tg_call *call);

/* The shape that an input must have, given the symbols set so far; `array->data` is left NULL. */
TG_API tg_status tg_call_input_shape(tg_call *call, int index, tg_array *array, tg_error *error);

/* Binds the sizes and checks the guards without running, after which tg_call_output gives each
 * output's shape. A size that depends on the inputs' values is -1 until the run. */
TG_API tg_status tg_call_prepare(tg_call *call, tg_error *error);
/* The same where that is quick: it neither compiles nor waits. After false, call tg_call_prepare, which also
 * reports any error. A binding can so let go of its interpreter's lock only when it must. */
TG_API bool tg_call_try_prepare(tg_call *call);
/* After a failure the call and its program remain usable. */
TG_API tg_status tg_call_run(tg_call *call, tg_error *error);
/* Valid until the next prepare or run. NULL when the index is out of range or that one failed. */
TG_API const tg_array *tg_call_output(const tg_call *call, int index);
/* Stops the run in progress, or else the next one. Any thread or a signal handler may call it. */
TG_API void tg_call_cancel(tg_call *call);
/* In place of a run that this rank cannot make, fails that of the others (tgjit/ranks.h). It does nothing,
 * and gives TG_OK, for a program that has no sum over ranks. */
TG_API tg_status tg_call_withdraw(tg_call *call, const char *reason, tg_error *error);
/* Bytes of working memory that the call holds: intermediate buffers, scratch and copies of inputs. */
TG_API size_t tg_call_working_bytes(const tg_call *call);
/* Gives those back to the system, with the room that larger outputs once took. The bindings and the last
 * run's outputs stay valid. */
TG_API void tg_call_trim(tg_call *call);

/* ---- Profiles ---- */

/* What one step did during a profiled run; the call owns it until its next prepare or run. */
typedef struct tg_step_profile tg_step_profile;

/* Runs like tg_call_run, but one step at a time, timing each. */
TG_API tg_status tg_call_profile(tg_call *call, tg_error *error);
/* In the order of execution; NULL past the last step. */
TG_API const tg_step_profile *tg_call_step_profile(const tg_call *call, int index);

/* Steps that share machine code have the same kernel number. */
TG_API int tg_step_kernel(const tg_step_profile *step);
/* For people: "map", "reduce", "contraction", "attention" and the like. A "prelude" is idle unless threads
 * share the long sums of the step after it. */
TG_API const char *tg_step_schedule(const tg_step_profile *step);
/* The names of the layers fused into the step; NULL past the last. */
TG_API const char *tg_step_layer(const tg_step_profile *step, int index);
/* Totals over the run, in which a loop may repeat the step. Bytes count each buffer once. */
TG_API double tg_step_seconds(const tg_step_profile *step);
TG_API double tg_step_flops(const tg_step_profile *step);
TG_API double tg_step_bytes(const tg_step_profile *step);

#ifdef __cplusplus
}
#endif

#endif
