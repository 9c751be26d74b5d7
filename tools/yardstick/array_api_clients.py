"""Calls of scikit-learn, SciPy and array-api-extra, unchanged, on tensors and on NumPy's arrays.

Needs those three packages. Words on the command line pick the calls that contain them.
"""

import importlib
import os
import sys
import warnings
from typing import Any

import numpy as np

import tgjit

MODULES = """
sklearn.decomposition sklearn.linear_model sklearn.metrics sklearn.metrics.pairwise sklearn.mixture
sklearn.model_selection sklearn.naive_bayes sklearn.preprocessing scipy.cluster.vq scipy.constants
scipy.differentiate scipy.fft scipy.integrate scipy.ndimage scipy.optimize.elementwise scipy.signal
scipy.spatial.transform scipy.special scipy.stats
"""
# X is a matrix, v a vector, p probabilities, and y and k labels of two and three classes.
CALLS = """
preprocessing.StandardScaler().fit_transform(X); preprocessing.MinMaxScaler().fit_transform(X)
preprocessing.MaxAbsScaler().fit_transform(X); preprocessing.Normalizer().fit_transform(X)
preprocessing.Binarizer().fit_transform(X); preprocessing.KernelCenterer().fit_transform(X@X.T)
preprocessing.PolynomialFeatures().fit_transform(X); preprocessing.LabelEncoder().fit_transform(k)
preprocessing.label_binarize(k, classes=[0, 1, 2])
metrics.accuracy_score(y, k); metrics.f1_score(k, k[::-1], average="macro"); metrics.confusion_matrix(y, k)
metrics.r2_score(v, p); metrics.mean_squared_error(v, p); metrics.log_loss(y, p)
metrics.precision_recall_curve(y, p); metrics.median_absolute_error(v, p); metrics.brier_score_loss(y, p)
metrics.cohen_kappa_score(y, k); metrics.explained_variance_score(v, p); metrics.calinski_harabasz_score(X, k)
metrics.multilabel_confusion_matrix(y, k); metrics.balanced_accuracy_score(k, k[::-1])
pairwise.euclidean_distances(X); pairwise.rbf_kernel(X); pairwise.cosine_similarity(X)
pairwise.cosine_distances(X); pairwise.manhattan_distances(X); pairwise.chi2_kernel(abs(X))
pairwise.polynomial_kernel(X)
naive_bayes.GaussianNB().fit(X, y).predict_proba(X)
linear_model.LogisticRegression().fit(X, y).predict_proba(X)
linear_model.LogisticRegression().fit(X, k).predict(X); linear_model.PoissonRegressor().fit(X, p).predict(X)
model_selection.train_test_split(X, y, random_state=0)
model_selection.cross_val_predict(naive_bayes.GaussianNB(), X, y)
mixture.GaussianMixture(2, covariance_type="diag", init_params="random", random_state=0).fit(X).means_
linear_model.Ridge(solver="svd").fit(X, v).coef_; decomposition.PCA(2, svd_solver="full").fit_transform(X)
stats.zscore(X); stats.describe(X)[2:]; stats.skew(X); stats.ttest_ind(v, p)[:2]; stats.pearsonr(v, p)[:2]
stats.entropy(p); stats.gmean(p); stats.rankdata(v); stats.quantile(X, 0.3); stats.mode(k)[:2]
stats.moment(X, 3); stats.circmean(v); stats.sem(X); stats.tmean(v, (0, 1)); stats.iqr(v)
stats.f_oneway(v, p)[:2]; stats.mannwhitneyu(v, p)[:2]; stats.variation(p); stats.median_abs_deviation(v)
stats.chisquare(p)[:2]; stats.differential_entropy(v); stats.boxcox_llf(0.5, p)
special.logsumexp(X, axis=1); special.softmax(X, axis=1); special.log_softmax(X); special.expit(X)
special.gammaln(p); special.xlogy(p, p); special.logsumexp(v+1j*p)
fft.fft(v+1j*p); fft.rfft(X, axis=0); fft.irfft(fft.rfft(v)); fft.fftn(X+0j); fft.dct(v); fft.fftshift(X)
fft.fht(p, 0.1, 0.5)
signal.fftconvolve(v, p); signal.oaconvolve(v, p[:7]); signal.convolve(v, p); signal.hilbert(v)
signal.resample(v, 33); signal.welch(v, nperseg=16); signal.lfilter(p[:3], p[3:5]*0.1+1, v); signal.detrend(v)
signal.windows.hann(9, xp=xp); signal.freqz(p[:4], worN=8); signal.envelope(v); signal.vectorstrength(v, 2.)
signal.resample_poly(v, 2, 3)
vq.whiten(X); vq.vq(X, X[:3, :]); vq.kmeans2(X, X[:3, :]); integrate.trapezoid(v); integrate.simpson(v)
integrate.cumulative_trapezoid(v); integrate.cumulative_simpson(v)
integrate.tanhsinh(xp.sin, p*0, p).integral; integrate.cubature(lambda x:x**2, p[:1]*0, p[:1]).estimate
differentiate.derivative(xp.sin, v).df; elementwise.find_root(lambda x, c:x**3-c, (p*0, p*0+2), args=(p, )).x
elementwise.find_minimum(lambda x, c:(x-c)**2, (p*0-3, p*0, p*0+3), args=(p, )).x
ndimage.gaussian_filter(X, 1); constants.convert_temperature(v, "C", "F")
transform.Rotation.from_rotvec(X[:, :3]).as_matrix()
xpx.cov(X.T); xpx.kron(X[:2, :], X[:3, :]); xpx.pad(X, 2); xpx.sinc(v); xpx.isclose(v, p)
xpx.create_diagonal(v); xpx.one_hot(k, 3); xpx.nunique(k); xpx.setdiff1d(k, y)
xpx.at(v, v>0).set(0., copy=True); xpx.at(X, 0).add(1., copy=True)
xpx.apply_where(v>0, (v, ), xp.log, fill_value=0.); xpx.atleast_nd(v, ndim=3); xpx.nan_to_num(v/0.)
xpx.partition(v, 3)[3]; xpx.union1d(k, y); xpx.isin(k, y); xpx.lazy_apply(np.cbrt, v, as_numpy=True)
xpx.searchsorted(xp.sort(X, axis=-1), X)
"""


