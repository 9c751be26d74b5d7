// A kernel's statements: its head, its memory and its control. spelling.c has the expressions.
#include "jit/opencl/print.h"

#include "base/integer.h"
#include "jit/opencl/spelling.h"

// Up to this many, the lanes of a masked access are written out, which a GPU then predicates.
enum { SPELLED_LANES = 4, ARRAY_ALIGNMENT = 128 };

typedef struct {
  Arena *arena;
  Text text;
  int depth;
  bool *is_written;  // by parameter
} Printer;

// ---- What a function uses ----

typedef void Visitor(Value x, void *data);

static void visit(const Block *block, Visitor *visitor, void *data) {
  for (Value x = block ? block->first : NULL; x; x = x->next) {
    visitor(x, data);
    visit(x->body, visitor, data);
    visit(x->otherwise, visitor, data);
  }
}

static Value root_of(Value address) {
  while (address->op == IR_ADVANCE) address = address->operands[0];
  return address;
}

static void note_doubles(Value x, void *found) { *(bool *)found |= x->type.lanes && x->type.dtype == TG_F64; }

static void note_written(Value x, void *is_written) {
  Value root = x->op == IR_STORE ? root_of(x->operands[0]) : NULL;
  if (root && root->op == IR_PARAMETER) ((bool *)is_written)[root->immediate.i] = true;
}

static void note_extras(Value x, void *data) {
  Signature *signature = data;
  signature->uses_fault |= x->op == IR_FAULT || x->op == IR_HAS_FAULT;
  if (x->op == IR_POSITION)
    signature->counter_count = max_int(signature->counter_count, (int)x->immediate.i - POSITION_COUNTERS + 1);
}

bool uses_doubles(const Function *f) {
  bool found = false;
  visit(f->entry, note_doubles, &found);
  return found;
}

Signature signature_of(Arena *arena, const Function *f) {
  bool *is_address = NEW_ARRAY(arena, bool, f->parameters.count);
  for (int i = 0; i < f->parameters.count; i++) is_address[i] = f->parameters.items[i].is_address;
  Signature signature = {f->parameters.count, .work_items = f->work_items, .is_address = is_address};
  visit(f->entry, note_extras, &signature);
  if (signature.argument_count + signature.counter_count > MOST_KERNEL_VALUES)
    raise_error(TG_ERROR_LIMIT, "a kernel needs more than %d arguments", MOST_KERNEL_VALUES);
  return signature;
}

// ---- Memory ----

PRINTF_LIKE(2) static void line(Printer *p, const char *format, ...) {
  text_append(&p->text, "%*s", 2 * p->depth, "");
  va_list arguments;
  va_start(arguments, format);
  text_append_list(&p->text, format, arguments);
  va_end(arguments);
  text_append(&p->text, "\n");
}

static const char *name(const Printer *p, Value x) { return value_name(p->arena, x); }
static const char *type_of(const Printer *p, Value x) { return held_type(p->arena, x->type); }

static const char *space_of(const Printer *p, Value address) {
  Value root = root_of(address);
  if (root->op != IR_PARAMETER) return root->op == IR_LOCAL_ARRAY ? "local" : "private";
  return p->is_written[root->immediate.i] ? "global" : "global const";
}

static void print_advance(Printer *p, Value x) {
  const char *elements = name(p, x->operands[1]);
  if (x->type.lanes > 1) {
    line(p, "%s %s = %s * %dul;", type_of(p, x), name(p, x), elements, (int)x->immediate.i);
  } else {
    line(p, "%s char *%s = %s + (long)%s * %d;", space_of(p, x), name(p, x), name(p, x->operands[0]),
         elements, (int)x->immediate.i);
  }
}

// A load or a store.
typedef struct {
  Value address, value, mask;
  bool stores, is_aligned;
} Access;

static const char *pointer_to(const Printer *p, const Access *a, int lanes, const char *address) {
  return arena_format(p->arena, "((%s %s *)%s)", space_of(p, a->address),
                      held_type(p->arena, vector_of(a->value->type.dtype, lanes)), address);
}

// `offset` is the lane's, in a vector of addresses.
static const char *element_at(const Printer *p, const Access *a, const char *lane, const char *offset) {
  if (a->address->type.lanes == 1)
    return arena_format(p->arena, "%s[%s]", pointer_to(p, a, 1, name(p, a->address)), lane);
  const char *address = arena_format(p->arena, "(%s + (long)%s)", name(p, a->address->operands[0]), offset);
  return arena_format(p->arena, "*%s", pointer_to(p, a, 1, address));
}

static const char *moving(const Printer *p, const Access *a, const char *memory, const char *value) {
  return arena_format(p->arena, "%s = %s;", a->stores ? memory : value, a->stores ? value : memory);
}

