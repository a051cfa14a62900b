/* What the public key allows, modulo n^2. Exponents choose addresses here, but never branches. */
#include "ring.h"

KERNEL void products(const Ring *r, Numbers out, Numbers left, Numbers right) {
    for (int first = 0; first < out.count; first += LANES) {
        Pair x, y;
        load(r, x, left, counting(first, 1)), load(r, y, right, counting(first, 1));
        multiply(r, x, x, y, 2), multiply(r, x, x, r->twice, 2), store(r, out, first, x);
    }
}

/* One number, which is coprime to r only if all are units below r^2. */
KERNEL void witness(const Ring *r, Numbers out, Numbers numbers) {
    int L = r->limbs;
    Digit total = {all(1)}, x, q;
    for (int first = 0; first < numbers.count; first += LANES) {
        Pair whole, unused;
        unpack(r, whole, 2 * L, numbers, counting(first, 1));
        V in_range = subtract(r, unused, whole, r->square, 2 * L);
        FOR(i, 2 * L) whole[i] &= in_range;
        reduce(r, x, q, whole), multiply_digit(r, total, total, x);
    }
    for (int distance = 1; distance < LANES; distance *= 2)
        exchange(x, total, L, distance), multiply_digit(r, total, total, x);
    pack(r, out, 0, 1, total, L);
}

/* Tables keep each number's limbs apart from the other lanes', `stride` cells from each other. */
KERNEL void scatter(Cell *cells, V places, int stride, const V *x, int limbs, int lanes) {
    FOR(lane, lanes < LANES ? lanes : LANES) {
        Cell *number = cells + places[lane];
        FOR(i, limbs) number[i * stride] = x[i][lane];
    }
}

KERNEL void gather(V *x, int limbs, const Cell *cells, V places) {
    const Cell *numbers[LANES];
    FOR(lane, LANES) numbers[lane] = cells + places[lane];
    FOR(i, limbs) {
        V limb = {0};
        UNROLLED FOR(lane, LANES) limb[lane] = numbers[lane][i];
        x[i] = limb;
    }
}

typedef struct {
    Numbers bases, exponents; /* `terms` exponents for each result */
    const uint8_t *picks;     /* for each exponent, its base's index, as two bytes */
    int terms, bits, width;   /* bits of an exponent, and of a window */
    Cell *powers;             /* room for 2^width pairs for each base */
    V *limbs;                 /* room for `terms` exponents */
} Dots;

static int exponent_limbs(const Ring *r, int bits) { return bits / r->bits + 2; }

static int pick_of(const Dots *d, size_t term) {
    return d->picks[2 * term] << 8 | d->picks[2 * term + 1];
}

