#include "jit/cpu/llvm/translate.h"

#include <llvm/Config/llvm-config.h>
#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "base/memory.h"

enum { MAX_LANES = 64, MAX_ARGUMENTS = 24 };

typedef struct {
  LLVMContextRef context;
  LLVMModuleRef module;
  LLVMBuilderRef builder;
  LLVMValueRef function;
  LLVMValueRef *values;
  unsigned extensions;
} Translator;

// ---- Types and constants ----

static LLVMTypeRef element_type(const Translator *t, Type type) {
  if (type.is_address) return LLVMPointerTypeInContext(t->context, 0);
  if (type.dtype == TG_F32) return LLVMFloatTypeInContext(t->context);
  if (type.dtype == TG_F64) return LLVMDoubleTypeInContext(t->context);
  return LLVMIntTypeInContext(t->context, type.dtype == TG_BOOL ? 1 : 8 * (unsigned)dtype_bytes(type.dtype));
}

static LLVMTypeRef llvm_type(const Translator *t, Type type) {
  LLVMTypeRef element = element_type(t, type);
  return type.lanes > 1 ? LLVMVectorType(element, (unsigned)type.lanes) : element;
}

static LLVMValueRef constant(const Translator *t, Type type, Scalar value) {
  LLVMTypeRef element = element_type(t, type);
  LLVMValueRef lanes[MAX_LANES];
  lanes[0] = dtype_is_float(type.dtype) ? LLVMConstReal(element, value.f)
                                        : LLVMConstInt(element, value.u, dtype_is_signed(type.dtype));
  for (int i = 1; i < type.lanes; i++) lanes[i] = lanes[0];
  return type.lanes > 1 ? LLVMConstVector(lanes, (unsigned)type.lanes) : lanes[0];
}

static LLVMValueRef int32(const Translator *t, int value) {
  return constant(t, scalar_of(TG_I32), (Scalar){.i = value});
}

// The given numbers, or 0, 1, 2... for NULL.
static LLVMValueRef lane_list(const Translator *t, Type type, const int *numbers) {
  LLVMValueRef lanes[MAX_LANES];
  for (int i = 0; i < type.lanes; i++)
    lanes[i] = constant(t, scalar_of(type.dtype), (Scalar){.i = numbers ? numbers[i] : i});
  return LLVMConstVector(lanes, (unsigned)type.lanes);
}

static LLVMValueRef operand(const Translator *t, Value x, int i) { return t->values[x->operands[i]->id]; }

// ---- Calls ----

static LLVMValueRef intrinsic(const Translator *t, const char *name, LLVMTypeRef *overloads,
                              int overload_count, LLVMValueRef *arguments, int count) {
  unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
  LLVMValueRef callee = LLVMGetIntrinsicDeclaration(t->module, id, overloads, (size_t)overload_count);
  return LLVMBuildCall2(t->builder, LLVMGlobalGetValueType(callee), callee, arguments, (unsigned)count, "");
}

// An intrinsic whose operands are those of `x`, all of one type.
static LLVMValueRef uniform_intrinsic(const Translator *t, const char *name, Value x) {
  LLVMValueRef arguments[3];
  for (int i = 0; i < x->operand_count; i++) arguments[i] = operand(t, x, i);
  LLVMTypeRef type = llvm_type(t, x->operands[0]->type);
  return intrinsic(t, name, &type, 1, arguments, x->operand_count);
}

// Calls the function that `x` names, or else the address in its first operand.
static LLVMValueRef call(const Translator *t, Value x) {
  LLVMValueRef arguments[MAX_ARGUMENTS];
  LLVMTypeRef types[MAX_ARGUMENTS];
  unsigned count = 0;
  for (int i = x->name ? 0 : 1; i < x->operand_count; i++, count++) {
    arguments[count] = operand(t, x, i);
    types[count] = LLVMTypeOf(arguments[count]);
  }
  LLVMTypeRef result = x->name ? llvm_type(t, x->type) : LLVMVoidTypeInContext(t->context);
  LLVMTypeRef type = LLVMFunctionType(result, types, count, false);
  LLVMValueRef callee = x->name ? LLVMGetNamedFunction(t->module, x->name) : operand(t, x, 0);
  if (!callee) callee = LLVMAddFunction(t->module, x->name, type);
  return LLVMBuildCall2(t->builder, type, callee, arguments, count, "");
}

