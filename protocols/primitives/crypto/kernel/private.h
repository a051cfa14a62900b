/* What the private key allows. The primes p and q take alternate lanes, so two lanes serve one
 * ciphertext, and the Chinese remainder theorem joins them.
 *
 * This file is constant-time: no branch or address depends on the key, a plaintext or an exponent.
 */
#include "public.h"

enum { HALVES = 2, AT_ONCE = LANES / HALVES };
enum { DECRYPT_WIDTH = 4, ENCRYPT_WIDTH = 5, SLOTS = HALVES << ENCRYPT_WIDTH };

/* The constants that make a key. Each comes for p and then for q; "other" is then q or p. */
enum {
    PRIME, SCALE, OTHER,
    ORDER,      /* h to this power is 1 modulo the prime's square */
    RECIPROCAL, /* 2^(BITS * exponent_limbs) / order, rounded down */
    TO_LOG,     /* -other * R^(chunks+1), modulo the prime */
    TO_PLAIN,   /* -R / (order * other^2), modulo the prime */
    WEIGHT,     /* 1 / other^2, modulo the prime's square */
    CONSTANTS
};

typedef struct {
    Ring ring; /* its digits have at most MAX / 2 limbs */
    Digit other, other_square, order, reciprocal, to_log, to_plain, weight, n;
    Pair n_square;
    int order_bits, exponent_limbs, windows;
    uint64_t cells[]; /* powers of h, by window, then limb, then prime, then entry */
} Key;

static Numbers constant(Numbers constants, int which) {
    return (Numbers){constants.data + which * HALVES * constants.size, constants.size, HALVES};
}

/* `bases` has h^(2^(window*ENCRYPT_WIDTH)) for each window and prime. */
KERNEL void prepare_key(Key *key, Numbers constants, Numbers bases, Numbers inverses) {
    Ring *r = &key->ring;
    int L = r->limbs;
    V half = counting(0, 1) & 1;
    prepare_ring(r, constant(constants, PRIME), constant(constants, SCALE));
    unpack(key->other, L, constant(constants, OTHER), half);
    unpack(key->order, MAX, constant(constants, ORDER), half);
    unpack(key->reciprocal, MAX, constant(constants, RECIPROCAL), half);
    unpack(key->to_log, L, constant(constants, TO_LOG), half);
    unpack(key->to_plain, L, constant(constants, TO_PLAIN), half);
    enter(r, key->weight, constant(constants, WEIGHT), half);
    product(key->other_square, key->other, key->other, L);
    product(key->n, r->root, key->other, L), product(key->n_square, key->n, key->n, 2 * L);
    for (int first = 0; first < bases.count; first += LANES) {
        V places = counting(first / HALVES, HALVES) * (2 * L * SLOTS) + (half << ENCRYPT_WIDTH);
        tabulate(r, key->cells, places, 1, SLOTS, ENCRYPT_WIDTH, bases, inverses, first);
    }
}

/* Writes the sum of x*factor over each two lanes, modulo `modulus`, which is above each term. */
KERNEL void join_halves(Numbers out, int first, const V *x, const V *factor,
                        const V *modulus, int limbs) {
    Pair sum, neighbour;
    product(sum, x, factor, limbs), exchange(neighbour, sum, 2 * limbs, 1);
    FOR(i, 2 * limbs) sum[i] += neighbour[i];
    carry(sum, sum, 2 * limbs), trim(sum, modulus, 2 * limbs);
    pack(out, first, HALVES, sum, 2 * limbs);
}

/* Ones in the lanes that match. A compiler that saw the comparison could skip the others' reads. */
INLINE V matching(V secret, int value) {
    V mask = (V)(secret == all(value));
    __asm__("" : "+m"(mask));
    return mask;
}

