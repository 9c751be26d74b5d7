// Every supported operator, by the file that holds its builder. The counts of inputs and the attributes
// cover all opsets together; a builder looks at the opset where the meaning changed.
#pragma once

#include "onnx/fused_table.h"
#include "onnx/ml_table.h"
#include "onnx/quantized_table.h"

#define DEFAULT_OPERATORS(X) ONNX_OPERATORS(X) QUANTIZED_OPERATORS(X) FUSED_OPERATORS(X)
#define MICROSOFT_OPERATORS(X) MICROSOFT_QUANTIZED_OPERATORS(X) MICROSOFT_FUSED_OPERATORS(X)

#define WINDOW_ATTRIBUTES "auto_pad dilations kernel_shape pads strides"
#define REDUCE_ATTRIBUTES "axes keepdims noop_with_empty_axes"
#define RECURRENT_ATTRIBUTES "activation_alpha activation_beta activations clip direction hidden_size layout"
#define ATTENTION_ATTRIBUTES                                                                           \
  "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale " \
  "softcap softmax_precision"
#define LINEAR_ATTENTION_ATTRIBUTES "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads"
#define RESIZE_ATTRIBUTES                                                                            \
  "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value " \
  "keep_aspect_ratio_policy mode nearest_mode"
#define ROI_ALIGN_ATTRIBUTES \
  "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"
#define NGRAM_ATTRIBUTES \
  "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s weights"
#define SCAN_ATTRIBUTES                                                                     \
  "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes " \
  "scan_output_directions"
#define CONTENTS .passes_contents = true
#define MOVES .narrow_use = MOVES_NARROW
#define NARROW .narrow_use = READS_NARROW

