"""Bayesian learning: which kind of bag do these sweets come from?"""

CHERRY = 0


def my_Bayes_candy(
    pi_list: list[float], p_list: list[float], c_list: list[int]
) -> list[list[float]]:
    """Return the posterior over the kinds of bag after each draw.

    Kind i has the prior pi_list[i], and gives a cherry with probability p_list[i]. The draws are independent,
    so the posterior after one draw is the prior for the next.
    """
    posteriors = []
    belief = list(pi_list)
    for candy in c_list:
        joint = [
            prior * (p if candy == CHERRY else 1 - p)
            for prior, p in zip(belief, p_list, strict=True)
        ]
        evidence = sum(joint)
        belief = [probability / evidence for probability in joint]
        posteriors.append(belief)
    return posteriors