// ---- Arithmetic ----

// Which of the three columns below a dtype takes.
static int column_of(tg_dtype dtype) { return dtype_is_float(dtype) ? 0 : dtype_is_signed(dtype) ? 1 : 2; }

static const LLVMOpcode opcodes[][3] = {
    [IR_ADD] = {LLVMFAdd, LLVMAdd, LLVMAdd},
    [IR_SUB] = {LLVMFSub, LLVMSub, LLVMSub},
    [IR_MUL] = {LLVMFMul, LLVMMul, LLVMMul},
    [IR_DIV] = {LLVMFDiv, LLVMSDiv, LLVMUDiv},
    [IR_REM] = {LLVMFRem, LLVMSRem, LLVMURem},
    [IR_AND] = {LLVMAnd, LLVMAnd, LLVMAnd},
    [IR_OR] = {LLVMOr, LLVMOr, LLVMOr},
    [IR_XOR] = {LLVMXor, LLVMXor, LLVMXor},
    [IR_SHIFT_LEFT] = {LLVMShl, LLVMShl, LLVMShl},
    [IR_SHIFT_RIGHT] = {LLVMLShr, LLVMAShr, LLVMLShr},
};

static const int predicates[][3] = {
    [IR_EQUAL] = {LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ},
    [IR_LESS] = {LLVMRealOLT, LLVMIntSLT, LLVMIntULT},
    [IR_LESS_EQUAL] = {LLVMRealOLE, LLVMIntSLE, LLVMIntULE},
    [IR_MIN] = {LLVMRealOLT, LLVMIntSLT, LLVMIntULT},
    [IR_MAX] = {LLVMRealOGT, LLVMIntSGT, LLVMIntUGT},
};

static LLVMValueRef compare(const Translator *t, Value x) {
  int column = column_of(x->operands[0]->type.dtype), predicate = predicates[x->op][column];
  LLVMValueRef a = operand(t, x, 0), b = operand(t, x, 1);
  return column == 0 ? LLVMBuildFCmp(t->builder, (LLVMRealPredicate)predicate, a, b, "")
                     : LLVMBuildICmp(t->builder, (LLVMIntPredicate)predicate, a, b, "");
}

// LLVM's own saturating conversions go lane by lane on x86.
static LLVMValueRef saturate(const Translator *t, Value x) {
  tg_dtype to = x->type.dtype;
  double end = ldexp(1, 8 * dtype_bytes(to) - dtype_is_signed(to));
  const struct {
    LLVMRealPredicate test;
    double bound;
    Scalar result;
  } limits[] = {{LLVMRealOGE, end, scalar_highest(to)},
                {LLVMRealOLE, dtype_is_signed(to) ? -end : 0, scalar_lowest(to)},
                {LLVMRealUNO, 0, {0}}};
  LLVMValueRef value = operand(t, x, 0);
  LLVMValueRef whole = LLVMBuildCast(t->builder, dtype_is_signed(to) ? LLVMFPToSI : LLVMFPToUI, value,
                                     llvm_type(t, x->type), "");
  for (int i = 0; i < COUNT_OF(limits); i++) {
    LLVMValueRef bound = constant(t, x->operands[0]->type, (Scalar){.f = limits[i].bound});
    LLVMValueRef applies = LLVMBuildFCmp(t->builder, limits[i].test, value, bound, "");
    whole = LLVMBuildSelect(t->builder, applies, constant(t, x->type, limits[i].result), whole, "");
  }
  return whole;
}

