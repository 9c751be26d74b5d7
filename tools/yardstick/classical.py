"""Races tgjit against onnxruntime on skl2onnx's files of scikit-learn's models, at 1 row and at 10,000.

Needs scikit-learn and skl2onnx. The files are as skl2onnx writes them by default, so with a ZipMap;
`--arrays` leaves that out. `--all` adds other kinds of model.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from contest import Remote, compare, median_seconds, verdict

FEATURES, TRAINING_ROWS, SIZES = 30, 5000, (1, 10_000)


def samples(classes: int) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.datasets import make_classification

    rows = TRAINING_ROWS + 3 * max(SIZES)
    x, y = make_classification(rows, FEATURES, n_informative=15, n_classes=classes, random_state=0)
    return x.astype(np.float32), y


def estimators(everything: bool) -> dict[str, tuple[int, object]]:
    """By name: the number of classes, and an estimator with scikit-learn's defaults."""
    from sklearn import ensemble, linear_model, pipeline, preprocessing, svm, tree

    found = {}
    for classes in (2, 5):
        found[f"logistic regression, {classes} classes"] = classes, linear_model.LogisticRegression()
        found[f"random forest, {classes} classes"] = classes, ensemble.RandomForestClassifier(random_state=0)
        found[f"gradient boosting, {classes} classes"] = classes, ensemble.GradientBoostingClassifier()
    if everything:
        found["random forest regressor"] = 5, ensemble.RandomForestRegressor(random_state=0)
        found["extra trees, 2 classes"] = 2, ensemble.ExtraTreesClassifier(random_state=0)
        found["decision tree, 5 classes"] = 5, tree.DecisionTreeClassifier(random_state=0)
        found["scaler and SVC, 2 classes"] = (
            2,
            pipeline.make_pipeline(preprocessing.StandardScaler(), svm.SVC()),
        )
    return found


def write(folder: Path, name: str, classes: int, estimator: object, zips: bool) -> tuple[Path, np.ndarray]:
    """The model's file, which is kept if it is there, and rows that the model has not seen."""
    from skl2onnx import to_onnx
    from sklearn.base import is_classifier

    x, y = samples(classes)
    path = folder / f"{name}{'' if zips else ', arrays'}.onnx"
    if not path.exists():
        estimator.fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS])
        options = {"zipmap": False} if is_classifier(estimator) and not zips else None
        path.write_bytes(to_onnx(estimator, x[:1], options=options).SerializeToString())
    return path, x[TRAINING_ROWS:]


class Engine:
    def __init__(self, name: str, path: Path, rows: np.ndarray, threads: int) -> None:
        self.rows = rows
        if name == "tgjit":
            import tgjit

            self.session = tgjit.Session(path, threads=threads)
        else:
            import onnxruntime

            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            self.session = onnxruntime.InferenceSession(path, options)

    def results(self, size: int) -> list:
        return self.session.run(None, {"X": self.rows[:size]})

    def seconds(self, size: int) -> float:
        """No row comes again soon, since a processor would learn its branches."""
        feeds = [{"X": self.rows[at : at + size]} for at in range(0, len(self.rows) - size + 1, size)]
        turns = iter(range(1 << 62))
        return median_seconds(lambda _: self.session.run(None, feeds[next(turns) % len(feeds)]))


def agree(ours: object, theirs: object) -> bool:
    if isinstance(theirs, list):
        same_keys = [list(row) for row in ours] == [list(row) for row in theirs]
        return same_keys and agree(*(np.array([[*row.values()] for row in maps]) for maps in (ours, theirs)))
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return False
    return (
        np.allclose(ours, theirs, rtol=1e-4, atol=1e-5) if ours.dtype.kind == "f" else (ours == theirs).all()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--arrays", action="store_true")
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--only", default="", help="the models whose names have this in them")
    parser.add_argument("--folder", type=Path, help="where to keep the files for another run")
    arguments = parser.parse_args()
    speedups, failures = [], 0
    print(f"{'model':32}{'rows':>7}{'tgjit ms':>11}{'peer ms':>11}{'speed-up':>10}")
    with tempfile.TemporaryDirectory() as temporary:
        for name, (classes, estimator) in estimators(arguments.all).items():
            if arguments.only not in name:
                continue
            path, rows = write(
                arguments.folder or Path(temporary), name, classes, estimator, not arguments.arrays
            )
            engines = [
                Remote(Engine, each, path, rows, arguments.threads) for each in ("tgjit", "onnxruntime")
            ]
            judge = Engine("onnxruntime", path, rows, 1)  # with more threads, rounding breaks a forest's ties
            for size in SIZES:
                is_right = all(map(agree, engines[0]("results", size), judge.results(size)))
                (ours, theirs), speedup = compare(engines, "seconds", size)
                remark = "" if is_right else "  WRONG"
                print(
                    f"{name:32}{size:7}{ours * 1e3:11.4f}{theirs * 1e3:11.4f}{speedup:9.2f}x{remark}",
                    flush=True,
                )
                speedups.append(speedup)
                failures += not is_right
    verdict(speedups, failures, geomean=1, floor=1)


if __name__ == "__main__":
    main()