static const char *whole_access(const Printer *p, const Access *a) {
  int lanes = a->value->type.lanes;
  const char *address = name(p, a->address), *value = name(p, a->value);
  if (lanes == 1 || a->is_aligned)
    return moving(p, a, arena_format(p->arena, "*%s", pointer_to(p, a, lanes, address)), value);
  return a->stores
             ? arena_format(p->arena, "vstore%d(%s, 0, %s);", lanes, value, pointer_to(p, a, 1, address))
             : arena_format(p->arena, "%s = vload%d(0, %s);", value, lanes, pointer_to(p, a, 1, address));
}

static const char *only_if(const Printer *p, const char *condition) {
  return condition ? arena_format(p->arena, "if (%s) ", condition) : "";
}

static void print_each_lane(Printer *p, const Access *a) {
  for (int lane = 0; lane < a->value->type.lanes; lane++) {
    const char *memory =
        element_at(p, a, arena_format(p->arena, "%d", lane), lane_text(p->arena, a->address, lane));
    line(p, "%s%s", only_if(p, a->mask ? lane_text(p->arena, a->mask, lane) : NULL),
         moving(p, a, memory, lane_text(p->arena, a->value, lane)));
  }
}

static const char *as_lanes(Printer *p, const char *label, Value x) {
  if (!x || x->type.lanes == 1) return x ? name(p, x) : NULL;
  line(p, "union { %s all; %s each[%d]; } %s = {%s};", type_of(p, x),
       held_type(p->arena, scalar_of(x->type.dtype)), x->type.lanes, label, name(p, x));
  return arena_format(p->arena, "%s.each[lane]", label);
}

static void print_loop_of_lanes(Printer *p, const Access *a) {
  bool may_be_whole = a->address->type.lanes == 1;
  if (may_be_whole) line(p, "if (all(%s)) %s", name(p, a->mask), whole_access(p, a));
  line(p, may_be_whole ? "else {" : "{");
  p->depth++;
  const char *value = as_lanes(p, "value", a->value), *mask = as_lanes(p, "mask", a->mask);
  const char *memory = element_at(p, a, "lane", as_lanes(p, "offsets", a->address));
  if (may_be_whole) line(p, "#pragma unroll 1");
  line(p, "for (int lane = 0; lane < %d; lane++) %s%s", a->value->type.lanes, only_if(p, mask),
       moving(p, a, memory, value));
  if (!a->stores) line(p, "%s = value.all;", name(p, a->value));
  p->depth--;
  line(p, "}");
}

static void print_access(Printer *p, Value x) {
  bool stores = x->op == IR_STORE;
  Access a = {x->operands[0], stores ? x->operands[1] : x,
              x->operand_count > 1 + stores ? x->operands[1 + stores] : NULL, stores, x->immediate.i};
  bool is_whole = a.address->type.lanes == 1 && (!a.mask || a.mask->type.lanes == 1);
  if (!stores && is_whole && !a.mask) {
    line(p, "%s %s", type_of(p, x), whole_access(p, &a));
    return;
  }
  if (!stores) line(p, "%s %s = 0;", type_of(p, x), name(p, x));
  if (is_whole) {
    line(p, "%s%s", only_if(p, a.mask ? name(p, a.mask) : NULL), whole_access(p, &a));
  } else {
    (a.value->type.lanes <= SPELLED_LANES ? print_each_lane : print_loop_of_lanes)(p, &a);
  }
}

// An array of the widest vectors has their alignment with every driver.
static void print_array(Printer *p, Value x) {
  line(p, "%s long16 array%d[%d];", space_of(p, x), x->id,
       (int)ceil_div(max_i64(x->immediate.i, 1), ARRAY_ALIGNMENT));
  line(p, "%s char *%s = (%s char *)array%d;", space_of(p, x), name(p, x), space_of(p, x), x->id);
}

// OpenCL converts halves only on their way from and to memory.
static void print_half(Printer *p, Value x) {
  const char *lanes = x->type.lanes > 1 ? arena_format(p->arena, "%d", x->type.lanes) : "", *own = name(p, x);
  if (x->op == IR_WIDEN_HALF) {
    line(p, "%s half%s = %s;", type_of(p, x->operands[0]), own, name(p, x->operands[0]));
    line(p, "%s %s = vload_half%s(0, (private const half *)&half%s);", type_of(p, x), own, lanes, own);
  } else {
    line(p, "%s %s;", type_of(p, x), own);
    line(p, "vstore_half%s_rte(%s, 0, (private half *)&%s);", lanes, name(p, x->operands[0]), own);
  }
}

// ---- Control ----

static void print_block(Printer *p, const Block *block);

