/* The kernel on AVX-512 IFMA: eight lanes, and an instruction for each half of a product. */
#include <immintrin.h>
#include <stdint.h>

#define NAME _ifma
#define FEATURES "avx512ifma"
#define HAS_FEATURES __builtin_cpu_supports("avx512ifma")
#define LOW_EXCESS UINT64_C(0)
#define HIGH_EXCESS UINT64_C(0)
enum { LANES = 8 };

#include "module.h"

INLINE V factor(V limb) { return limb; }

INLINE void mac(V *low, V *high, V x, const V *y) {
    *low = (V)_mm512_madd52lo_epu64((__m512i)*low, (__m512i)x, (__m512i)*y);
    *high = (V)_mm512_madd52hi_epu64((__m512i)*high, (__m512i)x, (__m512i)*y);
}

INLINE V low_half(V x, V y) {
    return (V)_mm512_madd52lo_epu64((__m512i)all(0), (__m512i)x, (__m512i)y);
}

INLINE V slide(V x, V next) { return (V)_mm512_alignr_epi64((__m512i)next, (__m512i)x, 1); }

INLINE V look_up(const uint64_t *cells, V index) {
    return (V)_mm512_permutexvar_epi64((__m512i)index, _mm512_loadu_si512(cells));
}
