"""The parts of test_soak.py."""

import itertools

TIMEOUT = 400


def shuffled_rounds(random, choices):
    """Endless, and with each choice once before any comes again, so that a short soak has them all too."""
    return itertools.chain.from_iterable(random.sample(choices, len(choices)) for _ in itertools.count())