static LLVMValueRef convert(const Translator *t, Value x) {
  tg_dtype from = x->operands[0]->type.dtype, to = x->type.dtype;
  LLVMValueRef value = operand(t, x, 0);
  LLVMTypeRef type = llvm_type(t, x->type);
  if (dtype_is_float(from) && dtype_is_float(to)) return LLVMBuildFPCast(t->builder, value, type, "");
  if (dtype_is_float(to))
    return LLVMBuildCast(t->builder, dtype_is_signed(from) ? LLVMSIToFP : LLVMUIToFP, value, type, "");
  if (!dtype_is_float(from)) return LLVMBuildIntCast2(t->builder, value, type, dtype_is_signed(from), "");
  return saturate(t, x);
}

static LLVMValueRef splat(const Translator *t, Value x) {
  LLVMValueRef nothing = LLVMGetPoison(llvm_type(t, x->type));
  LLVMValueRef first = LLVMBuildInsertElement(t->builder, nothing, operand(t, x, 0), int32(t, 0), "");
  LLVMValueRef zeros = constant(t, vector_of(TG_I32, x->type.lanes), (Scalar){0});
  return LLVMBuildShuffleVector(t->builder, first, nothing, zeros, "");
}

static LLVMValueRef narrow_half(const Translator *t, Value x) {
  LLVMTypeRef half = LLVMVectorType(LLVMHalfTypeInContext(t->context), (unsigned)x->type.lanes);
  LLVMValueRef halves = LLVMBuildFPTrunc(t->builder, operand(t, x, 0), half, "");
  return LLVMBuildBitCast(t->builder, halves, llvm_type(t, x->type), "");
}

static LLVMValueRef widen_half(const Translator *t, Value x) {
  LLVMTypeRef half = LLVMVectorType(LLVMHalfTypeInContext(t->context), (unsigned)x->type.lanes);
  LLVMValueRef halves = LLVMBuildBitCast(t->builder, operand(t, x, 0), half, "");
  return LLVMBuildFPExt(t->builder, halves, llvm_type(t, x->type), "");
}

static LLVMValueRef count_lanes(const Translator *t, Value x) {
  LLVMTypeRef bits = LLVMIntTypeInContext(t->context, (unsigned)x->operands[0]->type.lanes);
  LLVMTypeRef type = llvm_type(t, x->type);
  LLVMValueRef word =
      LLVMBuildZExt(t->builder, LLVMBuildBitCast(t->builder, operand(t, x, 0), bits, ""), type, "");
  return intrinsic(t, "llvm.ctpop", &type, 1, &word, 1);
}

// The other lanes come from the vector itself, since zeroing them has a false dependency on some processors.
static LLVMValueRef compress(const Translator *t, Value x) {
  LLVMTypeRef type = llvm_type(t, x->type);
  LLVMValueRef arguments[] = {operand(t, x, 0), operand(t, x, 0), operand(t, x, 1)};
  return intrinsic(t, "llvm.x86.avx512.mask.compress", &type, 1, arguments, COUNT_OF(arguments));
}

// ---- Dot products ----

// By the width of the vector. LLVM's releases disagree on the lanes of some operands, so each is cast to what
// the intrinsic declares.
static LLVMValueRef x86_intrinsic(const Translator *t, const char *const names[2], Value x) {
  const char *name = names[x->type.lanes * dtype_bytes(x->type.dtype) == 64];
  LLVMValueRef callee =
      LLVMGetIntrinsicDeclaration(t->module, LLVMLookupIntrinsicID(name, strlen(name)), NULL, 0);
  LLVMValueRef arguments[3];
  for (int i = 0; i < x->operand_count; i++)
    arguments[i] =
        LLVMBuildBitCast(t->builder, operand(t, x, i), LLVMTypeOf(LLVMGetParam(callee, (unsigned)i)), "");
  return intrinsic(t, name, NULL, 0, arguments, x->operand_count);
}

