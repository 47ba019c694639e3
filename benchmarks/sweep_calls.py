"""Every public call, as text in which `n` is the number of values. No threshold was tuned to these parameters."""

INTERFACES = (
    *("eager", "float32", "ChaCha20", "PCG64", "out=", "lazy", "keyed", "kernel", "arrays"),
    *("other calls", "samebits-only calls", "torch", "command line"),
)

DISTRIBUTION_CALLS = """
random(); uniform(-1.7, 2.9); integers(-40, 7919); integers(3, 70000000000); standard_normal(); normal(1.3, 2.7);
standard_exponential(); exponential(1.9); standard_gamma(3.7); gamma(0.6, 1.4); chisquare(6.5); beta(0.7, 0.4);
beta(13.0, 4.5); f(6.5, 11.0); noncentral_chisquare(4.5, 1.5); noncentral_f(4.5, 8.5, 1.5); standard_t(6.5);
standard_cauchy(); laplace(0.3, 1.7); logistic(0.3, 1.7); gumbel(0.3, 1.7); lognormal(0.3, 0.7); rayleigh(1.7);
pareto(2.6); power(2.6); weibull(1.8); wald(1.3, 2.2); triangular(-1.2, 0.4, 2.7); vonmises(0.3, 2.9); poisson(0.7);
poisson(17.0); poisson(83.0); poisson(140.0); poisson(3100.0); binomial(14, 0.37); binomial(7000, 0.21);
negative_binomial(6.5, 0.42); geometric(0.55); geometric(0.03); hypergeometric(23, 31, 11);
hypergeometric(1900, 2300, 700); logseries(0.52); zipf(2.4); bernoulli(0.37); truncated_normal(-0.8, 1.9);
log_gamma(0.6)
"""
DISTRIBUTION_CALLS = [call.strip() for call in DISTRIBUTION_CALLS.split(";")]

NUMPY_SUBSTITUTES = {
    "bernoulli": "rng.random(size) < {}",
    "truncated_normal": "np.clip(rng.normal(size=size), {}, {})",
    "log_gamma": "np.log(rng.standard_gamma({}, size))",
}
"""The most similar inexpensive NumPy expression, for each method that NumPy lacks."""

RANDOMPACK_CALLS = {
    "random": "unif(n)",
    "uniform": "unif(n, a={}, b={})",
    "integers": "int({}, {} - 1, size=n)",
    "standard_normal": "normal(n)",
    "normal": "normal(n, mu={}, sigma={})",
    "standard_exponential": "exp(n)",
    "exponential": "exp(n, scale={})",
    "standard_gamma": "gamma(n, shape={})",
    "gamma": "gamma(n, shape={}, scale={})",
    "chisquare": "chi2(n, nu={})",
    "beta": "beta(n, a={}, b={})",
    "f": "f(n, nu1={}, nu2={})",
    "standard_t": "t(n, nu={})",
    "gumbel": "gumbel(n, mu={}, beta={})",
    "lognormal": "lognormal(n, mu={}, sigma={})",
    "weibull": "weibull(n, shape={})",
}
MKL_NAMES = {"random": "random_sample", "integers": "randint"}

NUMPY_COMPATIBLE_CALLS = [
    "choice(7919, size)",
    "choice(indices(50), size)",
    "choice(50, size, p=probabilities(50))",
    "choice(n, size, p=probabilities(n))",
    "choice(61 * n, size, replace=False)",
    "choice(n + n // 2, size, replace=False)",
    "choice(3 * n, size, replace=False, p=probabilities(3 * n))",
    "permutation(n)",
    "permutation(indices(n))",
    "shuffle(indices(n))",
    "shuffle(matrix(n, 5))",
    "shuffle(matrix(n, 5), axis=1)",
    "shuffle(integer_list(n))",
    "permuted(indices(n))",
    "permuted(matrix(n, 3), axis=1)",
    "permuted(matrix(n, 3), axis=0)",
    "bytes(n)",
    "bit_generator.random_raw(size)",
    "dirichlet([1.5, 2.5, 0.8, 4.0], row_count(4))",
    "dirichlet([0.2, 0.4, 0.1], row_count(3))",
    "dirichlet(2.5 + probabilities(n))",
    "multinomial(37, probabilities(5), row_count(5))",
    "multinomial(1, probabilities(n))",
    "multinomial(9 * n, probabilities(n))",
    "multinomial(37 + indices(row_count(5) or 1), probabilities(5))",
    "multivariate_hypergeometric([23, 9, 14], 11, row_count(3))",
    "multivariate_hypergeometric(5 + indices(n) % 7, 2 * n)",
    "multivariate_normal(probabilities(4), covariance(4), row_count(4))",
    "multivariate_normal(probabilities(60), covariance(60), row_count(60))",
]
"""Other calls that NumPy has too."""

