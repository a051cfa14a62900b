/* The kernel for Python: bytes in and bytes out, with the interpreter's lock released.
 *
 * Every length is checked here, so the other files check none. Wrong values, such as an even root,
 * give wrong results but touch no other memory. `__init__.py` describes each function.
 */
#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdlib.h>

#include "private.h"

enum { INTERFACE = 2 }; /* changes with any function's arguments, so that an old build is not used */
enum { MIN_ROOT_BITS = 64, MAX_ROOT_BITS = 4096, MAX_EXPONENT_BITS = 4160 };
enum { MAX_NUMBERS = 1 << 24, MAX_WIDTH = 16, MAX_TABLE_BYTES = 1 << 28 };
enum { MAX_WINDOWS = 1040 }; /* with more, the sum of a table's logs could outgrow a digit */

#define QUOTED(word) #word
#define TEXT(word) QUOTED(word)
#define JOINED(left, right) left##right
#define JOIN(left, right) JOINED(left, right)
#define REQUIRE(condition) \
    if (!(condition)) return PyErr_Format(PyExc_ValueError, "expected %s", #condition)

/* Wiping. */

#ifndef STACK_BYTES
#define STACK_BYTES (256 << 10) /* more than any function of the kernel uses */
#endif

static void wipe(void *memory, size_t bytes) {
    memset(memory, 0, bytes);
    __asm__ volatile("" : : "r"(memory) : "memory"); /* or the compiler drops a dead store */
}

#if __has_attribute(zero_call_used_regs)
__attribute__((zero_call_used_regs("all")))
#endif
KERNEL __attribute__((noinline)) void wipe_stack(void) {
    uint8_t stack[STACK_BYTES];
    wipe(stack, sizeof stack);
    /* GCC's attribute misses these, which the C library's `memcpy` fills in either build. */
    if (__builtin_cpu_supports("avx512f"))
        __asm__ volatile(".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n\t"
                         "vpxord %zmm\\n, %zmm\\n, %zmm\\n\n\t"
                         ".endr");
}

/* The work is never inlined here, since its target differs. So its frames lie in what is wiped,
 * and all of it runs with this thread's doubles rounded towards zero, as `avx2.c` needs. */
#define RUN(work) \
    Py_BEGIN_ALLOW_THREADS \
    unsigned control = _mm_getcsr(); \
    _mm_setcsr(_MM_MASK_MASK | _MM_ROUND_TOWARD_ZERO), work, _mm_setcsr(control), wipe_stack(); \
    Py_END_ALLOW_THREADS

/* A block begins with its own size, so that `release` can wipe it. */
static void *allocate(size_t bytes) {
    void *block;
    if (posix_memalign(&block, sizeof(V), sizeof(V) + bytes)) return PyErr_NoMemory();
    *(size_t *)block = bytes;
    return (uint8_t *)block + sizeof(V);
}

static void release(void *memory) {
    if (!memory) return;
    void *block = (uint8_t *)memory - sizeof(V);
    wipe(memory, *(size_t *)block), free(block);
}

/* Arguments and results. */

static const char RING[] = TEXT(NAME) ".ring", TABLE[] = TEXT(NAME) ".table";
static const char KEY[] = TEXT(NAME) ".key";

static void destroy(PyObject *capsule) {
    release(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
}

static PyObject *wrap(void *memory, const char *name) {
    PyObject *capsule = PyCapsule_New(memory, name, destroy);
    if (!capsule) release(memory);
    return capsule;
}

static int to_ring(PyObject *it, void *to) { return !!(*(Ring **)to = PyCapsule_GetPointer(it, RING)); }
static int to_table(PyObject *it, void *to) { return !!(*(Table **)to = PyCapsule_GetPointer(it, TABLE)); }
static int to_key(PyObject *it, void *to) { return !!(*(Key **)to = PyCapsule_GetPointer(it, KEY)); }

/* Whether `bytes` is a whole count of numbers of that size. Unlike a bytearray, it cannot change. */
static int cut(Numbers *numbers, PyObject *bytes, int size) {
    Py_ssize_t length = PyBytes_Size(bytes);
    if (size < 1 || size > LONGEST_BYTES || length % size || length / size > MAX_NUMBERS) return 0;
    *numbers = (Numbers){(uint8_t *)PyBytes_AsString(bytes), size, (int)(length / size)};
    return 1;
}

static PyObject *result_for(Numbers *out, int size, int count) {
    PyObject *result = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size * count);
    if (result) *out = (Numbers){(uint8_t *)PyBytes_AsString(result), size, count};
    return result;
}

static int bytes_for(int bits) { return (bits + 7) / 8; }

static int limbs_for(int bits) { return (bits + BITS * TILE - 1) / (BITS * TILE) * TILE; }

static int digit_limbs(int root_bits) { return limbs_for(root_bits + SPARE_BITS); }

static void measure(Ring *r, int root_bits, int size, int chunks) {
    r->limbs = digit_limbs(root_bits), r->size = size, r->chunks = chunks;
}

/* The functions. */

static PyObject *py_lengths(PyObject *self, PyObject *args) {
    int root_bits, exponent_bits;
    if (!PyArg_ParseTuple(args, "ii", &root_bits, &exponent_bits)) return NULL;
    REQUIRE(MIN_ROOT_BITS <= root_bits && root_bits <= MAX_ROOT_BITS);
    REQUIRE(0 < exponent_bits && exponent_bits <= MAX_EXPONENT_BITS);
    int limbs = digit_limbs(root_bits);
    return Py_BuildValue("iii", BITS * limbs, BITS * limbs_for(exponent_bits),
                         2 * limbs * (int)sizeof(uint64_t));
}

static PyObject *py_ring(PyObject *self, PyObject *args) {
    PyObject *first, *second;
    Numbers root, scale;
    int root_bits;
    if (!PyArg_ParseTuple(args, "iSS", &root_bits, &first, &second)) return NULL;
    REQUIRE(MIN_ROOT_BITS <= root_bits && root_bits <= MAX_ROOT_BITS);
    int size = bytes_for(2 * root_bits);
    REQUIRE(cut(&root, first, size) && root.count == 1);
    REQUIRE(cut(&scale, second, size) && scale.count == 1);
    Ring *r = allocate(sizeof(Ring));
    if (!r) return NULL;
    measure(r, root_bits, size, 2);
    RUN(prepare_ring(r, root, scale))
    return wrap(r, RING);
}

static PyObject *py_products(PyObject *self, PyObject *args) {
    PyObject *first, *second, *result;
    Numbers left, right, out;
    Ring *r;
    if (!PyArg_ParseTuple(args, "O&SS", to_ring, &r, &first, &second)) return NULL;
    REQUIRE(cut(&left, first, r->size) && cut(&right, second, r->size));
    REQUIRE(left.count == right.count);
    if (!(result = result_for(&out, r->size, left.count))) return NULL;
    RUN(products(r, out, left, right))
    return result;
}

static PyObject *py_witness(PyObject *self, PyObject *args) {
    PyObject *first, *result;
    Numbers numbers, out;
    Ring *r;
    if (!PyArg_ParseTuple(args, "O&S", to_ring, &r, &first)) return NULL;
    REQUIRE(cut(&numbers, first, r->size));
    if (!(result = result_for(&out, r->size, 1))) return NULL;
    RUN(witness(r, out, numbers))
    return result;
}

static PyObject *py_dots(PyObject *self, PyObject *args) {
    PyObject *first, *second, *third, *result;
    Numbers picks, out;
    Ring *r;
    Dots d;
    if (!PyArg_ParseTuple(args, "O&SSSiii", to_ring, &r, &first, &second, &third, &d.terms,
                          &d.bits, &d.width)) return NULL;
    REQUIRE(0 < d.bits && d.bits <= MAX_EXPONENT_BITS && 0 < d.width && d.width <= MAX_WIDTH);
    REQUIRE(cut(&d.bases, first, r->size) && d.bases.count % d.width == 0 && cut(&picks, second, 2));
    REQUIRE(cut(&d.exponents, third, bytes_for(d.bits)));
    REQUIRE(d.exponents.count == picks.count * d.width);
    REQUIRE(0 < d.terms && d.terms <= MAX_NUMBERS && picks.count % d.terms == 0);
    int groups = d.bases.count / d.width;
    d.picks = picks.data;
    FOR(term, picks.count) REQUIRE(pick_of(&d, term) < groups);
    size_t table_bytes = ((size_t)groups << d.width) * 2 * r->limbs * sizeof(uint64_t);
    REQUIRE(table_bytes <= MAX_TABLE_BYTES);
    if (!(d.subsets = allocate(table_bytes))) return NULL;
    if ((result = result_for(&out, r->size, picks.count / d.terms))) {
        RUN(dots(r, out, &d))
    }
    release(d.subsets);
    return result;
}

static PyObject *py_horner(PyObject *self, PyObject *args) {
    PyObject *first, *result;
    Numbers terms, out;
    Ring *r;
    int shift;
    if (!PyArg_ParseTuple(args, "O&Si", to_ring, &r, &first, &shift)) return NULL;
    REQUIRE(cut(&terms, first, r->size) && 0 <= shift && shift <= MAX_EXPONENT_BITS);
    if (!(result = result_for(&out, r->size, terms.count))) return NULL;
    RUN(horner(r, out, terms, shift))
    return result;
}

static PyObject *py_table(PyObject *self, PyObject *args) {
    PyObject *first, *second;
    Numbers bases, inverses;
    Ring *r;
    int width;
    if (!PyArg_ParseTuple(args, "O&SSi", to_ring, &r, &first, &second, &width)) return NULL;
    REQUIRE(cut(&bases, first, r->size) && cut(&inverses, second, r->size));
    REQUIRE(0 < bases.count && bases.count <= MAX_WINDOWS && inverses.count == bases.count);
    REQUIRE(0 < width && width <= MAX_WIDTH && (bases.count - 1) * width < MAX_EXPONENT_BITS);
    size_t table_bytes = ((size_t)bases.count << width) * 2 * r->limbs * sizeof(uint64_t);
    REQUIRE(table_bytes <= MAX_TABLE_BYTES);
    Table *table = allocate(sizeof(Table) + table_bytes);
    if (!table) return NULL;
    memcpy(&table->ring, r, sizeof(Ring));
    table->width = width, table->windows = bases.count;
    RUN(prepare_table(table, bases, inverses))
    return wrap(table, TABLE);
}

static PyObject *py_fixed_powers(PyObject *self, PyObject *args) {
    PyObject *first, *second, *result;
    Numbers exponents, logs, out;
    Table *table;
    int bits;
    if (!PyArg_ParseTuple(args, "O&SiS", to_table, &table, &first, &bits, &second)) return NULL;
    int size = table->ring.size;
    REQUIRE(0 < bits && bits <= table->windows * table->width);
    REQUIRE(cut(&exponents, first, bytes_for(bits)) && cut(&logs, second, (size + 1) / 2));
    REQUIRE(exponents.count == logs.count);
    if (!(result = result_for(&out, size, logs.count))) return NULL;
    RUN(fixed_powers(table, out, exponents, logs))
    return result;
}

static PyObject *py_key(PyObject *self, PyObject *args) {
    PyObject *first, *second, *third;
    Numbers constants, bases, inverses;
    int prime_bits, order_bits, exponent_bits, size;
    if (!PyArg_ParseTuple(args, "iiiiSSS", &prime_bits, &order_bits, &exponent_bits, &size, &first,
                          &second, &third)) return NULL;
    REQUIRE(MIN_ROOT_BITS <= prime_bits && prime_bits <= MAX_ROOT_BITS / 2);
    REQUIRE(0 < order_bits && order_bits <= prime_bits);
    REQUIRE(order_bits < exponent_bits && exponent_bits <= MAX_EXPONENT_BITS);
    REQUIRE(size <= bytes_for(4 * prime_bits));
    int windows = order_bits / ENCRYPT_WIDTH + 1; /* for up to twice the order */
    REQUIRE(cut(&constants, first, size) && constants.count == HALVES * CONSTANTS);
    REQUIRE(cut(&bases, second, size) && bases.count == HALVES * windows);
    REQUIRE(cut(&inverses, third, size) && inverses.count == bases.count);
    Key *key = allocate(sizeof(Key) + windows * 2 * digit_limbs(prime_bits) * SLOTS * sizeof(uint64_t));
    if (!key) return NULL;
    measure(&key->ring, prime_bits, size, 4);
    key->order_bits = order_bits, key->windows = windows;
    key->exponent_limbs = limbs_for(exponent_bits);
    RUN(prepare_key(key, constants, bases, inverses))
    return wrap(key, KEY);
}

static PyObject *py_encrypt(PyObject *self, PyObject *args) {
    PyObject *first, *second, *result;
    Numbers exponents, plaintexts, out;
    Key *key;
    int bits;
    if (!PyArg_ParseTuple(args, "O&SiS", to_key, &key, &first, &bits, &second)) return NULL;
    int size = key->ring.size;
    REQUIRE(0 < bits && bits <= key->exponent_limbs * BITS);
    REQUIRE(cut(&exponents, first, bytes_for(bits)) && cut(&plaintexts, second, (size + 1) / 2));
    REQUIRE(exponents.count == plaintexts.count);
    if (!(result = result_for(&out, size, plaintexts.count))) return NULL;
    RUN(encrypt_halves(key, out, exponents, plaintexts))
    return result;
}

static PyObject *py_decrypt(PyObject *self, PyObject *args) {
    PyObject *first, *result;
    Numbers ciphertexts, out;
    Key *key;
    uint64_t outside;
    if (!PyArg_ParseTuple(args, "O&S", to_key, &key, &first)) return NULL;
    REQUIRE(cut(&ciphertexts, first, key->ring.size));
    if (!(result = result_for(&out, (key->ring.size + 1) / 2, ciphertexts.count))) return NULL;
    RUN(outside = decrypt_halves(key, out, ciphertexts))
    if (!outside) return result;
    wipe(out.data, (size_t)out.size * out.count); /* it could be used to factor n */
    Py_DECREF(result);
    return Py_BuildValue("");
}

#define METHOD(name) {#name, py_##name, METH_VARARGS, NULL}
static PyMethodDef methods[] = {
    METHOD(lengths), METHOD(ring),  METHOD(products),     METHOD(witness), METHOD(dots),
    METHOD(horner),  METHOD(table), METHOD(fixed_powers), METHOD(key),     METHOD(encrypt),
    METHOD(decrypt), {0},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = TEXT(NAME), .m_methods = methods};

/* An emulator may ignore the way of rounding, and every result would then be wrong. */
KERNEL void try_product(int *is_exact) {
    volatile uint64_t limb = MASK;
    V low = all(-LOW_EXCESS), high = all(-HIGH_EXCESS), three = factor(all(3));
    mac(&low, &high, factor(all(limb)), &three);
    *is_exact = low[0] == MASK - 2 && high[0] == 2;
}

/* On a processor without the instructions, the module has no functions. */
PyMODINIT_FUNC JOIN(PyInit_, NAME)(void) {
    int supported = 0;
    if (HAS_FEATURES) {
        RUN(try_product(&supported))
    } else {
        definition.m_methods = NULL;
    }
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddIntConstant(module, "SUPPORTED", supported) ||
                   PyModule_AddIntMacro(module, INTERFACE) || PyModule_AddIntMacro(module, LANES) ||
                   PyModule_AddIntMacro(module, ENCRYPT_WIDTH)))
        Py_CLEAR(module);
    return module;
}
