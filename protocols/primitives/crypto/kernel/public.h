/* What the public key allows, modulo n^2. Exponents choose addresses here, but never branches. */
#include "ring.h"

KERNEL void products(const Ring *r, Numbers out, Numbers left, Numbers right) {
    for (int first = 0; first < out.count; first += LANES) {
        Pair x, y;
        load(r, x, left, counting(first, 1)), load(r, y, right, counting(first, 1));
        multiply(r, x, x, y), multiply(r, x, x, r->twice), store(r, out, first, x);
    }
}

/* One number, which is coprime to r only if all are units below r^2. */
KERNEL void witness(const Ring *r, Numbers out, Numbers numbers) {
    int L = r->limbs;
    Digit total = {all(1)}, x, q;
    for (int first = 0; first < numbers.count; first += LANES) {
        Pair whole, unused;
        unpack(whole, 2 * L, numbers, counting(first, 1));
        V in_range = subtract(unused, whole, r->square, 2 * L);
        FOR(i, 2 * L) whole[i] &= in_range;
        reduce(r, x, q, whole, 0), multiply_digit(r, total, total, x);
    }
    for (int distance = 1; distance < LANES; distance *= 2)
        exchange(x, total, L, distance), multiply_digit(r, total, total, x);
    pack(out, 0, 1, total, L);
}

/* Tables keep each number's limbs apart from the other lanes', `stride` cells from each other. */
KERNEL void scatter(uint64_t *cells, V places, int stride, const V *x, int limbs, int lanes) {
    FOR(lane, lanes < LANES ? lanes : LANES) {
        uint64_t *number = cells + places[lane];
        FOR(i, limbs) number[i * stride] = x[i][lane];
    }
}

KERNEL void gather(V *x, int limbs, const uint64_t *cells, V places) {
    const uint64_t *numbers[LANES];
    FOR(lane, LANES) numbers[lane] = cells + places[lane];
    FOR(i, limbs) {
        V limb = {0};
        UNROLLED FOR(lane, LANES) limb[lane] = numbers[lane][i];
        x[i] = limb;
    }
}

/* Bases come in groups of `width`. A term is a group, with an exponent for each of its bases. */
typedef struct {
    Numbers bases, exponents;
    const uint8_t *picks;   /* for each term, its group's index, as two bytes */
    int terms, bits, width; /* `terms` for each result; `bits` of an exponent */
    uint64_t *subsets;      /* room for 2^width pairs for each group */
} Dots;

static int pick_of(const Dots *d, size_t term) {
    return d->picks[2 * term] << 8 | d->picks[2 * term + 1];
}

/* The subset of a term's bases whose exponents have that bit set, as an index into the table. */
static uint64_t subset_of(const Dots *d, size_t term, int bit) {
    size_t size = d->exponents.size;
    const uint8_t *byte = d->exponents.data + (term * d->width + 1) * size - 1 - bit / 8;
    uint64_t subset = (uint64_t)pick_of(d, term) << d->width;
    FOR(i, d->width) subset |= (byte[i * size] >> bit % 8 & 1) << i;
    return subset;
}

/* The product of each subset of each group: one with base i is one without it, times that base. */
KERNEL void tabulate_subsets(const Ring *r, const Dots *d) {
    int P = 2 * r->limbs, width = d->width, groups = d->bases.count / width;
    Pair x, y;
    FOR(group, groups) scatter(d->subsets, all(group << width) * P, 1, r->one, P, 1);
    for (int first = 0; first < d->bases.count; first += LANES) {
        V base = counting(first, 1), alone = base / width << width | all(1) << base % width;
        enter(r, x, d->bases, base), scatter(d->subsets, alone * P, 1, x, P, d->bases.count - first);
    }
    for (int i = 1; i < width; i++) {
        int each = (1 << i) - 1, count = groups * each;
        for (int first = 0; first < count; first += LANES) {
            V task = counting(first, 1) % count, group = task / each << width;
            V without = group + task % each + 1;
            gather(x, P, d->subsets, without * P), gather(y, P, d->subsets, (group + (1 << i)) * P);
            multiply(r, x, x, y);
            scatter(d->subsets, (without + (1 << i)) * P, 1, x, P, count - first);
        }
    }
}

