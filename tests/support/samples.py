"""Calls to calibrate on."""

import numpy as np


def random_calls(shape, count=20, seed=0):
    """Each has one input."""
    chance = np.random.default_rng(seed)
    return [(chance.standard_normal(shape, np.float32),) for _ in range(count)]


def token_calls(count=24):
    """For the transformer among the fixtures."""
    chance = np.random.default_rng(0)
    return [(chance.integers(32, size=8),) for _ in range(count)]


def text_calls(count=24):
    """For the language model among the fixtures."""
    chance = np.random.default_rng(0)
    return [(chance.integers(40, size=(1, 8)), np.arange(8)) for _ in range(count)]


def save_calls(folder, calls):
    for number, inputs in enumerate(calls):
        (folder / str(number)).mkdir(parents=True)
        for index, array in enumerate(inputs):
            np.save(folder / str(number) / f"input_{index}.npy", array)
    return folder
