// Building the loop IR: where instructions go, memory, and control flow.
#include <string.h>

#include "base/integer.h"
#include "jit/ir/place.h"

static Block *new_block(Function *f, BlockKind kind, Value owner) {
  Block *block = NEW(f->arena, Block);
  *block = (Block){.kind = kind, .parent = f->current, .owner = owner, .is_open = true};
  block->depth = f->current ? f->current->depth + 1 : 0;
  f->current = block;
  return block;
}

Function *ir_function(Arena *arena, unsigned extensions) {
  Function *f = NEW(arena, Function);
  *f = (Function){.arena = arena, .extensions = extensions};
  f->entry = new_block(f, BLOCK_BRANCH, NULL);
  return f;
}

static Value create(Function *f, const struct Instruction *model) {
  Value value = COPY_ARRAY(f->arena, struct Instruction, model, 1);
  value->operands = COPY_ARRAY(f->arena, Value, model->operands, model->operand_count);
  if (model->lanes) value->lanes = COPY_ARRAY(f->arena, int, model->lanes, model->type.lanes);
  value->id = f->value_count++;
  return value;
}

static Value append(Block *block, Value value) {
  *(block->last ? &block->last->next : &block->first) = value;
  block->last = value;
  value->block = block;
  return value;
}

static Value place_here(Function *f, struct Instruction model) {
  return append(f->current, create(f, &model));
}

static uint64_t hash_type(Type type) { return type.dtype | type.is_address << 4 | (uint64_t)type.lanes << 5; }

// Everything about an instruction but its operands and blocks.
static uint64_t hash_details(const struct Instruction *x) {
  uint64_t hash = x->op | hash_type(x->type) << 8;
  if (x->lanes) hash = hash_mix(hash, hash_bytes(x->lanes, sizeof(int) * (size_t)x->type.lanes));
  return x->name ? hash_mix(hash, hash_string(x->name)) : hash;
}

static bool is_reusable_as(const void *item, const void *key) {
  const struct Instruction *a = item, *b = key;
  return a->block->is_open && hash_details(a) == hash_details(b) && a->immediate.u == b->immediate.u &&
         a->operand_count == b->operand_count &&
         (!a->operand_count || !memcmp(a->operands, b->operands, sizeof(Value) * (size_t)a->operand_count));
}

// A loop is appended only when it ends, so appending to a block around it lands before it.
static Block *outermost_block(const Function *f, const struct Instruction *x, Mobility mobility) {
  int depth = 0;
  for (int i = 0; i < x->operand_count; i++) depth = max_int(depth, x->operands[i]->block->depth);
  Block *block = f->current;
  while (block->depth > depth && (int)block->kind < (int)mobility) block = block->parent;
  return block;
}

Value ir_place(Function *f, struct Instruction model, Mobility mobility) {
  uint64_t hash = hash_mix(hash_details(&model), model.immediate.u);
  for (int i = 0; i < model.operand_count; i++) hash = hash_mix(hash, (uint64_t)model.operands[i]->id);
  Value value = table_find(&f->values, hash, is_reusable_as, &model);
  if (value) return value;
  value = append(outermost_block(f, &model, mobility), create(f, &model));
  table_add(f->arena, &f->values, hash, value);
  return value;
}

Value ir_parameter(Function *f, Type type) {
  Scalar number = {.i = f->parameters.count};
  PUSH(f->arena, &f->parameters, type);
  return ir_place(f, (struct Instruction){IR_PARAMETER, type, .immediate = number}, LEAVES_ALL);
}

// ---- Memory ----

Value ir_advance(Function *f, Value address, Value elements, int element_bytes) {
  if (ir_is_constant(elements, 0) && elements->type.lanes == 1) return address;
  Type type = address_type();
  type.lanes = elements->type.lanes;
  struct Instruction model = {IR_ADVANCE, type, OPERANDS(address, elements), .immediate.i = element_bytes};
  return ir_place(f, model, LEAVES_GUARDS);
}

static Value load(Function *f, Type type, Value address, Value mask, Stability stability, bool is_aligned) {
  struct Instruction model = {IR_LOAD, type, OPERANDS(address, mask), .immediate.i = is_aligned};
  model.operand_count -= !mask;
  if (stability == CHANGES_ANY_TIME) return place_here(f, model);
  return ir_place(f, model, stability == STEADY_ALWAYS ? LEAVES_ALL : LEAVES_LOOPS);
}

static void store(Function *f, Value address, Value value, Value mask, bool is_aligned) {
  struct Instruction model = {IR_STORE, OPERANDS(address, value, mask), .immediate.i = is_aligned};
  model.operand_count -= !mask;
  place_here(f, model);
}

Value ir_load(Function *f, Type type, Value address, Value mask, Stability stability) {
  return load(f, type, address, mask, stability, false);
}

Value ir_load_aligned(Function *f, Type type, Value address, Value mask, Stability stability) {
  return load(f, type, address, mask, stability, true);
}

void ir_store(Function *f, Value address, Value value, Value mask) { store(f, address, value, mask, false); }
void ir_store_aligned(Function *f, Value address, Value value, Value mask) {
  store(f, address, value, mask, true);
}

static Value element_address(Function *f, Type type, Value array, Value index) {
  return ir_advance(f, array, index, dtype_bytes(type.dtype) * type.lanes);
}

Value ir_read(Function *f, Type type, Value array, Value index) {
  return ir_load(f, type, element_address(f, type, array, index), NULL, CHANGES_ANY_TIME);
}

