"""One forest at a time, by recursion over lists, and the paper's sums as it words them."""

from collections import Counter
from fractions import Fraction

from veilmesh.protocols.builtin.mpa_frf.tastes.forests import dice, precedence, smallest_leaf


def branches(samples, questions, settings):
    """(steps, shares) for each leaf: its (question, answer)s, and each node's share of likes."""
    labelled = [(item, 1) for item in samples.liked] + [(item, 0) for item in samples.others]
    least = smallest_leaf(samples, settings)

    def descend(rows, salts, place, steps, shares):
        shares = (*shares, float(_share(rows)))
        options = []
        if len(steps) < settings.depth:
            for question, bonus in enumerate(precedence(salts[place : place + 1], questions)[0]):
                sides = [
                    [row for row in rows if questions.answers[row[0], question] == answer]
                    for answer in (False, True)
                ]
                if min(map(len, sides)) >= least:
                    after = sum(len(side) * _gini(side) for side in sides) / len(rows)
                    if (gain := _gini(rows) - after) > 0:
                        options.append((float(gain) + bonus, -question, sides))
        if not options:
            yield steps, shares
            return
        _, question, sides = max(options)
        for answer, side in enumerate(sides):
            onward = (*steps, (-question, bool(answer)))
            yield from descend(side, salts, 2 * place + answer, onward, shares)

    for bag, salts in zip(*dice(samples, settings), strict=True):
        rows = [row for row, kept in zip(labelled, bag, strict=True) if kept]
        yield from descend(rows, salts, 1, (), ())


def paper_sums(leaves, coding, questions, depth):
    """Attributes' scores, with an absent one's under None, and values' liked and total votes."""
    scores, liked, cast = Counter(), Counter(), Counter()
    for steps, shares in leaves:
        asked = [questions.attribute[question] for question, _ in steps]
        for at in [None, *range(len(coding.attributes))]:
            scores[at] += depth - (asked.index(at) + 1) if at in asked else depth - len(steps) - 1
        for at in set(asked):
            own = [step for step in steps if questions.attribute[step[0]] == at]
            passing = {
                value
                for item, value in enumerate(coding.values[:, at])
                if all(questions.answers[item, question] == answer for question, answer in own)
            } - {coding.blanks[at]}
            for value in passing:
                cast[value] += 1 / len(passing)
                liked[value] += (shares[-1] > shares[0]) / len(passing)
    return scores, liked, cast


def _share(rows):
    return Fraction(sum(label for _, label in rows), max(len(rows), 1))


def _gini(rows):
    return 2 * _share(rows) * (1 - _share(rows))
