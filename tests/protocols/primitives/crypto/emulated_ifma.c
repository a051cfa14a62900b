/* ifma.c with its three instructions spelt out, for processors and tools that lack them. */
#include <stdint.h>

#define NAME _ifma
#define FEATURE "avx2"
#define LIMB_BITS(root_bits) 52
enum { LANES = 8, TILE = 10, MAX = 80 };
typedef uint64_t Cell;

#include "module.h"

KERNEL __attribute__((noinline)) void mac_lanes(V *low, V *high, const V *x, const V *y) {
    const uint64_t mask = (UINT64_C(1) << 52) - 1;
    FOR(lane, LANES) {
        unsigned __int128 whole = (unsigned __int128)((*x)[lane] & mask) * ((*y)[lane] & mask);
        (*low)[lane] += (uint64_t)whole & mask, (*high)[lane] += (uint64_t)(whole >> 52);
    }
}

INLINE void mac(V *low, V *high, V x, V y) { mac_lanes(low, high, &x, &y); }

INLINE V slide(V x, V next) { return (V){x[1], x[2], x[3], x[4], x[5], x[6], x[7], next[0]}; }

INLINE V look_up(const Cell *eight, V index) {
    V found = {0};
    FOR(e, 8) found |= all(eight[e]) & (((index & 7) ^ e) - 1) >> 3;
    return found;
}