SAMEBITS_ONLY_CALLS = {
    "sample(61 * n, n)": "choice(61 * n, n, replace=False, shuffle=False).sort()",
    "sample(3 * n, n, weights=probabilities(3 * n))": "choice(3 * n, n, replace=False, p=probabilities(3 * n))",
    "bijection(61 * n)[:n]": "choice(61 * n, n, replace=False)",
    "iter_sample(61 * n, n)": "choice(61 * n, n, replace=False).tolist()",
    "reservoir(integer_list(n), 10)": "choice(list(integer_list(n)), min(n, 10), replace=False)",
    "keyed(indices(n)).choice(50)": "choice(50, n)",
    "keyed(indices(row_count(8) or 1)).permutation(8)": "permuted(matrix(n, 8), axis=1)",
    "keyed(indices(row_count(8) or 1)).sample(500, 8)": "permuted(matrix(n, 8), axis=1)",
}
"""Calls that NumPy lacks, each with its most similar NumPy call."""

UNSIZED_CALLS = {
    "samebits.default_rng(7919)": "np.random.default_rng(7919)",
    "rng.spawn(1)": "rng.spawn(1)",
    "rng.child(7919)": "rng.spawn(1)",
    "rng.child('name')": "rng.spawn(1)",
    "rng.state": "rng.bit_generator.state",
    "pickle.loads(pickle.dumps(rng))": "pickle.loads(pickle.dumps(rng))",
}
"""Calls that have no size."""

TENSOR_CALLS = {
    "samebits.torch.uniform_(tensor, -1.7, 2.9, rng=rng)": "tensor.uniform_(-1.7, 2.9)",
    "samebits.torch.normal_(tensor, 1.3, 2.7, rng=rng)": "tensor.normal_(1.3, 2.7)",
    "samebits.torch.trunc_normal_(tensor, rng=rng)": "torch.nn.init.trunc_normal_(tensor)",
    "samebits.torch.bernoulli_(tensor, 0.37, rng=rng)": "tensor.bernoulli_(0.37)",
}

COMMANDS = {
    "draw normal --size {n} -o values.npy": "np.save('values.npy', rng.normal(size={n}))",
    "draw normal --size {n}": "print(*rng.normal(size={n}).tolist(), sep='\\n')",
    "sample 1e12 {n} -o values.npy": "np.save('values.npy', np.sort(rng.choice(10**12, {n}, replace=False)))",
    "bytes {n}": "sys.stdout.buffer.write(rng.bytes({n}))",
}
"""Each command, with an equivalent NumPy script."""

MAX_SLOW_CALL_SIZE = 10**6
SLOW_CALL_MARKERS = ("integer_list(", "iter_sample", "print(", "p=probabilities(n)", "probabilities(3 * n)")
"""Substrings of the calls that create a Python object per value, or take NumPy minutes above `MAX_SLOW_CALL_SIZE`."""

QUICK_CALLS = {
    *("random()", "integers(-40, 7919)", "normal(1.3, 2.7)", "standard_gamma(3.7)", "poisson(17.0)"),
    *("choice(7919, size)", "choice(50, size, p=probabilities(50))", "permutation(n)", "shuffle(integer_list(n))"),
    *("dirichlet([1.5, 2.5, 0.8, 4.0], row_count(4))", "multinomial(37, probabilities(5), row_count(5))"),
    *("sample(61 * n, n)", "bijection(61 * n)[:n]", "keyed(indices(n)).choice(50)", "rng.child(7919)"),
    *("samebits.torch.normal_(tensor, 1.3, 2.7, rng=rng)", "draw normal --size {n} -o values.npy"),
}
"""The subset for `--quick`. Most of the sweep's time is compilation, of about ten kernels per distribution."""
