"""ai.onnx.ml against onnxruntime, and against their definitions where it departs from those."""

import itertools

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper, numpy_helper

import tgjit
import tgjit.onnxruntime
from onnx_peer import Input, node_model, peer_session

FEATURES = 4
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
EDGES = [-np.inf, -1.5, -1, -0.0, 0, 1e-45, 0.1, 1, 2, np.inf]  # thresholds, which inputs meet exactly


def numbers(count, low=-1.0, high=1.0):
    return np.random.default_rng(count).uniform(low, high, count).tolist()


def ml_model(cases, opset=3):
    """Nodes side by side, each (operator, attributes), that read `x`, which is declared by `feeding`."""
    nodes = []
    for at, (op, attributes) in enumerate(cases):
        outputs = [f"{op}{at}", f"scores{at}"][: 1 + op.endswith("Classifier")]
        nodes.append(helper.make_node(op, ["x"], outputs, domain="ai.onnx.ml", **attributes))
    outputs = [onnx.ValueInfoProto(name=name) for node in nodes for name in node.output]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", opset)]
    return helper.make_model(helper.make_graph(nodes, "ml", [], outputs), ir_version=10, opset_imports=opsets)


def feeding(model, x):
    shape = ["rows", *x.shape[1:]] if x.ndim > 1 else x.shape
    del model.graph.input[:]
    model.graph.input.append(
        helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), shape)
    )
    return model


def run(op, x, opset=3, **attributes):
    return tgjit.Session(feeding(ml_model([(op, attributes)], opset), x).SerializeToString()).run(
        None, {"x": x}
    )


def assert_same(got, expected, where=""):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), where
    if got.dtype.kind == "f":
        assert_allclose(got, expected, rtol=1e-4, atol=1e-5, err_msg=where)
    else:
        assert_array_equal(got, expected, err_msg=where)


def check(cases, x, opset=3):
    model = feeding(ml_model(cases, opset), x)
    ours, theirs = tgjit.Session(model.SerializeToString()), peer_session(model)
    for part in (x, x[:1]) if x.ndim > 1 else (x,):
        results = ours.run(None, {"x": part}), theirs.run(None, {"x": part})
        for output, got, expected in zip(model.graph.output, *results, strict=True):
            assert_same(got, expected, output.name)
    if x.ndim > 1:
        assert all(len(y) == 0 for y in ours.run(None, {"x": x[:0]}))
    assert ours.stats()["compilations"] == 1


def rows(dtype=np.float32, count=37):
    return np.random.default_rng(0).uniform(-3, 3, (count, FEATURES)).astype(dtype)


def edge_rows(dtype=np.float32):
    values = np.float32([*EDGES, np.nan]).astype(dtype)
    values = np.concatenate([values, np.nextafter(values, dtype(9)), np.nextafter(values, dtype(-9)), values])
    return np.random.default_rng(0).choice(values, (400, FEATURES))


# ---- Features ----


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.int32])
def test_scaling(dtype):
    x = rows(dtype)
    x[1], x[2] = 0, -np.abs(x[2]) - 1
    if x.dtype.kind == "f":
        x[3, 1] = np.nan
    cases = [("Scaler", {"offset": numbers(n), "scale": numbers(n, 1, 2)}) for n in (1, FEATURES)]
    cases += [("Normalizer", {"norm": norm}) for norm in ("MAX", "L1", "L2")]
    check(cases, x)
    check(cases, x[0])
    check([("FeatureVectorizer", {"inputdimensions": [width]}) for width in (2, FEATURES, 7)], x)


def test_imputing_and_binarizing():
    x = edge_rows()
    fills = [{"imputed_value_floats": numbers(count)} for count in (1, FEATURES)]
    check(
        [("Imputer", {**fill, "replaced_value_float": old}) for fill in fills for old in (np.nan, 0.0, 1.0)],
        x,
    )
    check(
        [("Imputer", {"imputed_value_int64s": [7, 8, 9, 2**60 + 1], "replaced_value_int64": -1})],
        rows(np.int64),
    )
    check([("Binarizer", {"threshold": 0.1})], np.nan_to_num(x))
    assert run("Binarizer", np.float64([np.nan, 0, 1]))[0].tolist() == [0, 0, 1]


