/* The five AVX-512 intrinsics of ifma.c in plain C, for processors and tools that lack them.
 * It is found before the compiler's own header, so ifma.c itself is what gets tested. */
#include <stdint.h>
#include <string.h>
#include <xmmintrin.h>

#define target(features) target("avx2")
#define __builtin_cpu_supports(feature) \
    (strcmp(feature, "avx512ifma") ? __builtin_cpu_supports(feature) : __builtin_cpu_supports("avx2"))
#define STAND_IN static inline __attribute__((target()))

typedef uint64_t __m512i __attribute__((vector_size(64)));

static __attribute__((noinline)) void add_half(__m512i *sum, __m512i *x, __m512i *y, int shift) {
    const uint64_t mask = (UINT64_C(1) << 52) - 1;
    for (int i = 0; i < 8; i++)
        (*sum)[i] += (unsigned __int128)((*x)[i] & mask) * ((*y)[i] & mask) >> shift & mask;
}

STAND_IN __m512i _mm512_madd52lo_epu64(__m512i sum, __m512i x, __m512i y) {
    return add_half(&sum, &x, &y, 0), sum;
}

STAND_IN __m512i _mm512_madd52hi_epu64(__m512i sum, __m512i x, __m512i y) {
    return add_half(&sum, &x, &y, 52), sum;
}

STAND_IN __m512i _mm512_alignr_epi64(__m512i high, __m512i low, int lanes) {
    __m512i found = {0};
    for (int i = 0; i < 8; i++) found[i] = i + lanes < 8 ? low[i + lanes] : high[i + lanes - 8];
    return found;
}

/* Like the instruction, it makes no address from an index. */
STAND_IN __m512i _mm512_permutexvar_epi64(__m512i index, __m512i table) {
    __m512i found = {0};
    for (int i = 0; i < 8; i++) found |= table[i] & -((((index & 7) ^ i) - 1) >> 63);
    return found;
}

STAND_IN __m512i _mm512_loadu_si512(const void *memory) {
    __m512i found;
    memcpy(&found, memory, sizeof found);
    return found;
}