void ir_write(Function *f, Value array, Value index, Value value) {
  ir_store(f, element_address(f, value->type, array, index), value, NULL);
}

void ir_prefetch(Function *f, Value address) {
  place_here(f, (struct Instruction){IR_PREFETCH, OPERANDS(address)});
}

void ir_prefetch_to_write(Function *f, Value address) {
  place_here(f, (struct Instruction){IR_PREFETCH, OPERANDS(address), .immediate.i = 1});
}

Value ir_stack_array(Function *f, int bytes) {
  return append(f->entry,
                create(f, &(struct Instruction){IR_STACK_ARRAY, address_type(), .immediate.i = bytes}));
}

Value ir_variable(Function *f, Type type) {
  return append(f->entry, create(f, &(struct Instruction){IR_VARIABLE, type, .operand_count = 0}));
}

Value ir_variable_from(Function *f, Value initial) {
  Value variable = ir_variable(f, initial->type);
  ir_set(f, variable, initial);
  return variable;
}

Value ir_get(Function *f, Value variable) {
  return place_here(f, (struct Instruction){IR_GET, variable->type, OPERANDS(variable)});
}

void ir_set(Function *f, Value variable, Value value) {
  value = ir_splat(f, value, variable->type.lanes);
  place_here(f, (struct Instruction){IR_SET, OPERANDS(variable, value)});
}

// ---- Control ----

static Value close_block(Function *f) {
  Block *block = f->current;
  block->is_open = false;
  f->current = block->parent;
  return block->owner;
}

static void open_if(Function *f, Value condition, BlockKind kind) {
  Value branch = create(f, &(struct Instruction){IR_IF, OPERANDS(condition)});
  branch->body = new_block(f, kind, branch);
}

void ir_if(Function *f, Value condition) { open_if(f, condition, BLOCK_BRANCH); }

void ir_else(Function *f) {
  Value branch = close_block(f);
  branch->otherwise = new_block(f, BLOCK_BRANCH, branch);
}

void ir_end_if(Function *f) {
  Value branch = close_block(f);
  append(f->current, branch);
}

Value ir_loop(Function *f, Value from, Value to) {
  Value entered = ir_less(f, from, to);
  open_if(f, entered, ir_is_constant(entered, 1) ? BLOCK_LOOP : BLOCK_GUARD);
  Value loop = create(f, &(struct Instruction){IR_LOOP, from->type, OPERANDS(from, to, NULL, NULL)});
  loop->operand_count--;
  loop->block = loop->body = new_block(f, BLOCK_LOOP, loop);
  return loop;
}

void ir_end_loop(Function *f, Value step) {
  Value loop = close_block(f);
  loop->operands[2] = step;
  append(f->current, loop);
  loop->block = loop->body;
  ir_end_if(f);
}

void ir_end_loop_unless(Function *f, Value is_done, Value step) {
  Value loop = f->current->owner;
  loop->operands[loop->operand_count++] = is_done;
  ir_end_loop(f, step);
}

void ir_call(Function *f, Value address, const Value *arguments, int count) {
  Value *operands = NEW_ARRAY(f->arena, Value, count + 1);
  operands[0] = address;
  memcpy((void *)(operands + 1), (const void *)arguments, sizeof(Value) * (size_t)count);
  place_here(f, (struct Instruction){IR_CALL, .operand_count = count + 1, .operands = operands});
}

// ---- Work-groups ----

Value ir_position(Function *f, int position) {
  return ir_place(f, (struct Instruction){IR_POSITION, scalar_of(TG_I64), .immediate.i = position},
                  LEAVES_ALL);
}

Value ir_work_item(Function *f, int items) {
  f->work_items = items;
  return items == 1 ? ir_index(f, 0) : ir_position(f, POSITION_ITEM);
}

Value ir_local_array(Function *f, int64_t bytes) {
  return append(f->entry,
                create(f, &(struct Instruction){IR_LOCAL_ARRAY, address_type(), .immediate.i = bytes}));
}

void ir_barrier(Function *f, bool orders_global) {
  if (f->work_items > 1) place_here(f, (struct Instruction){IR_BARRIER, .immediate.i = orders_global});
}

void ir_fault(Function *f, Value site, Value index, Value size) {
  place_here(f, (struct Instruction){IR_FAULT, OPERANDS(site, index, size)});
}

Value ir_has_fault(Function *f) {
  return place_here(f, (struct Instruction){IR_HAS_FAULT, scalar_of(TG_BOOL), .operand_count = 0});
}

// ---- Whole functions ----

static void describe_block(Arena *arena, const Block *block, Fingerprint *words) {
  for (Value x = block ? block->first : NULL; x; x = x->next) {
    PUSH(arena, words, hash_details(x));
    PUSH(arena, words, x->immediate.u);
    PUSH(arena, words, (uint64_t)x->id << 8 | (uint64_t)x->operand_count);
    for (int i = 0; i < x->operand_count; i++) PUSH(arena, words, (uint64_t)x->operands[i]->id);
    if (!x->body) continue;
    describe_block(arena, x->body, words);
    describe_block(arena, x->otherwise, words);
  }
  PUSH(arena, words, UINT64_MAX);
}

Fingerprint ir_fingerprint(Arena *arena, const Function *f) {
  Fingerprint words = {0};
  PUSH(arena, &words, (uint64_t)f->work_items);
  describe_block(arena, f->entry, &words);
  return words;
}