@pytest.mark.parametrize(("shape", "places"), [((5, 4), [3, 0]), ((4,), [[1], [1], [2]]), ((2, 3, 4), 2)])
def test_extracting_features(shape, places):
    model = node_model("ArrayFeatureExtractor", [Input(*shape), np.array(places)], domain="ai.onnx.ml")
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    feeds = {"x0": np.arange(np.prod(shape), dtype=np.float32).reshape(shape)}
    assert_same(
        tgjit.Session(model.SerializeToString()).run(None, feeds)[0], peer_session(model).run(None, feeds)[0]
    )


def test_encoders():
    floats = np.float32([[1, 1.5, np.nan, -0.0], [7, -3, 2, np.inf]])
    check([("OneHotEncoder", {"cats_int64s": [2, 0, 1, -3]})], floats)
    keys = [[1.0], [2.0, np.nan, 1.0, 0.0, 1.0], [np.inf, -3.0]]
    cases = [{"keys_floats": each, "values_int64s": list(range(len(each)))} for each in keys]
    cases.append({"keys_floats": keys[1], "values_floats": numbers(5), "default_float": 9.0})
    check([("LabelEncoder", case) for case in cases], floats, opset=4)
    many = np.random.default_rng(0).permutation(3000)[:1500] + 2**60
    case = {
        "keys_tensor": numpy_helper.from_array(many),
        "values_tensor": numpy_helper.from_array(np.float64(numbers(1500))),
        "default_tensor": numpy_helper.from_array(np.float64([4])),
    }
    check([("LabelEncoder", case)], np.arange(-2, 3002).reshape(-1, 2) + 2**60, opset=4)


def test_an_encoder_may_refuse_unknown_categories():
    assert run("OneHotEncoder", np.int64([[5], [3]]), cats_int64s=[3, 5], zeros=0)[0].tolist() == [
        [[0, 1]],
        [[1, 0]],
    ]
    with pytest.raises(tgjit.Error, match="every value must be one of the categories"):
        run("OneHotEncoder", np.int64([[5], [4]]), cats_int64s=[3, 5], zeros=0)


# ---- Linear models and support vector machines ----


def linear(scores, transform="NONE", **attributes):
    """Its scores stay between 0 and 1, for the probit."""
    weights = {
        "coefficients": numbers(scores * FEATURES, -0.03, 0.03),
        "intercepts": numbers(scores, 0.45, 0.55),
    }
    return {**weights, "post_transform": transform, **attributes}


def test_linear_models():
    cases = [("LinearRegressor", linear(n, t, targets=n)) for n in (1, 3) for t in TRANSFORMS]
    labels = {1: [9, 5], 2: [9, 5], 3: [7, -1, 2**40]}
    classifiers = [
        ("LinearClassifier", linear(n, t, classlabels_ints=labels[n]))
        for n in labels
        for t in TRANSFORMS[: 3 + n]
    ]
    signed = {"coefficients": numbers(FEATURES), "intercepts": [0.0], "classlabels_ints": [9, 5]}
    check(
        [
            *cases,
            *classifiers,
            ("LinearClassifier", signed),
            ("LinearRegressor", {"coefficients": numbers(4)}),
        ],
        rows(),
    )
    for x in (rows(np.float64), rows(np.int64), rows()[0]):
        check(classifiers[-4:-2], x)


