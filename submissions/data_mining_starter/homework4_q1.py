"""Starter code for the first function."""


def my_Bayes_candy(
    pi_list: list[float], p_list: list[float], c_list: list[int]
) -> list[list[float]]:
    """Return one row for each draw: the posterior probability of each kind of bag after that draw."""
    # Your code goes here.
    return [[0.0] * len(pi_list) for _ in c_list]