// Spelled out, which LLVM turns into whatever the processor has.
static LLVMValueRef plain_dot_pairs(const Translator *t, Value x) {
  LLVMTypeRef wide = llvm_type(t, vector_of(TG_I32, x->operands[0]->type.lanes));
  LLVMValueRef products = LLVMBuildMul(t->builder, LLVMBuildSExt(t->builder, operand(t, x, 0), wide, ""),
                                       LLVMBuildSExt(t->builder, operand(t, x, 1), wide, ""), "");
  LLVMValueRef halves[2];
  for (int half = 0; half < 2; half++) {
    int lanes[MAX_LANES];
    for (int i = 0; i < x->type.lanes; i++) lanes[i] = 2 * i + half;
    halves[half] = LLVMBuildShuffleVector(t->builder, products, products, lane_list(t, x->type, lanes), "");
  }
  return LLVMBuildAdd(t->builder, halves[0], halves[1], "");
}

static LLVMValueRef dot_pairs(const Translator *t, Value x) {
  static const char *const of_bytes[] = {"llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx512.pmaddubs.w.512"};
  static const char *const of_words[] = {"llvm.x86.avx2.pmadd.wd", "llvm.x86.avx512.pmaddw.d.512"};
  if (!(t->extensions & EXTENSION_PAIRS)) return plain_dot_pairs(t, x);
  return x86_intrinsic(t, x->type.dtype == TG_I16 ? of_bytes : of_words, x);
}

static LLVMValueRef dot_quads(const Translator *t, Value x) {
  static const char *const mixed[] = {"llvm.x86.avx512.vpdpbusd.256", "llvm.x86.avx512.vpdpbusd.512"};
  if (t->extensions & EXTENSION_MIXED_QUADS) return x86_intrinsic(t, mixed, x);
  LLVMValueRef arguments[] = {operand(t, x, 0), operand(t, x, 1), operand(t, x, 2)};
  LLVMTypeRef overloads[] = {LLVMTypeOf(arguments[0]), LLVMTypeOf(arguments[1])};
  return intrinsic(t, "llvm.aarch64.neon.sdot", overloads, 2, arguments, COUNT_OF(arguments));
}

// ---- Memory ----

// An address may leave its buffer, as long as no lane that is used does, so this is not "inbounds".
static LLVMValueRef advance(const Translator *t, Value x) {
  LLVMTypeRef element = LLVMArrayType2(LLVMInt8TypeInContext(t->context), x->immediate.u);
  LLVMValueRef index = operand(t, x, 1);
  return LLVMBuildGEP2(t->builder, element, operand(t, x, 0), &index, 1, "");
}

// LLVM 22 makes a truncating store of one known lane into a store of the whole untruncated element, which
// overwrites what follows. So the mask passes through empty assembly, and no lane is known.
static LLVMValueRef opaque_mask(const Translator *t, LLVMValueRef mask, int lanes) {
  LLVMTypeRef bits = LLVMIntTypeInContext(t->context, (unsigned)lanes),
              word = LLVMInt64TypeInContext(t->context);
  LLVMTypeRef signature = LLVMFunctionType(word, &word, 1, false);
  LLVMValueRef nothing =
      LLVMGetInlineAsm(signature, "", 0, "=r,0", 4, false, false, LLVMInlineAsmDialectATT, false);
  LLVMValueRef x = LLVMBuildZExtOrBitCast(t->builder, LLVMBuildBitCast(t->builder, mask, bits, ""), word, "");
  x = LLVMBuildTruncOrBitCast(t->builder, LLVMBuildCall2(t->builder, signature, nothing, &x, 1, ""), bits,
                              "");
  return LLVMBuildBitCast(t->builder, x, LLVMTypeOf(mask), "");
}

// Only AVX-512 has such stores.
static bool may_store_too_much(const Translator *t, Type type) {
  return LLVM_VERSION_MAJOR > 19 && (t->extensions & EXTENSION_COMPRESS) && !dtype_is_float(type.dtype) &&
         type.lanes <= 64;
}

