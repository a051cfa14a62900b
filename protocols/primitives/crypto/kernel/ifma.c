/* The kernel on AVX-512 IFMA: eight lanes of 52-bit limbs. */
#include <immintrin.h>
#include <stdint.h>

#define NAME _ifma
#define FEATURE "avx512ifma"
#define LIMB_BITS(root_bits) 52
enum { LANES = 8, TILE = 10, MAX = 80 };
typedef uint64_t Cell;

#include "module.h"

INLINE void mac(V *low, V *high, V x, V y) {
    *low = (V)_mm512_madd52lo_epu64((__m512i)*low, (__m512i)x, (__m512i)y);
    *high = (V)_mm512_madd52hi_epu64((__m512i)*high, (__m512i)x, (__m512i)y);
}

INLINE V slide(V x, V next) { return (V)_mm512_alignr_epi64((__m512i)next, (__m512i)x, 1); }

INLINE V look_up(const Cell *eight, V index) {
    return (V)_mm512_permutexvar_epi64((__m512i)index, _mm512_loadu_si512(eight));
}
