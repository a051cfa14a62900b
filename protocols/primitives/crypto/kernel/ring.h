/* Arithmetic modulo r^2 on several numbers at once, one to a vector lane. Lanes may differ in r.
 *
 * A value is a pair of digits (a, b), meaning a - b*r, in Montgomery form with R = 2^(52*limbs).
 * Reducing a1*a2 gives t and q with a1*a2 + q*r = t*R, so a product is the pair
 * (t, (q + a1*b2 + a2*b1) / R mod r). That is five half-length products, where Montgomery's
 * method modulo r^2 takes eight. R > 2^12 * r keeps both digits below 2r with no subtraction.
 *
 * No branch or address in this file depends on a number's value.
 */
#include <string.h>

#define KERNEL static __attribute__((target(FEATURES)))
#define INLINE KERNEL inline __attribute__((always_inline))
#define FOR(i, count) for (int i = 0; i < (count); i++)
#define UNROLLED _Pragma("GCC unroll 20")
#define MASK ((UINT64_C(1) << BITS) - 1)

enum { BITS = 52, TILE = 10, MAX = 80 }; /* a limb; the limbs multiplied at once; and a digit's */
enum { SPARE_BITS = 12, LONGEST_BYTES = 2 * MAX * BITS / 8 };

typedef uint64_t V __attribute__((vector_size(8 * LANES), aligned(8 * LANES)));
typedef V Digit[MAX];
typedef V Pair[2 * MAX]; /* `limbs` of a, then `limbs` of b; or one number of twice the length */

/* What each instruction set supplies. */
INLINE V factor(V limb); /* its lowest BITS, in the form that `mac` takes */
/* Adds the halves of x*y to two columns, with LOW_EXCESS and HIGH_EXCESS for the caller to remove. */
INLINE void mac(V *low, V *high, V x, const V *y);
INLINE V low_half(V x, V y);                      /* x*y modulo one limb, for any x */
INLINE V slide(V x, V next);                      /* x's lanes but the first, then next's first */
INLINE V look_up(const uint64_t *cells, V index); /* cells[index % LANES], reading them all */

typedef struct {
    uint8_t *data; /* big-endian, of `size` bytes each */
    int size, count;
} Numbers;

typedef struct {
    Digit root, root_factors;
    V inverse;                     /* -1/r modulo one limb */
    Pair square, one, into, twice; /* r^2; and R, R^(chunks+2) and R^(2*chunks+2) as pairs */
    int limbs;                     /* of a digit */
    int size, chunks;              /* bytes of an input or a result, and digits that hold one */
} Ring;

INLINE V all(uint64_t value) { return (V){0} + value; }

/* first, first + 1, ..., each in `share` neighbouring lanes. */
INLINE V counting(int first, int share) {
    V index = {0};
    FOR(lane, LANES) index[lane] = first + lane / share;
    return index;
}

INLINE void clear(V *z, int limbs) { memset(z, 0, limbs * sizeof(V)); }

INLINE void copy(V *z, const V *x, int limbs) { memcpy(z, x, limbs * sizeof(V)); }

/* Each lane gets the number of the lane whose index differs by the bit `distance`. */
KERNEL void exchange(V *z, const V *x, int limbs, int distance) {
    FOR(i, limbs) FOR(lane, LANES) z[i][lane] = x[i][lane ^ distance];
}

INLINE void to_factors(V *z, const V *x, int limbs) { FOR(i, limbs) z[i] = factor(x[i]); }

/* Takes from t's columns the excess that so many products of that length bring, now or later. */
INLINE void remove_excess(V *t, int limbs, int products) {
    V low = all(products * LOW_EXCESS), high = all(products * HIGH_EXCESS), excess = {0};
    FOR(i, limbs) {
        t[i] -= excess + low, t[2 * limbs - 1 - i] -= excess + high;
        excess += low + high;
    }
}

/* t += x*y for TILE factors of each, in registers. `upper` takes only those of y above x's. */
INLINE void tile(V *t, const V *x, const V *y, int upper) {
    V sum[2 * TILE];
    UNROLLED FOR(i, TILE) sum[i] = t[i];
    UNROLLED FOR(i, TILE) {
        sum[TILE + i] = t[TILE + i];
        UNROLLED FOR(j, TILE) if (!upper || j > i) mac(sum + i + j, sum + i + j + 1, x[i], y + j);
        t[i] = sum[i];
    }
    UNROLLED FOR(i, TILE) t[TILE + i] = sum[TILE + i];
}