/* Straus's method: a product of powers in each lane, from a table that all lanes share. */
KERNEL void dots(const Ring *r, Numbers out, const Dots *d) {
    int P = 2 * r->limbs, top = d->bits - 1;
    Pair x, y;
    tabulate_subsets(r, d);
    for (int first = 0; first < out.count; first += LANES) {
        V starts = counting(first, 1) % out.count * d->terms, subsets = {0};
        for (int bit = top; bit >= 0; bit--) {
            if (bit < top) square(r, x);
            FOR(k, d->terms) {
                FOR(lane, LANES) subsets[lane] = subset_of(d, starts[lane] + k, bit);
                gather(bit == top && !k ? x : y, P, d->subsets, subsets * P);
                if (bit < top || k) multiply(r, x, x, y);
            }
        }
        lower(r, x, NULL), store(r, out, first, x);
    }
}

/* A chain of squarings has no eight numbers to work on, so it spreads one over the lanes. */
typedef union {
    V vectors[(MAX + LANES - 1) / LANES];
    uint64_t limbs[MAX];
} Spread;

/* t = (t + x*y + extra + q*root) / 2^BITS, where y is one limb. Returns q, which is one too. */
INLINE V spread_step(const Ring *r, V *t, const V *x, V y, V extra, const V *root, int count) {
    V first_lane = {UINT64_MAX}, high = all(-2 * HIGH_EXCESS);
    V low = t[0] + (extra & first_lane) - 2 * LOW_EXCESS;
    mac(&low, &high, y, x);
    V q = low_half(all(low[0]), r->inverse), q_factor = factor(q);
    mac(&low, &high, q_factor, root);
    high += low >> BITS & first_lane;
    for (int i = 1; i < count; i++) {
        V next_low = t[i] - 2 * LOW_EXCESS, next_high = all(-2 * HIGH_EXCESS);
        mac(&next_low, &next_high, y, x + i), mac(&next_low, &next_high, q_factor, root + i);
        t[i - 1] = slide(low, next_low) + high, low = next_low, high = next_high;
    }
    t[count - 1] = slide(low, all(0)) + high;
    return q;
}

/* Squares the first lane's number `times` times, and leaves the result in every lane. */
KERNEL void square_first(const Ring *r, V *x, int times) {
    int L = r->limbs, count = (L + LANES - 1) / LANES;
    Spread a = {0}, b = {0}, root = {0}, t, u;
    FOR(i, L) a.limbs[i] = x[i][0], b.limbs[i] = x[L + i][0], root.limbs[i] = r->root_factors[i][0];
    FOR(again, times) {
        uint64_t t_rest = 0, u_rest = 0;
        for (int i = L - 1; i >= 0; i--) b.limbs[i] = 2 * b.limbs[i] | (i ? b.limbs[i - 1] >> (BITS - 1) : 0);
        to_factors(a.vectors, a.vectors, count), to_factors(b.vectors, b.vectors, count);
        clear(t.vectors, count), clear(u.vectors, count);
        FOR(i, L) {
            V y = all(a.limbs[i]);
            V q = spread_step(r, t.vectors, a.vectors, y, all(0), root.vectors, count);
            spread_step(r, u.vectors, b.vectors, y, q, root.vectors, count);
        }
        FOR(i, L) {
            t_rest += t.limbs[i], a.limbs[i] = t_rest & MASK, t_rest >>= BITS;
            u_rest += u.limbs[i], b.limbs[i] = u_rest & MASK, u_rest >>= BITS;
        }
    }
    FOR(i, L) x[i] = all(a.limbs[i]), x[L + i] = all(b.limbs[i]);
}

/* Horner's rule: each result is the one before it to the power 2^shift, times the next term. */
KERNEL void horner(const Ring *r, Numbers out, Numbers terms, int shift) {
    int P = 2 * r->limbs;
    Pair x, y, lanes;
    copy(x, r->one, P);
    for (int first = 0; first < out.count; first += LANES) {
        enter(r, lanes, terms, counting(first, 1));
        for (int lane = 0; lane < LANES && first + lane < out.count; lane++) {
            if (first + lane) square_first(r, x, shift);
            FOR(i, P) y[i] = all(lanes[i][lane]);
            multiply(r, x, x, y);
            FOR(i, P) lanes[i][lane] = x[i][0];
        }
        lower(r, lanes, NULL), store(r, out, first, lanes);
    }
}

/* Powers of a fixed base, for each window of an exponent. An entry (low, log) means
 * low*(1 - log*r): the logs add up, so only the lows need multiplying. */
typedef struct {
    Ring ring;
    int width, windows;
    uint64_t cells[];
} Table;

