"""Made-up data for `fedavg`: each user's points, labelled 1 inside a ring and 0 outside it.

A user's points lie close together, so nobody sees much of the ring. Run `python -m rings USERS`.
"""

import sys

import numpy as np


def lines(users, each=10):
    random = np.random.default_rng(0)
    yield "user,x,y,label"
    for user in range(users):
        for x, y in random.normal(0, 0.8, 2) + random.normal(0, 0.5, (each, 2)):
            yield f"u{user},{x:.3f},{y:.3f},{int(np.hypot(x, y) < 1.1)}"


if __name__ == "__main__":
    print("\n".join(lines(int(sys.argv[1]))))