KERNEL __attribute__((noinline)) void strip(V *t, const V *x, const V *y, int limbs) {
    for (int j = 0; j < limbs; j += TILE) tile(t + j, x, y + j, 0);
}

KERNEL void add_product(V *t, const V *x, const V *y, int limbs) {
    for (int i = 0; i < limbs; i += TILE) strip(t + i, x + i, y, limbs);
}

/* From columns, which may be long, to limbs. */
KERNEL void carry(V *z, const V *t, int limbs) {
    V rest = {0};
    FOR(i, limbs) rest += t[i], z[i] = rest & MASK, rest >>= BITS;
}

/* The columns of x*y. */
KERNEL void columns(V *t, const V *x, const V *y, int limbs) {
    Digit left, right;
    to_factors(left, x, limbs), to_factors(right, y, limbs);
    clear(t, 2 * limbs), add_product(t, left, right, limbs);
}

/* z = x*y, as one number of twice the length. */
KERNEL void product(V *z, const V *x, const V *y, int limbs) {
    columns(z, x, y, limbs), remove_excess(z, limbs, 1), carry(z, z, 2 * limbs);
}

/* z = x - y. Returns ones in the lanes where that is negative. */
KERNEL V subtract(V *z, const V *x, const V *y, int limbs) {
    V borrow = {0};
    FOR(i, limbs) {
        V difference = x[i] - y[i] - borrow;
        z[i] = difference & MASK, borrow = difference >> 63;
    }
    return -borrow;
}

/* x -= modulus, in the lanes where it is no smaller. */
KERNEL void trim(V *x, const V *modulus, int limbs) {
    Pair less;
    V keep = subtract(less, x, modulus, limbs);
    FOR(i, limbs) x[i] = (x[i] & keep) | (less[i] & ~keep);
}

/* z = (t + q*r) / R, for the q below R that makes it exact. t is a sum of `products`, and is spoilt. */
KERNEL void reduce(const Ring *r, V *z, V *q, V *t, int products) {
    int L = r->limbs;
    remove_excess(t, L, products + 1);
    for (int at = 0; at < L; at += TILE) {
        V sum[2 * TILE], factors[TILE];
        UNROLLED FOR(i, TILE) sum[i] = t[at + i];
        UNROLLED FOR(i, TILE) {
            factors[i] = factor(q[at + i] = low_half(sum[i], r->inverse));
            sum[TILE + i] = t[at + TILE + i];
            UNROLLED FOR(j, TILE) mac(sum + i + j, sum + i + j + 1, factors[i], r->root_factors + j);
            sum[i + 1] += sum[i] >> BITS;
        }
        UNROLLED FOR(i, TILE) t[at + TILE + i] = sum[TILE + i];
        strip(t + at + TILE, factors, r->root_factors + TILE, L - TILE);
    }
    carry(z, t + L, L);
}

/* z = (t - u*r) / R, where t is a sum of `products`, and u of twice as many. */
KERNEL void reduce_pair(const Ring *r, V *z, V *t, V *u, int products) {
    Digit q;
    reduce(r, z, q, t, products);
    FOR(i, r->limbs) u[i] += q[i];
    reduce(r, z + r->limbs, q, u, 2 * products);
}

/* z = x*y / R modulo r alone. */
KERNEL void multiply_digit(const Ring *r, V *z, const V *x, const V *y) {
    Pair t;
    Digit q;
    columns(t, x, y, r->limbs), reduce(r, z, q, t, 1);
}

/* z = x*y / R. */
KERNEL void multiply(const Ring *r, V *z, const V *x, const V *y) {
    int L = r->limbs;
    Pair t, u, left, right;
    to_factors(left, x, 2 * L), to_factors(right, y, 2 * L);
    clear(t, 2 * L), add_product(t, left, right, L);
    clear(u, 2 * L), add_product(u, left + L, right, L), add_product(u, left, right + L, L);
    reduce_pair(r, z, t, u, 1);
}

KERNEL void square(const Ring *r, V *x) {
    int L = r->limbs;
    Pair t, u, f;
    to_factors(f, x, 2 * L), clear(t, 2 * L), clear(u, 2 * L), add_product(u, f, f + L, L);
    for (int i = 0; i < L; i += TILE) {
        tile(t + 2 * i, f + i, f + i, 1);
        strip(t + 2 * i + TILE, f + i, f + i + TILE, L - i - TILE);
    }
    FOR(i, 2 * L) t[i] += t[i], u[i] += u[i];
    FOR(i, L) mac(t + 2 * i, t + 2 * i + 1, f[i], f + i);
    reduce_pair(r, x, t, u, 1);
}

