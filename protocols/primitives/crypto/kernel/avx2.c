/* The kernel on AVX2: four lanes. Its integer multiplier takes only 32 bits, so limbs are
 * multiplied as doubles, by two fused multiply-adds that give the exact halves of the product.
 * Every double is a whole number, so none is subnormal, which could change an instruction's time.
 */
#include <immintrin.h>
#include <stdint.h>

#ifdef __FAST_MATH__
#error "the order of floating-point operations must be kept"
#endif

#define NAME _avx2
#define FEATURES "avx2,fma"
#define HAS_FEATURES (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#define LOW_EXCESS (UINT64_C(0x433) << 52)  /* the bits of 2^52, as a double */
#define HIGH_EXCESS (UINT64_C(0x467) << 52) /* and of 2^104 */
enum { LANES = 4 };

#include "module.h"

INLINE V factor(V limb) { return (V)((__m256d)((limb & MASK) | LOW_EXCESS) - 0x1p52); }

/* Rounded down, x*y + 2^104 has the high half as its mantissa. The rest, plus 2^52, has the low.
 * Given intrinsics, the compiler keeps y in registers and spills the sums. */
INLINE void mac(V *low, V *high, V x, const V *y) {
    __m256d upper, lower;
    __asm__("vmovapd %[top], %[upper]\n\t"
            "vfmadd231pd %[y], %[x], %[upper]\n\t" /* upper = x*y + 2^104 */
            "vsubpd %[upper], %[both], %[lower]\n\t"
            "vfmadd231pd %[y], %[x], %[lower]\n\t"   /* lower = x*y + (2^104 + 2^52 - upper) */
            "vpaddq %[upper], %[high], %[high]\n\t"
            "vpaddq %[lower], %[low], %[low]"
            : [low] "+x"(*low), [high] "+x"(*high), [upper] "=&x"(upper), [lower] "=&x"(lower)
            : [x] "x"(x), [y] "m"(*y), [top] "x"(_mm256_set1_pd(0x1p104)),
              [both] "x"(_mm256_set1_pd(0x1p104 + 0x1p52)));
}

INLINE V low_half(V x, V y) { return x * y & MASK; }

INLINE V slide(V x, V next) {
    __m256i middle = _mm256_permute2x128_si256((__m256i)x, (__m256i)next, 0x21);
    return (V)_mm256_alignr_epi8(middle, (__m256i)x, 8);
}

INLINE V look_up(const uint64_t *cells, V index) {
    __m256i halves = (__m256i)(index << 1 | index << 33 | UINT64_C(1) << 32);
    return (V)_mm256_permutevar8x32_epi32(_mm256_loadu_si256((const __m256i *)cells), halves);
}