// X(operator, builder, least inputs, most inputs, attributes, further fields of Operator)
// clang-format off
#define ONNX_OPERATORS(X)                                                                                    \
  /* elementwise.c */                                                                                        \
  X(Abs,                unary,             1, 1, "", .primitive = OP_ABS)                                    \
  X(Neg,                unary,             1, 1, "", .primitive = OP_NEG)                                    \
  X(Not,                unary,             1, 1, "", .primitive = OP_NOT)                                    \
  X(BitwiseNot,         unary,             1, 1, "", .primitive = OP_NOT)                                    \
  X(Floor,              unary,             1, 1, "", .primitive = OP_FLOOR)                                  \
  X(Ceil,               unary,             1, 1, "", .primitive = OP_CEIL)                                   \
  X(Round,              unary,             1, 1, "", .primitive = OP_ROUND)                                  \
  X(Sqrt,               unary,             1, 1, "", .primitive = OP_SQRT)                                   \
  X(Exp,                unary,             1, 1, "", .primitive = OP_EXP)                                    \
  X(Log,                unary,             1, 1, "", .primitive = OP_LOG)                                    \
  X(Tanh,               unary,             1, 1, "", .primitive = OP_TANH)                                   \
  X(Erf,                unary,             1, 1, "", .primitive = OP_ERF)                                    \
  X(Sin,                unary,             1, 1, "", .primitive = OP_SIN)                                    \
  X(Cos,                unary,             1, 1, "", .primitive = OP_COS)                                    \
  X(Sign,               operation,         1, 1, "", .operation = "sign")                                    \
  X(Reciprocal,         operation,         1, 1, "", .operation = "reciprocal")                              \
  X(Log1p,              operation,         1, 1, "", .operation = "log1p")                                   \
  X(Expm1,              operation,         1, 1, "", .operation = "expm1")                                   \
  X(IsNaN,              operation,         1, 1, "", .operation = "is_nan", NARROW)                          \
  X(IsInf,              is_inf,            1, 1, "detect_negative detect_positive", NARROW)                  \
  X(Add,                fold,              2, 2, "axis broadcast", .primitive = OP_ADD)                      \
  X(Sub,                fold,              2, 2, "axis broadcast", .primitive = OP_SUB)                      \
  X(Mul,                fold,              2, 2, "axis broadcast", .primitive = OP_MUL)                      \
  X(Div,                fold,              2, 2, "axis broadcast", .primitive = OP_DIV)                      \
  X(Sum,                fold,              1, VARIADIC, "", .primitive = OP_ADD)                             \
  X(Min,                fold,              1, VARIADIC, "", .primitive = OP_MIN)                             \
  X(Max,                fold,              1, VARIADIC, "", .primitive = OP_MAX)                             \
  X(Mean,               mean,              1, VARIADIC, "", .primitive = OP_ADD)                             \
  X(Mod,                mod,               2, 2, "fmod")                                                     \
  X(Pow,                pow,               2, 2, "")                                                         \
  X(And,                fold,              2, 2, "", .primitive = OP_AND)                                    \
  X(Or,                 fold,              2, 2, "", .primitive = OP_OR)                                     \
  X(Xor,                fold,              2, 2, "", .primitive = OP_XOR)                                    \
  X(BitwiseAnd,         fold,              2, 2, "", .primitive = OP_AND)                                    \
  X(BitwiseOr,          fold,              2, 2, "", .primitive = OP_OR)                                     \
  X(BitwiseXor,         fold,              2, 2, "", .primitive = OP_XOR)                                    \
  X(BitShift,           bit_shift,         2, 2, "direction")                                                \
  X(Equal,              fold,              2, 2, "", .primitive = OP_EQUAL)                                  \
  X(Less,               fold,              2, 2, "", .primitive = OP_LESS)                                   \
  X(LessOrEqual,        fold,              2, 2, "", .primitive = OP_LESS_EQUAL)                             \
  X(Greater,            mirrored,          2, 2, "", .primitive = OP_LESS)                                   \
  X(GreaterOrEqual,     mirrored,          2, 2, "", .primitive = OP_LESS_EQUAL)                             \
  X(Where,              where,             3, 3, "")                                                         \
  X(Clip,               clip,              1, 3, "max min")                                                  \
  X(Cast,               cast,              1, 1, "round_mode saturate to", NARROW)                           \
  X(CastLike,           cast_like,         2, 2, "round_mode saturate", NARROW)                              \
  X(BitCast,            bit_cast,          1, 1, "to")                                                       \
  X(Tan,                operation,         1, 1, "", .operation = "tan")                                     \
  X(Asin,               operation,         1, 1, "", .operation = "asin")                                    \
  X(Acos,               operation,         1, 1, "", .operation = "acos")                                    \
  X(Atan,               operation,         1, 1, "", .operation = "atan")                                    \
  X(Sinh,               operation,         1, 1, "", .operation = "sinh")                                    \
  X(Cosh,               operation,         1, 1, "", .operation = "cosh")                                    \
  X(Asinh,              operation,         1, 1, "", .operation = "asinh")                                   \
  X(Acosh,              operation,         1, 1, "", .operation = "acosh")                                   \
  X(Atanh,              operation,         1, 1, "", .operation = "atanh")                                   \
  /* activation.c */                                                                                         \
  X(Relu,               operation,         1, 1, "", .operation = "relu")                                    \
  X(Sigmoid,            operation,         1, 1, "", .operation = "sigmoid")                                 \
  X(Softplus,           operation,         1, 1, "", .operation = "softplus")                                \
  X(Softsign,           operation,         1, 1, "", .operation = "softsign")                                \
  X(Mish,               operation,         1, 1, "", .operation = "mish")                                    \
  X(HardSwish,          operation,         1, 1, "", .operation = "hard_swish")                              \
  X(HardSigmoid,        hard_sigmoid,      1, 1, "alpha beta")                                               \
  X(LeakyRelu,          leaky_relu,        1, 1, "alpha")                                                    \
  X(PRelu,              prelu,             2, 2, "")                                                         \
  X(ThresholdedRelu,    thresholded_relu,  1, 1, "alpha")                                                    \
  X(Elu,                elu,               1, 1, "alpha")                                                    \
  X(Celu,               celu,              1, 1, "alpha")                                                    \
  X(Selu,               selu,              1, 1, "alpha gamma")                                              \
  X(Gelu,               gelu,              1, 1, "approximate")                                              \
  X(Swish,              swish,             1, 1, "alpha")                                                    \
  X(SwiGLU,             swish_gate,        2, 2, "alpha")                                                    \
  X(GeGLU,              gelu_gate,         2, 2, "approximate")                                              \
  X(Shrink,             shrink,            1, 1, "bias lambd")                                               \
  /* creation.c */                                                                                           \
  X(Constant,           constant,          0, 0, "value value_float value_floats value_int value_ints")      \
  X(ConstantOfShape,    constant_of_shape, 1, 1, "value")                                                    \
  X(Shape,              shape,             1, 1, "end start", NARROW)                                        \
  X(Size,               size,              1, 1, "", NARROW)                                                 \
  X(Range,              range,             3, 3, "stash_type")                                               \
  X(EyeLike,            eye_like,          1, 1, "dtype k")                                                  \
  X(OneHot,             one_hot,           3, 3, "axis")                                                     \
  X(Trilu,              trilu,             1, 2, "upper")                                                    \
  /* reshaping.c */                                                                                          \
  X(Reshape,            reshape,           2, 2, "allowzero", MOVES)                                         \
  X(Flatten,            flatten,           1, 1, "axis", MOVES)                                              \
  X(Squeeze,            squeeze,           1, 2, "axes", MOVES)                                              \
  X(Unsqueeze,          unsqueeze,         1, 2, "axes", MOVES)                                              \
  X(Transpose,          transpose,         1, 1, "perm", MOVES)                                              \
  X(Expand,             expand,            2, 2, "", MOVES)                                                  \
  X(Tile,               tile,              2, 2, "", MOVES)                                                  \
  X(DepthToSpace,       depth_to_space,    1, 1, "blocksize mode")                                           \
  X(SpaceToDepth,       space_to_depth,    1, 1, "blocksize mode")                                           \
  /* indexing.c */                                                                                           \
  X(Slice,              slice,             1, 5, "axes ends starts", MOVES)                                  \
  X(Pad,                pad,               1, 4, "mode pads value", MOVES)                                   \
  X(CenterCropPad,      center_crop_pad,   2, 2, "axes")                                                     \
  X(Concat,             concat,            1, VARIADIC, "axis", MOVES)                                       \
  X(Split,              split,             1, 2, "axis num_outputs split", MOVES)                            \
  X(Gather,             gather,            2, 2, "axis", MOVES)                                              \
  X(GatherElements,     gather_elements,   2, 2, "axis")                                                     \
  X(GatherND,           gather_nd,         2, 2, "batch_dims")                                               \
  X(Scatter,            scatter_elements,  3, 3, "axis")                                                     \
  X(ScatterElements,    scatter_elements,  3, 3, "axis reduction")                                           \
  X(ScatterND,          scatter_nd,        3, 3, "reduction")                                                \
  X(TensorScatter,      tensor_scatter,    2, 3, "axis mode", MOVES)                                         \
  X(ReverseSequence,    reverse_sequence,  2, 2, "batch_axis time_axis")                                     \
  /* selection.c */                                                                                          \
  X(NonZero,            function,          1, 1, "", .function = nd_nonzero)                                 \
  X(Compress,           compress,          2, 2, "axis")                                                     \
  X(Unique,             unique,            1, 1, "axis sorted")                                              \
  X(NonMaxSuppression,  suppress,          2, 5, "center_point_box")                                         \
  /* ngrams.c */                                                                                             \
  X(TfIdfVectorizer,    count_ngrams,      1, 1, NGRAM_ATTRIBUTES)                                           \
  /* reduction.c */                                                                                          \
  X(ReduceSum,          reduce,            1, 2, REDUCE_ATTRIBUTES, .primitive = OP_ADD)                     \
  X(ReduceProd,         reduce,            1, 2, REDUCE_ATTRIBUTES, .primitive = OP_MUL)                     \
  X(ReduceMin,          reduce,            1, 2, REDUCE_ATTRIBUTES, .primitive = OP_MIN)                     \
  X(ReduceMax,          reduce,            1, 2, REDUCE_ATTRIBUTES, .primitive = OP_MAX)                     \
  X(ReduceMean,         reduce,            1, 2, REDUCE_ATTRIBUTES, .reduction = onnx_mean_of)               \
  X(ReduceL1,           reduce,            1, 2, REDUCE_ATTRIBUTES, .reduction = onnx_l1_norm)               \
  X(ReduceL2,           reduce,            1, 2, REDUCE_ATTRIBUTES, .reduction = onnx_l2_norm)               \
  X(ReduceSumSquare,    reduce,            1, 2, REDUCE_ATTRIBUTES, .reduction = onnx_sum_square)            \
  X(ReduceLogSum,       reduce,            1, 2, REDUCE_ATTRIBUTES, .reduction = onnx_log_sum)               \
  X(ReduceLogSumExp,    reduce,            1, 2, REDUCE_ATTRIBUTES, .reduction = nd_log_sum_exp)             \
  X(ArgMin,             arg_extreme,       1, 1, "axis keepdims select_last_index", .primitive = OP_MIN)     \
  X(ArgMax,             arg_extreme,       1, 1, "axis keepdims select_last_index", .primitive = OP_MAX)     \
  X(CumSum,             cumulate,          2, 2, "exclusive reverse", .primitive = OP_ADD)                   \
  X(CumProd,            cumulate,          2, 2, "exclusive reverse", .primitive = OP_MUL)                   \
  X(LogCumSumExp,       log_cumulate,      1, 1, "axis")                                                     \
  X(TopK,               top_k,             1, 2, "axis k largest sorted")                                    \
  /* normalization.c */                                                                                      \
  X(Softmax,            softmax,           1, 1, "axis")                                                     \
  X(LogSoftmax,         log_softmax,       1, 1, "axis")                                                     \
  X(Hardmax,            hardmax,           1, 1, "axis")                                                     \
  X(LayerNormalization, layer_norm,        2, 3, "axis epsilon stash_type")                                  \
  X(RMSNormalization,   rms_norm,          2, 2, "axis epsilon stash_type")                                  \
  X(BatchNormalization, batch_norm,        5, 5, "epsilon is_test momentum spatial training_mode")           \
  X(InstanceNormalization, instance_norm,  3, 3, "epsilon")                                                  \
  X(GroupNormalization, group_norm,        3, 3, "epsilon num_groups stash_type")                            \
  X(LpNormalization,    lp_norm,           1, 1, "axis p")                                                   \
  X(MeanVarianceNormalization, mean_variance, 1, 1, "axes epsilon")                                          \
  X(LRN,                local_response,    1, 1, "alpha beta bias size")                                     \
  /* product.c */                                                                                            \
  X(MatMul,             matmul,            2, 2, "")                                                         \
  X(Gemm,               gemm,              2, 3, "alpha beta broadcast transA transB")                       \
  X(GroupedMatMul,      grouped_matmul,    3, 4, "transB")                                                   \
  X(Einsum,             einsum,            1, VARIADIC, "equation")                                          \
  X(Det,                function,          1, 1, "", .function = nd_determinant)                             \
  /* packing.c */                                                                                            \
  X(Pack,               pack,              1, 1, "axis bits group_size output_type radix")                   \
  X(Unpack,             unpack,            2, 2, "axis bits group_size radix")                               \
  /* blocks.c */                                                                                             \
  X(DequantizePacked,   dequantize_packed, 1, 1, "format output_dtype shape")                                \
  /* loss.c */                                                                                               \
  X(NegativeLogLikelihoodLoss, likelihood_loss,   2, 3, "ignore_index reduction")                            \
  X(SoftmaxCrossEntropyLoss, cross_entropy,     2, 3, "ignore_index reduction")                              \
  /* signal.c */                                                                                             \
  X(DFT,                dft,               1, 3, "axis inverse onesided")                                    \
  X(STFT,               stft,              2, 4, "onesided")                                                 \
  X(HannWindow,         hann_window,       1, 1, "output_datatype periodic")                                 \
  X(HammingWindow,      hamming_window,    1, 1, "alpha beta output_datatype periodic")                      \
  X(BlackmanWindow,     blackman_window,   1, 1, "output_datatype periodic")                                 \
  X(MelWeightMatrix,    mel_weights,       5, 5, "output_datatype")                                          \
  /* attention.c */                                                                                          \
  X(Attention,          attention,         3, 7, ATTENTION_ATTRIBUTES)                                       \
  /* rotary.c */                                                                                             \
  X(RotaryEmbedding,    rotary_embedding,  3, 4, "interleaved num_heads rotary_embedding_dim")               \
  /* stateful.c */                                                                                           \
  X(LinearAttention,    linear_attention,  3, 6, LINEAR_ATTENTION_ATTRIBUTES)                                \
  X(CausalConvWithState, causal_conv,       2, 4, "activation dilation")                                     \
  /* window.c */                                                                                             \
  X(Conv,               conv,              2, 3, WINDOW_ATTRIBUTES " group")                                 \
  X(ConvTranspose,      conv_transpose,    2, 3, WINDOW_ATTRIBUTES " group output_padding output_shape")     \
  X(DeformConv,         deform_conv,       3, 5, "dilations group kernel_shape offset_group pads strides")   \
  X(Col2Im,             col2im,            3, 3, "dilations pads strides")                                   \
  X(MaxPool,            max_pool,          1, 1, WINDOW_ATTRIBUTES " ceil_mode storage_order")               \
  X(MaxUnpool,          max_unpool,        2, 3, "kernel_shape pads strides")                                \
  X(AveragePool,        average_pool,      1, 1, WINDOW_ATTRIBUTES " ceil_mode count_include_pad")           \
  X(LpPool,             lp_pool,           1, 1, WINDOW_ATTRIBUTES " ceil_mode p")                           \
  X(GlobalMaxPool,      operation,         1, 1, "", .operation = "global_max_pool")                         \
  X(GlobalAveragePool,  operation,         1, 1, "", .operation = "global_average_pool")                     \
  X(GlobalLpPool,       global_lp_pool,    1, 1, "p")                                                        \
  /* resize.c */                                                                                             \
  X(Resize,             resize,            1, 4, RESIZE_ATTRIBUTES)                                          \
  X(Upsample,           upsample,          1, 2, "mode scales")                                              \
  /* sampling.c */                                                                                           \
  X(GridSample,         grid_sample,       2, 2, "align_corners mode padding_mode")                          \
  X(AffineGrid,         affine_grid,       2, 2, "align_corners")                                            \
  X(RoiAlign,           roi_align,         3, 3, ROI_ALIGN_ATTRIBUTES)                                       \
  X(MaxRoiPool,         roi_max_pool,      2, 2, "pooled_shape spatial_scale")                               \
  /* recurrent.c */                                                                                          \
  X(LSTM,               lstm,              3, 8, RECURRENT_ATTRIBUTES " input_forget")                       \
  X(GRU,                gru,               3, 6, RECURRENT_ATTRIBUTES " linear_before_reset")                \
  X(RNN,                rnn,               3, 6, RECURRENT_ATTRIBUTES)                                       \
  /* random.c */                                                                                             \
  X(RandomNormal,       random_normal,     0, 0, "dtype mean scale seed shape")                              \
  X(RandomNormalLike,   random_normal,     1, 1, "dtype mean scale seed")                                    \
  X(RandomUniform,      random_uniform,    0, 0, "dtype high low seed shape")                                \
  X(RandomUniformLike,  random_uniform,    1, 1, "dtype high low seed")                                      \
  X(Bernoulli,          bernoulli,         1, 1, "dtype seed")                                               \
  X(Multinomial,        multinomial,       1, 1, "dtype sample_size seed")                                   \
  X(Dropout,            dropout,           1, 3, "is_test ratio seed")                                       \
  /* branch.c */                                                                                             \
  X(If,                 if,                1, 1, "else_branch then_branch", CONTENTS)                        \
  /* loop.c */                                                                                               \
  X(Loop,               loop,              1, VARIADIC, "body", CONTENTS, .checks_omissions = true, NARROW)  \
  X(Scan,               scan,              1, VARIADIC, SCAN_ATTRIBUTES, .checks_omissions = true)           \
  /* sequences.c */                                                                                          \
  X(Identity,           optional,          1, 1, "", CONTENTS, NARROW)                                       \
  X(SequenceEmpty,      sequence_construct, 0, 0, "dtype")                                                   \
  X(SequenceConstruct,  sequence_construct, 1, VARIADIC, "")                                                 \
  X(SequenceLength,     sequence_length,   1, 1, "", CONTENTS)                                               \
  X(SequenceAt,         sequence_at,       2, 2, "", CONTENTS)                                               \
  X(SequenceInsert,     sequence_insert,   2, 3, "", CONTENTS)                                               \
  X(SequenceErase,      sequence_erase,    1, 2, "", CONTENTS)                                               \
  X(SequenceMap,        sequence_map,      1, VARIADIC, "body", CONTENTS)                                    \
  X(SplitToSequence,    split_to_sequence, 1, 2, "axis keepdims")                                            \
  X(ConcatFromSequence, concat_from_sequence, 1, 1, "axis new_axis", CONTENTS)                               \
  X(Optional,           optional,          0, 1, "type", CONTENTS, NARROW)                                   \
  X(OptionalHasElement, optional_has_element, 0, 1, "", CONTENTS, NARROW)                                    \
  X(OptionalGetElement, optional_get_element, 1, 1, "", CONTENTS, NARROW)
// clang-format on

#define X(op, builder, ...) Builder onnx_##builder;
DEFAULT_OPERATORS(X)
MICROSOFT_OPERATORS(X)
ML_OPERATORS(X)
#undef X

// An attribute's numbers as a vector.
Node *floats_constant(const Operation *op, FloatList values);

// Compositions that only ONNX has a use for.
Node *onnx_above_threshold(Node *x, double threshold);

Node *onnx_mean_of(Node *x, AxisSet axes, bool keep);
Node *onnx_l1_norm(Node *x, AxisSet axes, bool keep);
Node *onnx_l2_norm(Node *x, AxisSet axes, bool keep);
Node *onnx_log_sum(Node *x, AxisSet axes, bool keep);
Node *onnx_sum_square(Node *x, AxisSet axes, bool keep);