static void print_body(Printer *p, const Block *block) {
  p->depth++;
  print_block(p, block);
  p->depth--;
}

static void print_if(Printer *p, Value x) {
  if (ir_is_constant(x->operands[0], 1)) {
    print_block(p, x->body);
    return;
  }
  line(p, "if (%s) {", name(p, x->operands[0]));
  print_body(p, x->body);
  if (x->otherwise) line(p, "} else {");
  print_body(p, x->otherwise);
  line(p, "}");
}

// The body may compute the step and the exit.
static void print_loop(Printer *p, Value x) {
  const char *index = name(p, x), *end = name(p, x->operands[1]), *step = name(p, x->operands[2]);
  bool is_plain = x->operands[2]->block != x->body && x->operand_count == 3;
  if (is_plain)
    line(p, "for (ulong %s = %s; (long)%s < (long)%s; %s += %s) {", index, name(p, x->operands[0]), index,
         end, index, step);
  if (!is_plain) line(p, "for (ulong %s = %s;;) {", index, name(p, x->operands[0]));
  print_body(p, x->body);
  if (x->operand_count > 3) line(p, "  if (%s) break;", name(p, x->operands[3]));
  if (!is_plain) line(p, "  if ((long)(%s += %s) >= (long)%s) break;", index, step, end);
  line(p, "}");
}

// The first fault to come claims the low half of the site, and stands.
static void print_fault(Printer *p, Value x) {
  line(p, "if (atomic_cmpxchg((global uint *)fault, 0, (uint)%s) == 0) fault[1] = %s, fault[2] = %s;",
       name(p, x->operands[0]), name(p, x->operands[1]), name(p, x->operands[2]));
}

static void print_value(Printer *p, Value x) {
  const char *expression = expression_text(p->arena, x);
  if (x->type.is_address) {
    line(p, "%s char *%s = buffer%d + %s;", space_of(p, x), name(p, x), (int)x->immediate.i, expression);
  } else {
    line(p, "%s %s = %s;", type_of(p, x), name(p, x), expression);
  }
}

// expression_text knows every instruction, and refuses those that are neither here nor there.
static void print_block(Printer *p, const Block *block) {
  for (Value x = block ? block->first : NULL; x; x = x->next) {
    switch (x->op) {
      case IR_CONSTANT: break;
      case IR_ADVANCE: print_advance(p, x); break;
      case IR_LOAD:
      case IR_STORE: print_access(p, x); break;
      case IR_WIDEN_HALF:
      case IR_NARROW_HALF: print_half(p, x); break;
      case IR_VARIABLE: line(p, "%s %s;", type_of(p, x), name(p, x)); break;
      case IR_SET: line(p, "%s = %s;", name(p, x->operands[0]), name(p, x->operands[1])); break;
      case IR_STACK_ARRAY:
      case IR_LOCAL_ARRAY: print_array(p, x); break;
      case IR_BARRIER:
        line(p, "barrier(CLK_LOCAL_MEM_FENCE%s);", x->immediate.i ? " | CLK_GLOBAL_MEM_FENCE" : "");
        break;
      case IR_FAULT: print_fault(p, x); break;
      case IR_IF: print_if(p, x); break;
      case IR_LOOP: print_loop(p, x); break;
      default: print_value(p, x); break;
    }
  }
}

// ---- The kernel ----

static const char *parameter_list(const Printer *p, const Signature *signature) {
  Text list = {.arena = p->arena};
  for (int i = 0; i < signature->argument_count; i++)
    if (signature->is_address[i])
      text_append(&list,
                  p->is_written[i] ? "global char *buffer%d, " : "global const char *restrict buffer%d, ", i);
  text_append(&list, "%sValues values", signature->uses_fault ? "global ulong *fault, " : "");
  return text_string(&list);
}

const char *opencl_source(Arena *arena, const Code *code) {
  const Function *f = code->function;
  Arena *scratch = arena_child(arena);
  Signature signature = signature_of(scratch, f);
  Printer p = {scratch, {.arena = arena}, .is_written = NEW_ARRAY(scratch, bool, f->parameters.count)};
  visit(f->entry, note_written, p.is_written);
  line(&p, "#pragma OPENCL FP_CONTRACT OFF");
  if (uses_doubles(f)) line(&p, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable");
  line(&p, "typedef struct { ulong arguments[%d]%s; } Values;", signature.argument_count,
       signature.counter_count ? arena_format(scratch, ", counters[%d]", signature.counter_count) : "");
  line(&p, "kernel __attribute__((reqd_work_group_size(%d, 1, 1)))", f->work_items);
  line(&p, "void %s(%s) {", code->name, parameter_list(&p, &signature));
  print_body(&p, f->entry);
  line(&p, "}");
  arena_free(scratch);
  return text_string(&p.text);
}