/* x = x^order. */
KERNEL void raise_to_order(const Key *key, V *x) {
    const Ring *r = &key->ring;
    int P = 2 * r->limbs, top = (key->order_bits - 1) / DECRYPT_WIDTH * DECRYPT_WIDTH;
    Digit powers[1 << DECRYPT_WIDTH], y;
    copy(powers[0], r->one, P), copy(powers[1], x, P);
    for (int e = 2; e < 1 << DECRYPT_WIDTH; e += 2) {
        copy(powers[e], powers[e / 2], P), square(r, powers[e]);
        multiply(r, powers[e + 1], powers[e], x);
    }
    for (int at = top; at >= 0; at -= DECRYPT_WIDTH) {
        V entry = window(key->order, at, DECRYPT_WIDTH), *found = at < top ? y : x;
        for (int i = 0; i < P; i += TILE) {
            V limbs[TILE] = {0};
            FOR(e, 1 << DECRYPT_WIDTH) {
                V wanted = matching(entry, e);
                UNROLLED FOR(j, TILE) limbs[j] |= powers[e][i + j] & wanted;
            }
            UNROLLED FOR(j, TILE) found[i + j] = limbs[j];
        }
        if (at == top) continue;
        FOR(i, DECRYPT_WIDTH) square(r, x);
        multiply(r, x, x, y);
    }
}

/* Returns nonzero if any ciphertext is outside the subgroup. Nobody may then see the output. */
KERNEL uint64_t decrypt_halves(const Key *key, Numbers out, Numbers ciphertexts) {
    const Ring *r = &key->ring;
    int L = r->limbs;
    V outside = {0};
    for (int first = 0; first < out.count; first += AT_ONCE) {
        Digit x;
        enter(r, x, ciphertexts, counting(first, HALVES));
        raise_to_order(key, x), lower(r, x, NULL);
        FOR(i, L) outside |= x[i] ^ all(i == 0);
        multiply_digit(r, x, x + L, key->to_plain), trim(x, r->root, L);
        join_halves(out, first, x, key->other, key->n, L);
    }
    uint64_t any = 0;
    FOR(lane, LANES) any |= outside[lane];
    return any;
}

/* Barrett's method: takes multiples of the order from x, until it is below twice the order. */
KERNEL void shorten(const Key *key, V *x) {
    int E = key->exponent_limbs;
    Pair quotient, multiple;
    product(quotient, x, key->reciprocal, E);
    product(multiple, quotient + E, key->order, E);
    subtract(x, x, multiple, E);
}

/* h^exponent * (1 + plaintext*n) modulo n^2. */
KERNEL void encrypt_halves(const Key *key, Numbers out, Numbers exponents, Numbers plaintexts) {
    const Ring *r = &key->ring;
    int P = 2 * r->limbs;
    V half = counting(0, 1) & 1;
    for (int first = 0; first < out.count; first += AT_ONCE) {
        Digit x, entry, exponent = {0};
        Entries e;
        unpack(exponent, key->exponent_limbs, exponents, counting(first, HALVES));
        shorten(key, exponent);
        load(r, x, plaintexts, counting(first, HALVES)), multiply_digit(r, e.logs, x, key->to_log);
        FOR(w, key->windows) {
            V slot = window(exponent, w * ENCRYPT_WIDTH, ENCRYPT_WIDTH) | half << ENCRYPT_WIDTH;
            V wanted[SLOTS / LANES];
            FOR(group, SLOTS / LANES) wanted[group] = matching(slot / LANES, group);
            FOR(i, P) {
                const uint64_t *slots = key->cells + ((size_t)w * P + i) * SLOTS;
                V limb = {0};
                UNROLLED FOR(group, SLOTS / LANES)
                    limb |= look_up(slots + LANES * group, slot) & wanted[group];
                entry[i] = limb;
            }
            take_entry(r, &e, entry, w, key->windows);
        }
        finish_entries(r, x, &e), multiply(r, x, x, key->weight), settle(r, x);
        join_halves(out, first, x, key->other_square, key->n_square, P);
    }
}
