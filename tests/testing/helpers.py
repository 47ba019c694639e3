from samebits.testing import assert_frequencies


def raises_assertion_error(assertion, *arguments, **keywords):
    try:
        assertion(*arguments, **keywords)
    except AssertionError:
        return True
    return False


def count_failures(samples, probs, **keywords):
    return sum(raises_assertion_error(assert_frequencies, counts, probs, **keywords) for counts in samples)