def machine(per_class, kernel="RBF", degree=3.0, **attributes):
    classes, count = len(per_class), sum(per_class)
    return {
        "support_vectors": numbers(count * FEATURES),
        "coefficients": numbers(count * max(classes - 1, 1)),
        "rho": numbers(max(classes * (classes - 1) // 2, 1), -0.2, 0.2),
        "kernel_type": kernel,
        "kernel_params": [0.2, 0.5, degree],
        **attributes,
    }


def svc(per_class, has_probabilities=False, **attributes):
    pairs = len(per_class) * (len(per_class) - 1) // 2
    if has_probabilities:
        attributes |= {"prob_a": numbers(pairs, -6, -1), "prob_b": numbers(pairs, -0.3, 0.3)}
    labels = list(range(10 * len(per_class), 0, -10))
    return "SVMClassifier", machine(
        per_class, vectors_per_class=per_class, classlabels_ints=labels, **attributes
    )


def test_support_vector_machines():
    kernels = [{"kernel": name} for name in ("LINEAR", "POLY", "RBF", "SIGMOID")] + [
        {"kernel": "POLY", "degree": 4.0}
    ]
    cases = [("SVMRegressor", machine([21], n_supports=21, **kernel)) for kernel in kernels]
    cases.append(("SVMRegressor", machine([21], n_supports=21, one_class=1)))
    plain = {"rho": [0.1], "kernel_params": [0.0] * 3}
    cases.append(("SVMRegressor", {**plain, "coefficients": numbers(FEATURES), "n_supports": 0}))
    cases += [
        ("SVMClassifier", {**plain, "coefficients": numbers(3 * FEATURES), "classlabels_ints": [4, 5, 6]}),
        *(svc(counts, post_transform=t) for counts in ([5, 6], [3, 1, 4, 9]) for t in TRANSFORMS[:3]),
        svc([3, 0, 2], kernel="POLY"),
    ]
    check(cases, rows())


@pytest.mark.parametrize("per_class", [[5, 6], [3, 1, 4], [2] * 9])
def test_a_machines_probabilities(per_class):
    x = rows(count=200)
    x[5, 0] = np.nan
    check([svc(per_class, has_probabilities=True)], x)


# ---- Trees ----


def grown(seed, trees, depth, modes=MODES, thresholds=EDGES):
    """The attributes of random trees, and their leaves as (tree, node)."""
    random, nodes, leaves = np.random.default_rng(seed), [], []

    def grow(tree, levels):
        at, number = len(nodes), sum(node[0] == tree for node in nodes)
        nodes.append((tree, number, 0, "LEAF", 0.0, 0, 0, 0))
        if levels and random.random() < 0.85:
            test = (random.integers(FEATURES), str(random.choice(modes)), float(random.choice(thresholds)))
            nodes[at] = (
                tree,
                number,
                *test,
                grow(tree, levels - 1),
                grow(tree, levels - 1),
                random.integers(2),
            )
        else:
            leaves.append((tree, number))
        return number

    for tree in range(trees):
        grow(tree, 1 + tree % depth)
    names = "treeids nodeids featureids modes values truenodeids falsenodeids missing_value_tracks_true"
    return {
        f"nodes_{name}": list(column) for name, *column in zip(names.split(), *nodes, strict=True)
    }, leaves


def voting(stem, leaves, targets_of, low=-1.0, high=1.0):
    votes = [(*leaf, target) for at, leaf in enumerate(leaves) for target in targets_of(at, leaf[0])]
    names = [f"{stem}_treeids", f"{stem}_nodeids", f"{stem}_ids"]
    return {
        **dict(zip(names, map(list, zip(*votes, strict=True)), strict=True)),
        f"{stem}_weights": numbers(len(votes), low, high),
    }


VOTERS = {
    "every leaf for all": lambda leaf, tree: range(3),
    "a tree for one": lambda leaf, tree: [tree % 3],
    "a leaf for one": lambda leaf, tree: [leaf % 3],
    "none for the second": lambda leaf, tree: [2 * (tree % 2)],
}


def regressor(trees=3, **attributes):
    nodes, leaves = grown(0, trees, 3, modes=MODES[:1])
    return {**nodes, **voting("target", leaves, lambda *_: [0]), "n_targets": 1, **attributes}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("modes", [*([mode] for mode in MODES[:4]), MODES], ids="+".join)
def test_tests_at_their_edges(modes, dtype):
    nodes, leaves = grown(1, 40, 6, modes)
    check(
        [("TreeEnsembleRegressor", {**nodes, **voting("target", leaves, lambda *_: [0]), "n_targets": 1})],
        edge_rows(dtype),
    )


@pytest.mark.parametrize("voters", VOTERS)
def test_combining_votes(voters):
    nodes, leaves = grown(2, 5, 3, MODES[:4])
    votes = {**nodes, **voting("target", leaves, VOTERS[voters]), "n_targets": 3}
    cases = [
        ("TreeEnsembleRegressor", {**votes, "aggregate_function": how, "base_values": bases})
        for how, bases in itertools.product(["SUM", "AVERAGE", "MIN", "MAX"], [None, numbers(3)])
        if not bases or voters in list(VOTERS)[:2]
    ]
    votes = {**nodes, **voting("class", leaves, VOTERS[voters], -1, 0.2), "classlabels_int64s": [8, 3, 5]}
    cases += [
        ("TreeEnsembleClassifier", {**votes, "post_transform": transform, "base_values": bases})
        for transform, bases in itertools.product(TRANSFORMS[:4], [None, numbers(3)])
    ]
    check(cases, rows())
    check(cases[-1:], rows(np.int64))


def test_a_target_without_votes_has_its_base_value():
    attributes = {**ladder(1), "target_ids": [0, 1], "target_weights": [1.0, 2.0], "n_targets": 2}
    (y,) = run("TreeEnsembleRegressor", np.float32([[0], [1]]), **attributes, base_values=[10.0, 20.0])
    assert y.tolist() == [[11, 20], [10, 22]]


def test_two_classes_that_share_a_score():
    nodes, leaves = grown(3, 4, 3, MODES[:1], numbers(9))
    cases = []
    for low, transform, bases in itertools.product([0, -0.25], TRANSFORMS[:3], [None, [0.05]]):
        votes = voting("class", leaves, lambda *_: [0], low, 0.25)
        options = {"classlabels_int64s": [9, 5], "post_transform": transform, "base_values": bases}
        cases.append(("TreeEnsembleClassifier", {**nodes, **votes, **options}))
    cases.append(("TreeEnsembleClassifier", {**cases[-1][1], "base_values": [0.05, 0.0]}))
    cases.append(
        ("TreeEnsembleClassifier", {**cases[0][1], **voting("class", leaves, lambda *_: [1], 0, 0.25)})
    )
    check(cases, rows(count=100))


def test_of_two_classes_with_scores_of_their_own_the_best_wins():
    nodes, leaves = grown(3, 4, 3, MODES[:1], numbers(9))
    votes = voting("class", leaves, lambda *_: [0, 1], 0, 1)
    labels, scores = run("TreeEnsembleClassifier", rows(), **nodes, **votes, classlabels_int64s=[9, 5])
    assert set(labels) == {9, 5}
    assert_array_equal(labels, np.int64([9, 5])[scores.argmax(axis=1)])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("trees", [10, 100, 334])
def test_a_tie_goes_to_the_first_class(trees, classes):
    """Each row has half of the trees, another half each time, vote for the second class."""
    stump, random = ladder(1), np.random.default_rng(0)
    nodes = {name: values * trees for name, values in stump.items() if name.startswith("nodes_")}
    nodes["nodes_treeids"] = nodes["nodes_featureids"] = np.arange(trees).repeat(3).tolist()
    shares = [(1, 0, 0), (2, 0, 1)] if classes == 2 else [(1, 0, 1), (2, 1, 1), (2, 2, 0)]
    votes = zip(
        *[(tree, node, id, share / trees) for tree in range(trees) for node, id, share in shares], strict=True
    )
    nodes |= dict(zip(["class_treeids", "class_nodeids", "class_ids", "class_weights"], votes, strict=True))
    x = random.permuted(np.tile(np.float32([0, 1]), (50, trees // 2)), axis=1)
    labels, scores = run("TreeEnsembleClassifier", x, **nodes, classlabels_int64s=list(range(classes)))
    assert not labels.any()
    assert_allclose(scores[:, :2], 0.5, rtol=2e-7)


def test_thresholds_and_weights_as_tensors():
    attributes = regressor(base_values_as_tensor=numpy_helper.from_array(np.float64([0.5])))
    for name in ("nodes_values", "target_weights"):
        attributes[f"{name}_as_tensor"] = numpy_helper.from_array(np.float64(attributes.pop(name)) + 1e-12)
    check([("TreeEnsembleRegressor", attributes)], edge_rows(np.float64))


def test_nodes_may_have_any_numbers():
    plain = regressor()
    renumbered = {name: [-7 * id for id in ids] for name, ids in plain.items() if name.endswith("nodeids")}
    results = [run("TreeEnsembleRegressor", rows(), **each)[0] for each in (plain, plain | renumbered)]
    assert_array_equal(*results)


def ladder(depth):
    """One tree, which gives the first whole number that is at least the feature."""
    count, leaves = 2 * depth + 1, [*range(1, 2 * depth, 2), 2 * depth]
    return {
        "nodes_treeids": [0] * count,
        "nodes_nodeids": list(range(count)),
        "nodes_featureids": [0] * count,
        "nodes_modes": ["BRANCH_LEQ", "LEAF"] * depth + ["LEAF"],
        "nodes_values": [at / 2 for at in range(count)],
        "nodes_truenodeids": [at + 1 for at in range(count)],
        "nodes_falsenodeids": [at + 2 for at in range(count)],
        "target_treeids": [0] * len(leaves),
        "target_nodeids": leaves,
        "target_ids": [0] * len(leaves),
        "target_weights": [float(leaf // 2) for leaf in leaves],
        "n_targets": 1,
    }


@pytest.mark.parametrize("depth", [0, 1, 1000])
def test_a_trees_depth(depth):
    x = np.float32([[-1], [0.5], [47.5], [48.5], [998.5], [5000], [np.nan]])
    (y,) = run("TreeEnsembleRegressor", x, **ladder(depth))
    assert_array_equal(y, np.clip(np.ceil(np.nan_to_num(x, nan=depth)), 0, depth))


def ensemble(dtype=np.float32, members=(2, 40, 0, 1, 7, np.nan, 1, np.nan), **attributes):
    """Opset 5's form: a tree with each mode, and a tree that is a leaf."""
    return {
        "nodes_modes": numpy_helper.from_array(np.uint8([6, 0, 1, 2, 3, 4, 5, 6, 0])),
        "nodes_splits": numpy_helper.from_array(np.array([0, 0, 1, -1, 0.1, 2, 1, 0, 0], dtype)),
        "nodes_featureids": [0, 1, 2, 3, 1, 2, 3, 0, 0],
        "nodes_truenodeids": [1, 3, 5, 0, 2, 4, 7, 7, 9],
        "nodes_trueleafs": [0, 0, 0, 1, 1, 1, 0, 1, 1],
        "nodes_falsenodeids": [2, 4, 6, 1, 3, 5, 6, 8, 9],
        "nodes_falseleafs": [0, 0, 0, 1, 1, 1, 1, 1, 1],
        "membership_values": numpy_helper.from_array(np.array(members, dtype)),
        "leaf_weights": numpy_helper.from_array(np.array(numbers(10), dtype)),
        "leaf_targetids": [0, 1] * 5,
        "tree_roots": [0, 8],
        "n_targets": 2,
        **attributes,
    }


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_ensemble_of_opset_5(dtype):
    cases = [
        ensemble(dtype, aggregate_function=number, post_transform=3 * (number == 1)) for number in range(4)
    ]
    cases.append(ensemble(dtype, nodes_missing_value_tracks_true=[1, 0, 1, 1, 0, 1, 0, 1, 0]))
    check([("TreeEnsemble", case) for case in cases], np.trunc(edge_rows(dtype)).clip(-9, 9), opset=5)


def test_the_transforms_of_opset_5_have_the_definitions_numbers():
    """onnxruntime swaps these two."""
    plain, softmax, logistic = (
        run("TreeEnsemble", rows(), 5, **ensemble(post_transform=n))[0] for n in range(3)
    )
    assert_same(softmax, np.exp(plain) / np.exp(plain).sum(axis=1, keepdims=True))
    assert_same(logistic, 1 / (1 + np.exp(-plain)))


def test_members_may_be_any_numbers():
    """onnxruntime takes only whole numbers, and truncates the features."""
    sets = {0: np.float32([2, -1.5, np.inf, 0.1, -1]), 7: np.float32([0])}
    case, x = ensemble(members=[*sets[0], np.nan, *sets[7], np.nan], tree_roots=[0]), edge_rows()
    case["nodes_missing_value_tracks_true"] = [1, 0, 1, 1, 0, 1, 0, 0, 0]
    modes, splits, weights = (
        numpy_helper.to_array(case[name]) for name in ("nodes_modes", "nodes_splits", "leaf_weights")
    )
    tests = [np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal, np.isin]

    def weight(row, at=0):
        value = row[case["nodes_featureids"][at]]
        passes = tests[modes[at]](value, sets.get(at, splits[at]))
        side = (
            "true" if passes or (np.isnan(value) and case["nodes_missing_value_tracks_true"][at]) else "false"
        )
        following = case[f"nodes_{side}nodeids"][at]
        return weights[following] if case[f"nodes_{side}leafs"][at] else weight(row, following)

    assert run("TreeEnsemble", x, 5, **case)[0].sum(axis=1).tolist() == [weight(row) for row in x]


# ---- Maps and strings ----


def zipped(labels):
    kind = "strings" if isinstance(labels[0], str) else "ints"
    model = ml_model([("LinearClassifier", linear(3, "SOFTMAX", **{f"classlabels_{kind}": labels}))])
    keys = {"classlabels_strings" if kind == "strings" else "classlabels_int64s": labels}
    model.graph.node.append(helper.make_node("ZipMap", ["scores0"], ["maps"], domain="ai.onnx.ml", **keys))
    model.graph.node.append(helper.make_node("Identity", ["LinearClassifier0"], ["label"]))
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in ("label", "maps", "scores0"))
    return feeding(model, rows())


@pytest.mark.parametrize("labels", [[7, -1, 2**40], ["zèbre", "cat", ""]])
@pytest.mark.parametrize("kind", [tgjit.Session, tgjit.onnxruntime.InferenceSession])
def test_maps_and_strings_are_onnxruntimes(kind, labels):
    model, feeds = zipped(labels), {"x": rows()}
    ours, theirs = kind(model.SerializeToString()), peer_session(model)
    (label, maps, scores), (expected_label, expected_maps, _) = ours.run(None, feeds), theirs.run(None, feeds)
    assert_same(label, expected_label)
    assert type(maps) is list
    assert [[*each.items()] for each in maps] == [
        [(key, pytest.approx(score, rel=1e-5)) for key, score in each.items()] for each in expected_maps
    ]
    assert [each[labels[0]] for each in maps] == scores[:, 0].tolist()
    assert [port.type for port in ours.get_outputs()] == [port.type for port in theirs.get_outputs()]
    assert ours.get_outputs()[1].shape == theirs.get_outputs()[1].shape
    assert ours.run(["maps"], {"x": rows()[:0]}) == [[]]


@pytest.mark.parametrize(("read", "what"), [("label", "strings"), ("maps", "maps")])
def test_nothing_computes_with_maps_or_strings(read, what):
    model = zipped(["1", "2", "3"])
    model.graph.node.append(helper.make_node("Cast", [read], ["number"], to=onnx.TensorProto.INT64))
    model.graph.output.append(onnx.ValueInfoProto(name="number"))
    with pytest.raises(
        tgjit.Error, match=f"{what} are supported only as outputs, and Cast 'number' reads '{read}'"
    ):
        tgjit.Session(model.SerializeToString())


# ---- Beyond a session ----


def test_models_are_saved_and_loaded(tmp_path):
    cases = [("TreeEnsembleRegressor", regressor(20)), svc([3, 1, 4], has_probabilities=True)]
    onnx.save(feeding(ml_model(cases), rows()), tmp_path / "model.onnx")
    expected = tgjit.Session(tmp_path / "model.onnx").run(None, {"x": rows()})
    with tgjit.using(tgjit.Context()):
        model = tgjit.load_onnx(tmp_path / "model.onnx")
        tgjit.save_json(tmp_path / "model.json", model.outputs)
        tgjit.save_onnx(tmp_path / "plain.onnx", model.inputs, model.outputs)
    with tgjit.using(tgjit.Context()):
        again = tgjit.load_json(tmp_path / "model.json").compile()(rows()).values()
    plain = peer_session(onnx.load(tmp_path / "plain.onnx")).run(None, {"x": rows()})
    for results in (again, plain):
        for got, wanted in zip(results, expected, strict=True):
            assert_same(got, wanted)


FAULTS = [
    ("Scaler", {"offset": [0.0] * 3, "scale": [1.0]}, "offset"),
    ("Scaler", {"offset": [0.0]}, "'scale' is missing"),
    ("Normalizer", {"norm": "L3"}, "norm = 'L3'"),
    ("Imputer", {"imputed_value_int64s": [1]}, "'imputed_value_floats' is missing"),
    ("FeatureVectorizer", {"inputdimensions": [1, 2]}, "inputdimensions has 2 values, and needs 1"),
    ("OneHotEncoder", {"cats_strings": ["a"]}, "OneHotEncoder with the attribute 'cats_strings'"),
    ("LabelEncoder", {"keys_floats": [1.0], "values_int64s": [1, 2]}, "has 2 values, and needs 1"),
    ("LabelEncoder", {"keys_int64s": [1], "values_int64s": [1]}, "its keys are i64"),
    ("LinearRegressor", {"coefficients": numbers(7), "targets": 2}, "coefficients has 7 values"),
    ("LinearRegressor", {"coefficients": numbers(7)}, r"\[rows, 7\] for the input, got \[rows, 4\]"),
    ("LinearClassifier", linear(3), "no class labels"),
    (
        "LinearClassifier",
        linear(2, classlabels_ints=[1, 2], classlabels_strings=["a", "b"]),
        "two lists of class",
    ),
    ("ZipMap", {"classlabels_int64s": [1, 2]}, "the scores"),
    ("SVMRegressor", machine([3], n_supports=4), "coefficients has 3 values|the input"),
    (*svc([2, 2], kernel_params=[1.0]), "kernel_params has 1 values, and needs 3"),
    (*svc([2, 2], prob_a=[1.0]), "prob_b has 0 values"),
    (*svc([2, 2, 2], rho=[1.0]), "rho has 1 values, and needs 3"),
    (*svc([5, -1]), "-1 is out of range in vectors_per_class"),
    ("TreeEnsembleRegressor", {**ladder(1), "nodes_featureids": [4, 0, 0]}, "the trees read feature 4"),
    (
        "TreeEnsembleRegressor",
        {**ladder(1), "nodes_featureids": [-1, 0, 0]},
        "-1 is out of range in nodes_feat",
    ),
    ("TreeEnsembleRegressor", {**ladder(1), "nodes_truenodeids": [0, 0, 0]}, "node 0 lies on a cycle"),
    ("TreeEnsembleRegressor", {**ladder(1), "nodes_truenodeids": [7, 0, 0]}, "node 7, which tree 0 lacks"),
    ("TreeEnsembleRegressor", {**ladder(1), "nodes_nodeids": [0, 1, 1]}, "tree 0 has node 1 twice"),
    (
        "TreeEnsembleRegressor",
        {**ladder(1), "nodes_modes": ["LEAF"]},
        "nodes_modes has 1 values, and needs 3",
    ),
    ("TreeEnsembleRegressor", {**ladder(0), "nodes_modes": ["TWIG"]}, "unknown mode 'TWIG'"),
    (
        "TreeEnsembleRegressor",
        {**ladder(1), "target_ids": [0, 1]},
        "target_ids has 1, which is not from 0 to 0",
    ),
    ("TreeEnsembleRegressor", {**ladder(1), "base_values": [1.0, 2.0]}, "base_values has 2 values"),
    ("TreeEnsembleRegressor", ladder(5000), "more than 4096 levels deep"),
    ("TreeEnsemble", ensemble(tree_roots=[9]), "tree_roots has 9"),
    ("TreeEnsemble", ensemble(membership_values=None), "membership_values has fewer sets"),
    ("TreeEnsemble", ensemble(post_transform=5), "post_transform has 5"),
    ("DictVectorizer", {}, "unsupported operators: ai.onnx.ml.DictVectorizer"),
]


@pytest.mark.parametrize(("op", "attributes", "cause"), FAULTS, ids=[cause for *_, cause in FAULTS])
def test_faults_are_named(op, attributes, cause):
    with pytest.raises(tgjit.Error, match=cause):
        run(op, rows(), **attributes)


def test_a_later_opset_is_refused():
    with pytest.raises(tgjit.Error, match=r"opset 6 of ai\.onnx\.ml"):
        run("Binarizer", rows(), opset=6)