def imported() -> dict[str, Any]:
    os.environ["SCIPY_ARRAY_API"] = "1"
    importlib.import_module("sklearn").set_config(array_api_dispatch=True)
    modules = {name.split(".")[-1]: importlib.import_module(name) for name in MODULES.split()}
    return {**modules, "np": np, "xpx": importlib.import_module("array_api_extra")}


def data() -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    matrix, noise = random.standard_normal((60, 5)), random.standard_normal(60)
    labels = {"y": (matrix[:, 0] + noise / 3 > 0).astype(np.int64), "k": random.integers(0, 3, 60)}
    return {"X": matrix, "v": noise, "p": random.random(60), **labels}


def arrays_of(result: Any) -> list[np.ndarray]:
    if isinstance(result, list | tuple):
        return [array for item in result for array in arrays_of(item)]
    return [np.asarray(result)]


def results(call: str, xp: Any, modules: dict[str, Any]) -> list[np.ndarray]:
    return arrays_of(eval(call, {**modules, "xp": xp, **{name: xp.asarray(x) for name, x in data().items()}}))


def main() -> None:
    warnings.simplefilter("ignore")
    modules, calls = imported(), CALLS.strip().replace("\n", "; ").split("; ")
    calls = [call for call in calls if any(word in call for word in sys.argv[1:] or [""])]
    passed = 0
    for call in calls:
        expected = results(call, np, modules)
        try:
            for got, wanted in zip(results(call, tgjit.array_api, modules), expected, strict=True):
                np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-6)
            passed += 1
        except Exception as error:
            print(f"{call}: {type(error).__name__}: {str(error)[:200]}")
    print(f"{passed} of {len(calls)} calls agree with NumPy")


if __name__ == "__main__":
    main()
