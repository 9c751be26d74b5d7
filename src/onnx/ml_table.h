// The rows of operator_table.h for the domain ai.onnx.ml: classical machine learning, on numbers.
#pragma once

#define KERNEL_ATTRIBUTES "coefficients kernel_params kernel_type post_transform rho support_vectors"
#define SVC_ATTRIBUTES \
  KERNEL_ATTRIBUTES " classlabels_ints classlabels_strings prob_a prob_b vectors_per_class"
#define LINEAR_CLASSIFIER_ATTRIBUTES \
  "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform"
#define IMPUTER_ATTRIBUTES \
  "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64"
#define ENCODER_ATTRIBUTES                                                                         \
  "default_float default_int64 default_string default_tensor keys_floats keys_int64s keys_tensor " \
  "values_floats values_int64s values_tensor"
#define BRANCH_ATTRIBUTES                                                                           \
  "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true nodes_modes " \
  "nodes_truenodeids post_transform"
#define LISTED_TREES_ATTRIBUTES                                                              \
  BRANCH_ATTRIBUTES                                                                          \
  " base_values base_values_as_tensor nodes_hitrates_as_tensor nodes_nodeids nodes_treeids " \
  "nodes_values nodes_values_as_tensor"
#define TREE_CLASSIFIER_ATTRIBUTES                                                \
  LISTED_TREES_ATTRIBUTES                                                         \
  " class_ids class_nodeids class_treeids class_weights class_weights_as_tensor " \
  "classlabels_int64s classlabels_strings"
#define TREE_REGRESSOR_ATTRIBUTES                                           \
  LISTED_TREES_ATTRIBUTES                                                   \
  " aggregate_function n_targets target_ids target_nodeids target_treeids " \
  "target_weights target_weights_as_tensor"
#define TREE_ENSEMBLE_ATTRIBUTES                                                 \
  BRANCH_ATTRIBUTES                                                              \
  " aggregate_function leaf_targetids leaf_weights membership_values n_targets " \
  "nodes_falseleafs nodes_splits nodes_trueleafs tree_roots"

// clang-format off
#define ML_OPERATORS(X)                                                                                      \
  /* ml_features.c */                                                                                        \
  X(Scaler,             scaler,            1, 1, "offset scale")                                             \
  X(Normalizer,         normalizer,        1, 1, "norm")                                                     \
  X(Binarizer,          binarizer,         1, 1, "threshold")                                                \
  X(Imputer,            imputer,           1, 1, IMPUTER_ATTRIBUTES)                                         \
  X(ArrayFeatureExtractor, extract_features, 2, 2, "")                                                       \
  X(FeatureVectorizer,  join_features,     1, VARIADIC, "inputdimensions")                                   \
  X(OneHotEncoder,      one_hot_encoder,   1, 1, "cats_int64s zeros")                                        \
  X(LabelEncoder,       label_encoder,     1, 1, ENCODER_ATTRIBUTES)                                         \
  /* ml_linear.c */                                                                                          \
  X(LinearRegressor,    linear_regressor,  1, 1, "coefficients intercepts post_transform targets")           \
  X(LinearClassifier,   linear_classifier, 1, 1, LINEAR_CLASSIFIER_ATTRIBUTES)                               \
  /* ml_svm.c */                                                                                             \
  X(SVMRegressor,       svm_regressor,     1, 1, KERNEL_ATTRIBUTES " n_supports one_class")                  \
  X(SVMClassifier,      svm_classifier,    1, 1, SVC_ATTRIBUTES)                                             \
  /* ml_trees.c */                                                                                           \
  X(TreeEnsembleRegressor, tree_regressor, 1, 1, TREE_REGRESSOR_ATTRIBUTES)                                  \
  X(TreeEnsembleClassifier, tree_classifier, 1, 1, TREE_CLASSIFIER_ATTRIBUTES)                               \
  X(TreeEnsemble,       tree_ensemble,     1, 1, TREE_ENSEMBLE_ATTRIBUTES)                                   \
  /* ml.c */                                                                                                 \
  X(ZipMap,             zip_map,           1, 1, "classlabels_int64s classlabels_strings")
// clang-format on
