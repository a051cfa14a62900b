/* Arithmetic modulo r^2 on several numbers at once, one to a vector lane. Lanes may differ in r.
 *
 * A value is a pair of digits (a, b), meaning a - b*r, in Montgomery form with R = 2^(bits*limbs).
 * Reducing a1*a2 gives t and q with a1*a2 + q*r = t*R, so a product is the pair
 * (t, (q + a1*b2 + a2*b1) / R mod r). That is five half-length products, where Montgomery's
 * method modulo r^2 takes eight. R > 2^12 * r keeps both digits below 2r with no subtraction.
 *
 * No branch or address in this file depends on a number's value.
 */
#include <string.h>

#define KERNEL static __attribute__((target(FEATURE)))
#define INLINE KERNEL inline __attribute__((always_inline))
#define FOR(i, count) for (int i = 0; i < (count); i++)
#define UNROLLED _Pragma("GCC unroll 20")

enum { SPARE_BITS = 12, LONGEST_BYTES = 1088 /* 2 * MAX limbs */ };

typedef uint64_t V __attribute__((vector_size(8 * LANES), aligned(8 * LANES)));
typedef V Digit[MAX];
typedef V Pair[2 * MAX]; /* `limbs` of a, then `limbs` of b; or one number of twice the length */

/* What each instruction set supplies. */
INLINE void mac(V *low, V *high, V x, V y);    /* adds x*y to a column and the one above it */
INLINE V slide(V x, V next);                   /* x's lanes but the first, then next's first */
INLINE V look_up(const Cell *eight, V index);  /* eight[index % 8], reading all eight */

typedef struct {
    uint8_t *data; /* big-endian, of `size` bytes each */
    int size, count;
} Numbers;