// The masked and the gathering forms of a load, or of a store of `value`.
static LLVMValueRef masked_access(const Translator *t, Value x, Type type, LLVMValueRef value) {
  static const char *const names[2][2] = {{"llvm.masked.load", "llvm.masked.gather"},
                                          {"llvm.masked.store", "llvm.masked.scatter"}};
  bool stores = value != NULL, has_mask = x->operand_count == (stores ? 3 : 2);
  LLVMValueRef address = operand(t, x, 0), arguments[4];
  LLVMTypeRef overloads[] = {llvm_type(t, type), LLVMTypeOf(address)};
  int count = 0;
  if (stores) arguments[count++] = value;
  arguments[count++] = address;
  if (LLVM_VERSION_MAJOR < 22) arguments[count++] = int32(t, 1);  // the alignment, since then an attribute
  arguments[count++] = has_mask ? operand(t, x, x->operand_count - 1)
                                : constant(t, vector_of(TG_BOOL, type.lanes), (Scalar){.u = 1});
  if (stores && has_mask && may_store_too_much(t, type))
    arguments[count - 1] = opaque_mask(t, arguments[count - 1], type.lanes);
  if (!stores) arguments[count++] = LLVMConstNull(overloads[0]);
  return intrinsic(t, names[stores][x->operands[0]->type.lanes > 1], overloads, 2, arguments, count);
}

static LLVMValueRef aligned_to(LLVMValueRef instruction, unsigned bytes) {
  LLVMSetAlignment(instruction, bytes);
  return instruction;
}

static LLVMValueRef load(const Translator *t, Value x) {
  if (x->operand_count == 2 || x->operands[0]->type.lanes > 1) return masked_access(t, x, x->type, NULL);
  return aligned_to(LLVMBuildLoad2(t->builder, llvm_type(t, x->type), operand(t, x, 0), ""), 1);
}

static LLVMValueRef store(const Translator *t, Value x) {
  if (x->operand_count == 3 || x->operands[0]->type.lanes > 1)
    return masked_access(t, x, x->operands[1]->type, operand(t, x, 1));
  return aligned_to(LLVMBuildStore(t->builder, operand(t, x, 1), operand(t, x, 0)), 1);
}

static LLVMValueRef prefetch(const Translator *t, Value x) {
  enum { INTO_SECOND_LEVEL = 2, OF_DATA = 1 };
  LLVMValueRef arguments[] = {operand(t, x, 0), int32(t, (int)x->immediate.i), int32(t, INTO_SECOND_LEVEL),
                              int32(t, OF_DATA)};
  LLVMTypeRef type = LLVMTypeOf(arguments[0]);
  return intrinsic(t, "llvm.prefetch", &type, 1, arguments, COUNT_OF(arguments));
}

// Only allocations in the first block become registers.
static LLVMValueRef allocate(const Translator *t, LLVMTypeRef type) {
  LLVMBasicBlockRef current = LLVMGetInsertBlock(t->builder);
  LLVMPositionBuilderBefore(t->builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(t->function)));
  LLVMValueRef address = LLVMBuildAlloca(t->builder, type, "");
  LLVMPositionBuilderAtEnd(t->builder, current);
  return address;
}

// ---- Control ----

static void translate_block(const Translator *t, const Block *block);

static LLVMBasicBlockRef new_block(const Translator *t, const char *name) {
  return LLVMAppendBasicBlockInContext(t->context, t->function, name);
}

static void translate_arm(const Translator *t, LLVMBasicBlockRef start, const Block *arm,
                          LLVMBasicBlockRef join) {
  LLVMPositionBuilderAtEnd(t->builder, start);
  translate_block(t, arm);
  LLVMBuildBr(t->builder, join);
}