/* x = (x + chunk) / R. The chunk may be absent, and then x's first digit ends at most r. */
KERNEL void lower(const Ring *r, V *x, const V *chunk) {
    int L = r->limbs;
    Pair t, u;
    copy(t, x, L), clear(t + L, L), copy(u, x + L, L), clear(u + L, L);
    if (chunk) FOR(i, L) t[i] += chunk[i];
    reduce_pair(r, x, t, u, 0);
}

/* From a pair to its least residue, as one number. */
KERNEL void settle(const Ring *r, V *x) {
    int L = r->limbs;
    Pair t;
    product(t, x + L, r->root, L), clear(x + L, L);
    FOR(i, 2 * L) x[i] += 2 * r->square[i];
    carry(x, x, 2 * L), subtract(x, x, t, 2 * L);
    FOR(again, 2) trim(x, r->square, 2 * L);
}

/* The lowest limbs of a number for each lane. An index past the end takes the last number. */
KERNEL void unpack(V *z, int limbs, Numbers from, V index) {
    uint8_t little[LONGEST_BYTES + 8] = {0};
    int size = from.size;
    FOR(lane, LANES) {
        size_t which = index[lane] < (uint64_t)from.count ? index[lane] : from.count - 1u;
        const uint8_t *number = from.data + which * size;
        FOR(i, size) little[i] = number[size - 1 - i];
        for (unsigned i = 0, at = 0; i < (unsigned)limbs; i++, at += BITS) {
            uint64_t word;
            memcpy(&word, little + at / 8, 8);
            z[i][lane] = word >> at % 8;
        }
    }
    FOR(i, limbs) z[i] &= MASK;
}

/* Writes every `share`th lane to the numbers from `first`, as far as there are any. */
KERNEL void pack(Numbers to, int first, int share, const V *x, int limbs) {
    uint8_t little[LONGEST_BYTES + 8] = {0};
    int size = to.size;
    for (int lane = 0; lane < LANES && first < to.count; lane += share, first++) {
        uint8_t *next = little, *number = to.data + (size_t)first * size;
        uint64_t word = 0;
        unsigned held = 0;
        FOR(i, limbs) {
            word |= x[i][lane] << held, held += BITS;
            memcpy(next, &word, 8);
            next += held / 8, word >>= held / 8 * 8, held %= 8;
        }
        FOR(i, size) number[i] = little[size - 1 - i];
    }
}

/* x = number / R^chunks. */
KERNEL void load(const Ring *r, V *x, Numbers from, V index) {
    Pair whole;
    unpack(whole, r->chunks * r->limbs, from, index), clear(x, 2 * r->limbs);
    FOR(i, r->chunks) lower(r, x, whole + i * r->limbs);
}

/* x = number * R, which is its Montgomery form. */
KERNEL void enter(const Ring *r, V *x, Numbers from, V index) {
    load(r, x, from, index), multiply(r, x, x, r->into);
}

/* Writes out a pair that is not in Montgomery form. Spoils x. */
KERNEL void store(const Ring *r, Numbers to, int first, V *x) {
    settle(r, x), pack(to, first, 1, x, 2 * r->limbs);
}

/* Bits `at` to `at + width` of a number that has a limb to spare above them. */
INLINE V window(const V *x, int at, int width) {
    int i = at / BITS, shift = at % BITS;
    return (x[i] >> shift | x[i + 1] << (BITS - shift)) & ((1u << width) - 1);
}

/* Given the lengths, fills in the rest. Each scale is R^(2*chunks+2) modulo its root's square.
 * With two roots, they take alternate lanes. */
KERNEL void prepare_ring(Ring *r, Numbers roots, Numbers scales) {
    V index = counting(0, 1) & 1;
    unpack(r->root, r->limbs, roots, index);
    V inverse = r->root[0];
    FOR(i, 5) inverse *= 2 - r->root[0] * inverse;
    r->inverse = -inverse & MASK, to_factors(r->root_factors, r->root, r->limbs);
    product(r->square, r->root, r->root, r->limbs);
    load(r, r->into, scales, index);
    multiply(r, r->twice, r->into, r->into), lower(r, r->twice, NULL);
    copy(r->one, r->into, 2 * r->limbs);
    FOR(i, r->chunks + 1) lower(r, r->one, NULL);
}