typedef struct {
    Digit root;
    V inverse, mask;               /* -1/r modulo one limb, and a limb of ones */
    Pair square, one, into, twice; /* r^2; and R, R^(chunks+2) and R^(2*chunks+2) as pairs */
    int bits, limbs;               /* of a limb, and of a digit */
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

/* t += x*y for TILE limbs of each, in registers. `upper` takes only limbs of y above x's. */
INLINE void tile(V *t, const V *x, const V *y, int upper) {
    V sum[2 * TILE];
    UNROLLED FOR(i, 2 * TILE) sum[i] = t[i];
    UNROLLED FOR(i, TILE) {
        UNROLLED FOR(j, TILE) if (!upper || j > i) mac(sum + i + j, sum + i + j + 1, x[i], y[j]);
    }
    UNROLLED FOR(i, 2 * TILE) t[i] = sum[i];
}

KERNEL __attribute__((noinline)) void strip(V *t, const V *x, const V *y, int limbs) {
    for (int j = 0; j < limbs; j += TILE) tile(t + j, x, y + j, 0);
}

KERNEL void add_product(V *t, const V *x, const V *y, int limbs) {
    for (int i = 0; i < limbs; i += TILE) strip(t + i, x + i, y, limbs);
}

/* From columns, which may be long, to limbs. */
KERNEL void carry(const Ring *r, V *z, const V *t, int limbs) {
    V rest = {0}, mask = r->mask, bits = all(r->bits);
    FOR(i, limbs) rest += t[i], z[i] = rest & mask, rest >>= bits;
}

/* z = x*y, as one number of twice the length. */
KERNEL void product(const Ring *r, V *z, const V *x, const V *y, int limbs) {
    clear(z, 2 * limbs), add_product(z, x, y, limbs), carry(r, z, z, 2 * limbs);
}

/* z = x - y. Returns ones in the lanes where that is negative. */
KERNEL V subtract(const Ring *r, V *z, const V *x, const V *y, int limbs) {
    V borrow = {0};
    FOR(i, limbs) {
        V difference = x[i] - y[i] - borrow;
        z[i] = difference & r->mask, borrow = difference >> 63;
    }
    return -borrow;
}

/* x -= modulus, in the lanes where it is no smaller. */
KERNEL void trim(const Ring *r, V *x, const V *modulus, int limbs) {
    Pair less;
    V keep = subtract(r, less, x, modulus, limbs);
    FOR(i, limbs) x[i] = (x[i] & keep) | (less[i] & ~keep);
}

/* z = (t + q*r) / R, for the q below R that makes it exact. Spoils t. */
KERNEL void reduce(const Ring *r, V *z, V *q, V *t) {
    int L = r->limbs;
    V bits = all(r->bits);
    for (int at = 0; at < L; at += TILE) {
        V sum[2 * TILE];
        UNROLLED FOR(i, 2 * TILE) sum[i] = t[at + i];
        UNROLLED FOR(i, TILE) {
            V limb = {0}, unused = {0};
            mac(&limb, &unused, sum[i], r->inverse);
            q[at + i] = limb &= r->mask;
            UNROLLED FOR(j, TILE) mac(sum + i + j, sum + i + j + 1, limb, r->root[j]);
            sum[i + 1] += sum[i] >> bits;
        }
        UNROLLED FOR(i, TILE) t[at + TILE + i] = sum[TILE + i];
        strip(t + at + TILE, q + at, r->root + TILE, L - TILE);
    }
    carry(r, z, t + L, L);
}

/* z = (t - u*r) / R. */
KERNEL void reduce_pair(const Ring *r, V *z, V *t, V *u) {
    Digit q;
    reduce(r, z, q, t);
    FOR(i, r->limbs) u[i] += q[i];
    reduce(r, z + r->limbs, q, u);
}

/* z = x*y / R modulo r alone. */
KERNEL void multiply_digit(const Ring *r, V *z, const V *x, const V *y) {
    Pair t;
    Digit q;
    clear(t, 2 * r->limbs), add_product(t, x, y, r->limbs), reduce(r, z, q, t);
}

/* z = x*y / R, where y has one digit or two. */
KERNEL void multiply(const Ring *r, V *z, const V *x, const V *y, int digits) {
    int L = r->limbs;
    Pair t, u;
    clear(t, 2 * L), add_product(t, x, y, L);
    clear(u, 2 * L), add_product(u, x + L, y, L);
    if (digits == 2) add_product(u, x, y + L, L);
    reduce_pair(r, z, t, u);
}

KERNEL void square(const Ring *r, V *x) {
    int L = r->limbs;
    Pair t, u;
    clear(t, 2 * L), clear(u, 2 * L), add_product(u, x, x + L, L);
    for (int i = 0; i < L; i += TILE) {
        tile(t + 2 * i, x + i, x + i, 1);
        strip(t + 2 * i + TILE, x + i, x + i + TILE, L - i - TILE);
    }
    FOR(i, 2 * L) t[i] += t[i], u[i] += u[i];
    FOR(i, L) mac(t + 2 * i, t + 2 * i + 1, x[i], x[i]);
    reduce_pair(r, x, t, u);
}

/* x = (x + chunk) / R. The chunk may be absent, and then x's first digit ends at most r. */
KERNEL void lower(const Ring *r, V *x, const V *chunk) {
    int L = r->limbs;
    Pair t, u;
    copy(t, x, L), clear(t + L, L), copy(u, x + L, L), clear(u + L, L);
    if (chunk) FOR(i, L) t[i] += chunk[i];
    reduce_pair(r, x, t, u);
}

/* From a pair to its least residue, as one number. */
KERNEL void settle(const Ring *r, V *x) {
    int L = r->limbs;
    Pair t;
    product(r, t, x + L, r->root, L), clear(x + L, L);
    FOR(i, 2 * L) x[i] += 2 * r->square[i];
    carry(r, x, x, 2 * L), subtract(r, x, x, t, 2 * L);
    FOR(again, 2) trim(r, x, r->square, 2 * L);
}

/* The lowest limbs of a number for each lane. An index past the end takes the last number. */
KERNEL void unpack(const Ring *r, V *z, int limbs, Numbers from, V index) {
    uint8_t little[LONGEST_BYTES + 8] = {0};
    int bits = r->bits, size = from.size;
    FOR(lane, LANES) {
        size_t which = index[lane] < (uint64_t)from.count ? index[lane] : from.count - 1u;
        const uint8_t *number = from.data + which * size;
        FOR(i, size) little[i] = number[size - 1 - i];
        for (unsigned i = 0, at = 0; i < (unsigned)limbs; i++, at += bits) {
            uint64_t word;
            memcpy(&word, little + at / 8, 8);
            z[i][lane] = word >> at % 8;
        }
    }
    FOR(i, limbs) z[i] &= r->mask;
}

/* Writes every `share`th lane to the numbers from `first`, as far as there are any. */
KERNEL void pack(const Ring *r, Numbers to, int first, int share, const V *x, int limbs) {
    uint8_t little[LONGEST_BYTES + 8] = {0};
    int bits = r->bits, size = to.size;
    for (int lane = 0; lane < LANES && first < to.count; lane += share, first++) {
        uint8_t *next = little, *number = to.data + (size_t)first * size;
        uint64_t word = 0;
        unsigned held = 0;
        FOR(i, limbs) {
            word |= x[i][lane] << held, held += bits;
            memcpy(next, &word, 8);
            next += held / 8, word >>= held / 8 * 8, held %= 8;
        }
        FOR(i, size) number[i] = little[size - 1 - i];
    }
}

/* x = number / R^chunks. */
KERNEL void load(const Ring *r, V *x, Numbers from, V index) {
    Pair whole;
    unpack(r, whole, r->chunks * r->limbs, from, index), clear(x, 2 * r->limbs);
    FOR(i, r->chunks) lower(r, x, whole + i * r->limbs);
}

/* x = number * R, which is its Montgomery form. */
KERNEL void enter(const Ring *r, V *x, Numbers from, V index) {
    load(r, x, from, index), multiply(r, x, x, r->into, 2);
}

/* Writes out a pair that is not in Montgomery form. Spoils x. */
KERNEL void store(const Ring *r, Numbers to, int first, V *x) {
    settle(r, x), pack(r, to, first, 1, x, 2 * r->limbs);
}

/* Bits `at` to `at + width` of a number that has a limb to spare above them. */
INLINE V window(const Ring *r, const V *x, int at, int width) {
    int i = at / r->bits, shift = at % r->bits;
    return (x[i] >> shift | x[i + 1] << (r->bits - shift)) & ((1u << width) - 1);
}

/* Given the lengths, fills in the rest. Each scale is R^(2*chunks+2) modulo its root's square.
 * With two roots, they take alternate lanes. */
KERNEL void prepare_ring(Ring *r, Numbers roots, Numbers scales) {
    V index = counting(0, 1) & 1;
    r->mask = all((UINT64_C(1) << r->bits) - 1);
    unpack(r, r->root, r->limbs, roots, index);
    V inverse = r->root[0];
    FOR(i, 5) inverse *= 2 - r->root[0] * inverse;
    r->inverse = -inverse & r->mask;
    product(r, r->square, r->root, r->root, r->limbs);
    load(r, r->into, scales, index);
    multiply(r, r->twice, r->into, r->into, 2), lower(r, r->twice, NULL);
    copy(r->one, r->into, 2 * r->limbs);
    FOR(i, r->chunks + 1) lower(r, r->one, NULL);
}