static void translate_if(const Translator *t, Value x) {
  if (x->operands[0]->op == IR_CONSTANT) {
    translate_block(t, x->operands[0]->immediate.u ? x->body : x->otherwise);
    return;
  }
  LLVMBasicBlockRef then = new_block(t, "then"), otherwise = x->otherwise ? new_block(t, "else") : NULL;
  LLVMBasicBlockRef join = new_block(t, "join");
  LLVMBuildCondBr(t->builder, operand(t, x, 0), then, otherwise ? otherwise : join);
  translate_arm(t, then, x->body, join);
  if (otherwise) translate_arm(t, otherwise, x->otherwise, join);
  LLVMPositionBuilderAtEnd(t->builder, join);
}

static bool runs_once(Value loop) {
  const Value *bounds = loop->operands;
  return bounds[0]->op == IR_CONSTANT && bounds[1]->op == IR_CONSTANT && bounds[2]->op == IR_CONSTANT &&
         bounds[0]->immediate.i + bounds[2]->immediate.i >= bounds[1]->immediate.i;
}

static LLVMValueRef translate_loop(const Translator *t, Value x) {
  LLVMValueRef from = operand(t, x, 0);
  if (runs_once(x)) {
    t->values[x->id] = from;
    translate_block(t, x->body);
    return from;
  }
  LLVMBasicBlockRef before = LLVMGetInsertBlock(t->builder), top = new_block(t, "loop");
  LLVMBuildBr(t->builder, top);
  LLVMPositionBuilderAtEnd(t->builder, top);
  LLVMValueRef index = t->values[x->id] = LLVMBuildPhi(t->builder, LLVMTypeOf(from), "");
  translate_block(t, x->body);
  LLVMValueRef next = LLVMBuildNSWAdd(t->builder, index, operand(t, x, 2), "");
  LLVMBasicBlockRef bottom = LLVMGetInsertBlock(t->builder), after = new_block(t, "done");
  LLVMValueRef goes_on = LLVMBuildICmp(t->builder, LLVMIntSLT, next, operand(t, x, 1), "");
  if (x->operand_count > 3)
    goes_on = LLVMBuildAnd(t->builder, goes_on, LLVMBuildNot(t->builder, operand(t, x, 3), ""), "");
  LLVMBuildCondBr(t->builder, goes_on, top, after);
  LLVMAddIncoming(index, (LLVMValueRef[]){from, next}, (LLVMBasicBlockRef[]){before, bottom}, 2);
  LLVMPositionBuilderAtEnd(t->builder, after);
  return index;
}

