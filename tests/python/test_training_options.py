"""Label smoothing, class weights, clipping, groups and accumulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tgjit

RANDOM = np.random.default_rng(0)
X, LABELS = RANDOM.standard_normal((24, 80)), RANDOM.integers(60, size=24)
START, CLASS_WEIGHTS = RANDOM.standard_normal((80, 60)) / 9, RANDOM.uniform(0.2, 3, 60)


@pytest.fixture(autouse=True)
def fresh_context():
    with tgjit.using(tgjit.Context()):
        yield


@pytest.mark.parametrize("smoothing", [0, 0.25, 1])
@pytest.mark.parametrize("weights", [None, CLASS_WEIGHTS])
@pytest.mark.parametrize("targets", ["numbers", "ignoring", "probabilities"])
def test_cross_entropy_follows_its_definition(targets, weights, smoothing):
    logits, factors = X @ START, np.ones(60) if weights is None else weights
    counts = np.not_equal(LABELS, LABELS[0]) if targets == "ignoring" else np.ones(24, bool)
    chances = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    wanted = ((1 - smoothing) * np.eye(60)[LABELS] + smoothing / 60) * factors * counts[:, None]
    losses = -(wanted * np.log(chances)).sum(1)
    count = 24 if targets == "probabilities" else (factors[LABELS] * counts).sum()

    z, given = tgjit.tensor(logits), np.eye(60)[LABELS] if targets == "probabilities" else LABELS
    ignored = LABELS[0] if targets == "ignoring" else None
    made = {
        reduction: tgjit.cross_entropy(z, given, reduction, ignored, smoothing, weights)
        for reduction in ("none", "sum", "count", "mean")
    }
    for loss, expected in zip(
        made.values(), (losses, losses.sum(), count, losses.sum() / count), strict=True
    ):
        assert_allclose(loss, expected, rtol=1e-12)
    slope = (chances * wanted.sum(1, keepdims=True) - wanted) / count
    assert_allclose(tgjit.grad(made["mean"], z), slope, atol=1e-13)


def test_class_weights_leave_the_dtype_and_hidden_classes_alone():
    loss = tgjit.cross_entropy(np.float32([[0, -np.inf, 0]]), [2], weight=np.array([1.0, 2, 3]))
    assert (loss.dtype, loss.item()) == (np.float32, pytest.approx(np.log(2)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"label_smoothing": 1.5}, "label_smoothing"), ({"class_weights": [1.0, 2.0]}, "class weights")],
)
def test_bad_options_of_the_loss_are_named(options, cause):
    with pytest.raises(tgjit.Error, match=cause):
        tgjit.cross_entropy(np.zeros((2, 3)), [0, 1], **options)


def test_clipping_scales_all_alike_and_only_down():
    parts = [np.float32([3, 0]), np.float16([[4]]), np.float32(12), np.zeros(0, np.float32)]
    assert tgjit.global_norm(parts).item() == 13
    for limit, factor in ((6.5, 0.5), (14, 1), (np.inf, 1)):
        for clipped, part in zip(tgjit.clip_by_global_norm(parts, limit), parts, strict=True):
            assert clipped.dtype == part.dtype
            assert_allclose(clipped, part * factor, rtol=1e-6)
    assert [each.tolist() for each in tgjit.clip_by_global_norm([np.zeros(2)], 1)] == [[0, 0]]
    with pytest.raises(tgjit.Error, match="max_norm"):
        tgjit.clip_by_global_norm(parts, 0)


def test_an_older_operation_of_the_users_keeps_its_name():
    own = tgjit.custom_op("clip_by_global_norm", compose=lambda x: -x)
    w = tgjit.variable([1.0])
    tgjit.SGD([w], 1, max_norm=2).minimize(own(4 * w).sum()).realize()
    assert_allclose(w, [3], rtol=1e-6)


def test_groups_have_their_own_settings_and_share_one_norm():
    a, b, c = (tgjit.variable([1.0]) for _ in range(3))
    groups = [{"parameters": [a], "rate": 1}, {"params": b, "weight_decay": 0.5}]
    optimizer = tgjit.SGD(groups, 0.5, max_norm=1)
    step = tgjit.compile([], optimizer.minimize((3 * a + 4 * b).sum()))
    step()
    assert_allclose([a, b], [[1 - 0.6], [1 - 0.5 * (0.8 + 0.5)]], rtol=1e-5)

    optimizer.set_rate(0.25)
    optimizer.add_group([c], momentum=0.9)
    optimizer.set_rate(2, group=1)
    optimizer.set_rate(0.125)
    rates = {each.name: each.item() for each in optimizer.variables if each.name.endswith("rate")}
    assert rates == {"parameter_0.sgd_rate": 0.25, "parameter_1.sgd_rate": 1, "parameter_2.sgd_rate": 0.125}
    assert [each.name for each in optimizer.variables[:3]] == ["parameter_0", "parameter_1", "parameter_2"]
    assert optimizer.variables[-1].name == "parameter_2.sgd_velocity"


def test_a_group_that_is_refused_changes_nothing():
    a, b = tgjit.variable([1.0], "a"), tgjit.variable([1.0], "b")
    optimizer = tgjit.AdamW([a], accumulate=2)
    names = [each.name for each in optimizer.variables]
    for group, error, cause in (
        ({"parameters": [b, a]}, tgjit.Error, "listed twice"),
        ({"parameters": [b], "rate": -1}, tgjit.Error, "learning rate"),
        ({"parameters": [b], "momentum": 0.9}, TypeError, "no setting 'momentum'"),
    ):
        with pytest.raises(error, match=cause):
            optimizer.add_group(**group)
        assert [each.name for each in optimizer.variables] == names
    with pytest.raises(tgjit.Error, match="no group 1"):
        optimizer.set_rate(1, group=1)
    optimizer.add_group([b])
    assert optimizer.variables[-1].name == "b.adam_sum"


LOSSES = {
    "mean": lambda z, y, w: tgjit.cross_entropy(z, y),
    "weighted": lambda z, y, w: tgjit.cross_entropy(
        z, y, ignore_index=LABELS[0], class_weights=CLASS_WEIGHTS
    ),
    "squares": lambda z, y, w: 0.5 * tgjit.mean_squared_error(z, 1).mean(),
    "penalised": lambda z, y, w: z.tanh().mean() + w.square().mean(),
}


def trainer(loss, method=tgjit.Adam, compiled=True, **options):
    w = tgjit.variable(START, "w")
    optimizer = method([w], 0.01, max_norm=0.5, **options)

    def step(x, y):
        return optimizer.minimize(LOSSES[loss](x @ w, y, w))

    if compiled:
        return optimizer, tgjit.compile([tgjit.input("x", "n, 80", "f64"), tgjit.input("y", "n", "i64")])(
            step
        )
    return optimizer, lambda x, y: step(tgjit.tensor(x), tgjit.tensor(y)).item()


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    ("loss", "method", "options"),
    [
        ("mean", tgjit.SGD, {"momentum": 0.9, "weight_decay": 0.1}),
        ("weighted", tgjit.AdamW, {}),
        ("squares", tgjit.SGD, {}),
        ("penalised", tgjit.Adam, {}),
    ],
)
def test_accumulated_batches_equal_one_large_batch(loss, method, options, compiled):
    whole, take_whole = trainer(loss, method, **options)
    parts, take_part = trainer(loss, method, compiled, accumulate=3, **options)
    for cuts in ([1, 9], [0, 20], [10, 24]):  # with a batch that is all ignored, and two that are empty
        for x, y in zip(np.split(X, cuts), np.split(LABELS, cuts), strict=True):
            assert_allclose(parts.variables[0], whole.variables[0], atol=1e-12)
            take_part(x, y)
        take_whole(X, LABELS)
    for ours, expected in zip(parts.variables, whole.variables, strict=False):
        assert_allclose(ours, expected, atol=1e-12)
    assert np.abs(whole.variables[0].numpy() - START).max() > 1e-4


def test_accumulation_survives_a_failed_call_and_a_checkpoint(tmp_path):
    optimizer, step = trainer("mean", accumulate=2)
    step(X[:5], LABELS[:5])
    with pytest.raises(tgjit.Error, match="out of range"):
        step(X, LABELS + 60)
    tgjit.save_checkpoint(tmp_path / "c", optimizer.variables)
    resumed, resumed_step = trainer("mean", accumulate=2)
    tgjit.load_checkpoint(tmp_path / "c", resumed.variables)
    resumed_step(X[5:], LABELS[5:])
    whole, take_whole = trainer("mean")
    take_whole(X, LABELS)
    assert_allclose(resumed.variables[0], whole.variables[0], atol=1e-12)


def test_other_losses_need_their_weight():
    w, x = tgjit.variable([0.0], "w"), tgjit.input("x", "n")
    optimizer = tgjit.SGD([w], 1, accumulate=2)
    data = tgjit.tensor([1.0, 2.0, 3.0])
    for loss, cause in (
        ((w * x).sum(), "no mean"),
        ((w * x[:, None]).sum(axis=0).mean(), "no mean"),
        ((w * x).mean() + (w + x).mean(), "several means"),
        (tgjit.stack([(w * data).mean(), w.sum()]).mean(), "several means"),
    ):
        with pytest.raises(tgjit.Error, match=cause):
            optimizer.minimize(loss)
    with pytest.raises(tgjit.Error, match="gradient 0 is"):
        optimizer.minimize(w.sum(), [tgjit.tensor(1.0)], weight=1)
    loss = (w * x).sum() / x.shape[0]
    optimizer.minimize(loss, weight=1)
    step = tgjit.compile([x], optimizer.minimize(loss, tgjit.grad(loss, [w]), weight=x.shape[0]))
    step(np.float32([8]))
    step(np.float32([1, 1, 2]))
    assert_array_equal(w, [-3])


@pytest.mark.parametrize("options", [{"accumulate": 0}, {"max_norm": 0}, {"max_norm": np.nan}])
def test_bad_options_of_the_step_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        tgjit.Adam([tgjit.variable([1.0])], **options)


REPL_SCRIPT = """
a = variable([1.0])
b = variable([1.0])
groups = [{"parameters": [a], "rate": 1}, {"parameters": b, "weight_decay": 0.5}]
optimizer = sgd(groups, 0.5, max_norm=1, accumulate=2)
first = optimizer.minimize(sum(6 * a + 8 * b), weight=1)
print(a[0], b[0])
second = optimizer.minimize(sum(2 * a + 8 / 3 * b), weight=3)
print(a[0], b[0])
optimizer.set_rate(0.1, group=1)
print(*clip_by_global_norm([array(3.0), array(4.0)], 1), global_norm([array(3.0), array(4.0)]))
z = array([[0.0, 0.0], [0.0, 0.0]])
print(cross_entropy(z, [0, 1], "sum", 0), cross_entropy(z, [0, 1], "sum", label_smoothing=1, weight=[1, 3]))
"""


def test_the_repl_has_them(command, tmp_path):
    (tmp_path / "script.tg").write_text(REPL_SCRIPT)
    printed = [float(word) for word in command("script.tg").split()]
    assert_allclose(printed, [1, 1, 0.4, 0.35, 0.6, 0.8, 5, np.log(2), 4 * np.log(2)], rtol=1e-5)
