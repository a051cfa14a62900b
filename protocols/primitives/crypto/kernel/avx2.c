/* The kernel on AVX2: four lanes. A column adds up whole products, three for each limb of a
 * number, so long numbers need shorter limbs. */
#include <immintrin.h>
#include <stdint.h>

#define NAME _avx2
#define FEATURE "avx2"
#define LIMB_BITS(root_bits) ((root_bits) <= 2048 ? 28 : 27)
enum { LANES = 4, TILE = 5, MAX = 155 };
typedef uint32_t Cell;

#include "module.h"

INLINE void mac(V *low, V *high, V x, V y) {
    (void)high;
    V sum = *low + (V)_mm256_mul_epu32((__m256i)x, (__m256i)y);
    __asm__("" : "+x"(sum)); /* or the compiler regroups the sums and spills them */
    *low = sum;
}

INLINE V slide(V x, V next) {
    __m256i middle = _mm256_permute2x128_si256((__m256i)x, (__m256i)next, 0x21);
    return (V)_mm256_alignr_epi8(middle, (__m256i)x, 8);
}

INLINE V look_up(const Cell *eight, V index) {
    __m256i cells = _mm256_loadu_si256((const __m256i *)eight);
    return (V)_mm256_permutevar8x32_epi32(cells, (__m256i)index) & UINT32_MAX;
}