static LLVMValueRef translate(const Translator *t, Value x) {
  LLVMBuilderRef b = t->builder;
  switch (x->op) {
    case IR_CONSTANT: return constant(t, x->type, x->immediate);
    case IR_PARAMETER: return LLVMGetParam(t->function, (unsigned)x->immediate.u);
    case IR_LANE_NUMBERS: return lane_list(t, x->type, NULL);
    case IR_NEG: return LLVMBuildFNeg(b, operand(t, x, 0), "");
    case IR_ABS: return uniform_intrinsic(t, "llvm.fabs", x);
    case IR_SQRT: return uniform_intrinsic(t, "llvm.sqrt", x);
    case IR_FLOOR: return uniform_intrinsic(t, "llvm.floor", x);
    case IR_CEIL: return uniform_intrinsic(t, "llvm.ceil", x);
    case IR_ROUND: return uniform_intrinsic(t, "llvm.rint", x);
    case IR_FMA: return uniform_intrinsic(t, "llvm.fma", x);
    case IR_ANY: return uniform_intrinsic(t, "llvm.vector.reduce.or", x);
    case IR_COUNT: return count_lanes(t, x);
    case IR_COMPRESS: return compress(t, x);
    case IR_MIN:
    case IR_MAX: return LLVMBuildSelect(b, compare(t, x), operand(t, x, 0), operand(t, x, 1), "");
    case IR_EQUAL:
    case IR_LESS:
    case IR_LESS_EQUAL: return compare(t, x);
    case IR_SELECT: return LLVMBuildSelect(b, operand(t, x, 0), operand(t, x, 1), operand(t, x, 2), "");
    case IR_CONVERT: return convert(t, x);
    case IR_TRUNCATE: return LLVMBuildFPToSI(b, operand(t, x, 0), llvm_type(t, x->type), "");
    case IR_NARROW_HALF: return narrow_half(t, x);
    case IR_WIDEN_HALF: return widen_half(t, x);
    case IR_DOT_PAIRS: return dot_pairs(t, x);
    case IR_DOT_QUADS: return dot_quads(t, x);
    case IR_BITCAST: return LLVMBuildBitCast(b, operand(t, x, 0), llvm_type(t, x->type), "");
    case IR_SPLAT: return splat(t, x);
    case IR_SHUFFLE:
      return LLVMBuildShuffleVector(b, operand(t, x, 0), operand(t, x, 1),
                                    lane_list(t, vector_of(TG_I32, x->type.lanes), x->lanes), "");
    case IR_EXTRACT: return LLVMBuildExtractElement(b, operand(t, x, 0), operand(t, x, 1), "");
    case IR_INSERT:
      return LLVMBuildInsertElement(b, operand(t, x, 0), operand(t, x, 1), operand(t, x, 2), "");
    case IR_ADVANCE: return advance(t, x);
    case IR_LOAD: return load(t, x);
    case IR_STORE: return store(t, x);
    case IR_PREFETCH: return prefetch(t, x);
    case IR_VARIABLE: return allocate(t, llvm_type(t, x->type));
    case IR_GET: return LLVMBuildLoad2(b, llvm_type(t, x->type), operand(t, x, 0), "");
    case IR_SET: return LLVMBuildStore(b, operand(t, x, 1), operand(t, x, 0));
    case IR_STACK_ARRAY:
      return aligned_to(allocate(t, LLVMArrayType2(LLVMInt8TypeInContext(t->context), x->immediate.u)),
                        CACHE_LINE);
    case IR_LIBM:
    case IR_CALL: return call(t, x);
    case IR_POSITION ... IR_HAS_FAULT: return NULL;  // only work-groups have these
    case IR_IF: translate_if(t, x); return NULL;
    case IR_LOOP: return translate_loop(t, x);
    case IR_ADD:
    case IR_SUB:
    case IR_MUL:
    case IR_DIV:
    case IR_REM:
    case IR_AND:
    case IR_OR:
    case IR_XOR:
    case IR_SHIFT_LEFT:
    case IR_SHIFT_RIGHT: break;
  }
  return LLVMBuildBinOp(b, opcodes[x->op][column_of(x->type.dtype)], operand(t, x, 0), operand(t, x, 1), "");
}

static void translate_block(const Translator *t, const Block *block) {
  for (Value x = block ? block->first : NULL; x; x = x->next) t->values[x->id] = translate(t, x);
}

LLVMValueRef translate_function(LLVMModuleRef module, const Function *f, const char *name,
                                LLVMValueRef *values) {
  Translator t = {.context = LLVMGetModuleContext(module),
                  .module = module,
                  .values = values,
                  .extensions = f->extensions};
  LLVMTypeRef parameters[MAX_ARGUMENTS];
  for (int i = 0; i < f->parameters.count; i++) parameters[i] = llvm_type(&t, f->parameters.items[i]);
  LLVMTypeRef nothing = LLVMVoidTypeInContext(t.context);
  t.function = LLVMAddFunction(module, name,
                               LLVMFunctionType(nothing, parameters, (unsigned)f->parameters.count, false));
  t.builder = LLVMCreateBuilderInContext(t.context);
  LLVMBasicBlockRef entry = new_block(&t, "entry"), start = new_block(&t, "start");
  LLVMPositionBuilderAtEnd(t.builder, entry);
  LLVMBuildBr(t.builder, start);
  LLVMPositionBuilderAtEnd(t.builder, start);
  translate_block(&t, f->entry);
  LLVMBuildRetVoid(t.builder);
  LLVMDisposeBuilder(t.builder);
  return t.function;
}