/* Tabulates a base in each lane, given its inverse modulo r. `step` is from entry to entry. */
KERNEL void tabulate(const Ring *r, uint64_t *cells, V places, int step, int stride, int width,
                     Numbers bases, Numbers inverses, int first) {
    int L = r->limbs;
    Pair x, entry, base, back;
    Digit inverse = {all(1)};
    enter(r, base, bases, counting(first, 1)), enter(r, back, inverses, counting(first, 1));
    copy(x, r->one, 2 * L);
    FOR(e, 1 << width) {
        copy(entry, x, L), multiply_digit(r, entry + L, x + L, inverse);
        scatter(cells, places + e * step, stride, entry, 2 * L, bases.count - first);
        multiply(r, x, x, base), multiply_digit(r, inverse, inverse, back);
    }
}

KERNEL void prepare_table(Table *table, Numbers bases, Numbers inverses) {
    int P = 2 * table->ring.limbs;
    for (int first = 0; first < table->windows; first += LANES) {
        V places = (counting(first, 1) << table->width) * P;
        tabulate(&table->ring, table->cells, places, P, 1, table->width, bases, inverses, first);
    }
}

/* A product of entries. They are taken two at a time, since two lows make a pair in only two
 * half-length products. That pair's b is R times too large, so the product keeps its own b so. */
typedef struct {
    Digit a, b, logs; /* b's top limb may have one bit too many */
    Digit waiting;    /* the factors of a low */
} Entries;

/* Takes the entry at `index`, of `count`. */
KERNEL void take_entry(const Ring *r, Entries *e, const V *entry, int index, int count) {
    int L = r->limbs;
    Pair t, u, left, right;
    Digit q;
    FOR(i, L) e->logs[i] += entry[L + i];
    if ((count - index) % 2 == 0) {
        to_factors(e->waiting, entry, L);
        return;
    }
    if (index == 0) {
        copy(e->a, entry, L), clear(e->b, L);
        return;
    }
    to_factors(right, entry, L), clear(t, 2 * L), add_product(t, e->waiting, right, L);
    reduce(r, right, right + L, t, 1);
    if (index == 1) {
        copy(e->a, right, L), copy(e->b, right + L, L);
        return;
    }
    V overflow = -(e->b[L - 1] >> BITS);
    clear(t, 2 * L), clear(u, L);
    FOR(i, L) u[L + i] = right[i] & overflow;
    to_factors(left, e->a, L), to_factors(left + L, e->b, L), to_factors(right, right, 2 * L);
    add_product(t, left, right, L), reduce(r, e->a, q, t, 1);
    add_product(u, left + L, right, L), add_product(u, left, right + L, L), reduce(r, e->b, t, u, 2);
    FOR(i, L - 1) {
        V sum = e->b[i] + q[i];
        e->b[i] = sum & MASK, q[i + 1] += sum >> BITS;
    }
    e->b[L - 1] += q[L - 1];
}

/* x = the product of the lows * (1 - logs*r), out of Montgomery form. */
KERNEL void finish_entries(const Ring *r, V *x, const Entries *e) {
    int L = r->limbs;
    Pair y;
    Digit q;
    copy(x, e->a, L), copy(y, e->b, L), clear(y + L, L), reduce(r, x + L, q, y, 0);
    clear(y, L), y[0] = all(1), carry(y + L, e->logs, L), multiply(r, x, x, y);
}

/* base^exponent * (1 - log*r). */
KERNEL void fixed_powers(const Table *table, Numbers out, Numbers exponents, Numbers logs) {
    const Ring *r = &table->ring;
    int L = r->limbs, P = 2 * L, width = table->width;
    for (int first = 0; first < out.count; first += LANES) {
        Pair x, entry, exponent;
        Entries e;
        unpack(e.logs, L, logs, counting(first, 1));
        unpack(exponent, table->windows * width / BITS + 2, exponents, counting(first, 1));
        V places = window(exponent, 0, width) * P;
        FOR(w, table->windows) {
            gather(entry, P, table->cells, places);
            if (w + 1 < table->windows) { /* a wide table is far larger than the cache */
                places = (window(exponent, (w + 1) * width, width) + ((w + 1) << width)) * P;
                FOR(lane, LANES) for (int i = 0; i < P; i += 64 / sizeof(uint64_t))
                    __builtin_prefetch(table->cells + places[lane] + i, 0, 2);
            }
            take_entry(r, &e, entry, w, table->windows);
        }
        finish_entries(r, x, &e), store(r, out, first, x);
    }
}