/* Straus's method: a product of powers in each lane, from tables that all lanes share. */
KERNEL void dots(const Ring *r, Numbers out, const Dots *d) {
    int P = 2 * r->limbs, E = exponent_limbs(r, d->bits), top = (d->bits - 1) / d->width * d->width;
    Pair x, y;
    for (int first = 0; first < d->bases.count; first += LANES) {
        enter(r, y, d->bases, counting(first, 1));
        FOR(e, 1 << d->width) {
            if (e < 2) copy(x, e ? y : r->one, P);
            else multiply(r, x, x, y, 2);
            V places = ((counting(first, 1) << d->width) + e) * P;
            scatter(d->powers, places, 1, x, P, d->bases.count - first);
        }
    }
    for (int first = 0; first < out.count; first += LANES) {
        V starts = {0};
        FOR(lane, LANES) starts[lane] = (first + lane < out.count ? first + lane : first) * d->terms;
        FOR(k, d->terms) unpack(r, d->limbs + k * E, E, d->exponents, starts + k);
        for (int at = top; at >= 0; at -= d->width) {
            if (at < top) FOR(i, d->width) square(r, x);
            FOR(k, d->terms) {
                V entries = window(r, d->limbs + k * E, at, d->width);
                FOR(lane, LANES) entries[lane] += pick_of(d, starts[lane] + k) << d->width;
                gather(at == top && !k ? x : y, P, d->powers, entries * P);
                if (at < top || k) multiply(r, x, x, y, 2);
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

/* t = (t + x*y + extra + q*root) / 2^bits, where y is one limb. Returns q, which is one too. */
INLINE V spread_step(const Ring *r, V *t, const V *x, V y, V extra, const V *root, int count) {
    V first_lane = {UINT64_MAX}, low = t[0] + (extra & first_lane), high = {0}, q = {0}, unused = q;
    mac(&low, &high, x[0], y);
    mac(&q, &unused, all(low[0]), r->inverse), q &= r->mask;
    mac(&low, &high, root[0], q);
    high += low >> all(r->bits) & first_lane;
    for (int i = 1; i < count; i++) {
        V next_low = t[i], next_high = {0};
        mac(&next_low, &next_high, x[i], y), mac(&next_low, &next_high, root[i], q);
        t[i - 1] = slide(low, next_low) + high, low = next_low, high = next_high;
    }
    t[count - 1] = slide(low, all(0)) + high;
    return q;
}

/* Squares the first lane's number `times` times, and leaves the result in every lane. */
KERNEL void square_first(const Ring *r, V *x, int times) {
    int L = r->limbs, bits = r->bits, count = (L + LANES - 1) / LANES;
    uint64_t mask = r->mask[0];
    Spread a = {0}, b = {0}, twice_b = {0}, root = {0}, t, u;
    FOR(i, L) a.limbs[i] = x[i][0], b.limbs[i] = x[L + i][0], root.limbs[i] = r->root[i][0];
    FOR(again, times) {
        uint64_t t_rest = 0, u_rest = 0;
        FOR(i, L) twice_b.limbs[i] = (2 * b.limbs[i] & mask) | (i ? b.limbs[i - 1] >> (bits - 1) : 0);
        clear(t.vectors, count), clear(u.vectors, count);
        FOR(i, L) {
            V y = all(a.limbs[i]);
            V q = spread_step(r, t.vectors, a.vectors, y, all(0), root.vectors, count);
            spread_step(r, u.vectors, twice_b.vectors, y, q, root.vectors, count);
        }
        FOR(i, L) {
            t_rest += t.limbs[i], a.limbs[i] = t_rest & mask, t_rest >>= bits;
            u_rest += u.limbs[i], b.limbs[i] = u_rest & mask, u_rest >>= bits;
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
            multiply(r, x, x, y, 2);
            FOR(i, P) lanes[i][lane] = x[i][0];
        }
        lower(r, lanes, NULL), store(r, out, first, lanes);
    }
}

/* Powers of a fixed base, for each window of an exponent. An entry (low, log) means
 * low*(1 - log*r): the logs add up, and multiplying by a low takes four half-length products. */
typedef struct {
    Ring ring;
    int width, windows;
    Cell cells[];
} Table;

/* Tabulates a base in each lane, given its inverse modulo r. `step` is from entry to entry. */
KERNEL void tabulate(const Ring *r, Cell *cells, V places, int step, int stride, int width,
                     Numbers bases, Numbers inverses, int first) {
    int L = r->limbs;
    Pair x, entry, base, back;
    Digit inverse = {all(1)};
    enter(r, base, bases, counting(first, 1)), enter(r, back, inverses, counting(first, 1));
    copy(x, r->one, 2 * L);
    FOR(e, 1 << width) {
        copy(entry, x, L), multiply_digit(r, entry + L, x + L, inverse);
        scatter(cells, places + e * step, stride, entry, 2 * L, bases.count - first);
        multiply(r, x, x, base, 2), multiply_digit(r, inverse, inverse, back);
    }
}

KERNEL void prepare_table(Table *table, Numbers bases, Numbers inverses) {
    int P = 2 * table->ring.limbs;
    for (int first = 0; first < table->windows; first += LANES) {
        V places = (counting(first, 1) << table->width) * P;
        tabulate(&table->ring, table->cells, places, P, 1, table->width, bases, inverses, first);
    }
}

/* Multiplies the product (x, logs) by an entry. The first entry starts it. */
KERNEL void take_entry(const Ring *r, V *x, V *logs, const V *entry, int is_first) {
    int L = r->limbs;
    FOR(i, L) logs[i] += entry[L + i];
    if (is_first) copy(x, entry, L), clear(x + L, L);
    else multiply(r, x, x, entry, 1);
}

/* x *= 1 - logs*r, which also takes it out of Montgomery form. */
KERNEL void apply_logs(const Ring *r, V *x, const V *logs) {
    int L = r->limbs;
    Pair y;
    clear(y, L), y[0] = all(1), carry(r, y + L, logs, L), multiply(r, x, x, y, 2);
}

/* base^exponent * (1 - log*r). */
KERNEL void fixed_powers(const Table *table, Numbers out, Numbers exponents, Numbers logs) {
    const Ring *r = &table->ring;
    int L = r->limbs, P = 2 * L, width = table->width;
    for (int first = 0; first < out.count; first += LANES) {
        Pair x, entry, exponent;
        Digit sum;
        unpack(r, sum, L, logs, counting(first, 1));
        unpack(r, exponent, exponent_limbs(r, table->windows * width), exponents, counting(first, 1));
        V places = window(r, exponent, 0, width) * P;
        FOR(w, table->windows) {
            gather(entry, P, table->cells, places);
            if (w + 1 < table->windows) { /* a wide table is far larger than the cache */
                places = (window(r, exponent, (w + 1) * width, width) + ((w + 1) << width)) * P;
                FOR(lane, LANES) for (int i = 0; i < P; i += 64 / sizeof(Cell))
                    __builtin_prefetch(table->cells + places[lane] + i, 0, 2);
            }
            take_entry(r, x, sum, entry, !w);
        }
        apply_logs(r, x, sum), store(r, out, first, x);
    }
}
