// Part of runtime.cpp: the functions that the compiler's instrumentation calls, and assert().

#define STRING(text) #text
#define SYMBOL(prefix, name) STRING(prefix) name
// Takes the place of a C library function within this program only.
#define REPLACES(name) __asm__(SYMBOL(__USER_LABEL_PREFIX__, name)) __attribute__((visibility("hidden")))

#define ACCESS_HOOKS(size)                                                             \
    void __tsan_read##size(void* at) { check(at, size, false, CALL_SITE); }            \
    void __tsan_write##size(void* at) { check(at, size, true, CALL_SITE); }            \
    void __tsan_unaligned_read##size(void* at) { check(at, size, false, CALL_SITE); }  \
    void __tsan_unaligned_write##size(void* at) { check(at, size, true, CALL_SITE); }

static void* copy(void* to, const void* from, size_t size, unsigned site) {
    check(from, size, false, site);
    check(to, size, true, site);
    volatile char* target = (char*)to;
    const char* source = (const char*)from;
    if (to < from)
        for (size_t i = 0; i < size; i++) target[i] = source[i];
    else
        for (size_t i = size; i-- > 0;) target[i] = source[i];
    return to;
}

static void* fill(void* to, int byte, size_t size, unsigned site) {
    check(to, size, true, site);
    for (size_t i = 0; i < size; i++) ((volatile char*)to)[i] = byte;
    return to;
}

[[noreturn]] static void assertion_failed(const char* text, unsigned site) {
    fail({FATAL, "assertion", format("Assertion failed in %s: %s", full_name_of(*current).text, text),
          current, site});
}

extern "C" {

ACCESS_HOOKS(1) ACCESS_HOOKS(2) ACCESS_HOOKS(4) ACCESS_HOOKS(8) ACCESS_HOOKS(16)
void __tsan_read_range(void* at, size_t size) { check(at, size, false, CALL_SITE); }
void __tsan_write_range(void* at, size_t size) { check(at, size, true, CALL_SITE); }
void __tsan_init() {}
void __tsan_vptr_read(void*) {}
void __tsan_vptr_update(void*, void*) {}

void __tsan_func_entry(void* caller) {
    if (current && current->depth++ < MAX_FRAMES)
        current->callers[current->depth - 1] = code_offset(caller);
}
void __tsan_func_exit() {
    if (current) current->depth--;
}

// clang copies structs with these: under the first names since version 16, the second before.
void* __tsan_memcpy(void* to, const void* from, size_t n) { return copy(to, from, n, CALL_SITE); }
void* __tsan_memmove(void* to, const void* from, size_t n) { return copy(to, from, n, CALL_SITE); }
void* __tsan_memset(void* to, int byte, size_t n) { return fill(to, byte, n, CALL_SITE); }
void* checked_memcpy(void*, const void*, size_t) REPLACES("memcpy");
void* checked_memset(void*, int, size_t) REPLACES("memset");
void* checked_memcpy(void* to, const void* from, size_t n) { return copy(to, from, n, CALL_SITE); }
void* checked_memset(void* to, int byte, size_t n) { return fill(to, byte, n, CALL_SITE); }

struct Location { const char* file; unsigned line, column; };
struct Type { unsigned short kind, info; char name[1]; };
struct OutOfBounds { Location location; const Type *array, *index; };

void __ubsan_handle_out_of_bounds(OutOfBounds* data, uintptr_t index) {
    if (!current) return;
    if (bad_index.count++ == 0) {
        bool is_int = data->index->info == (5 << 1 | 1);  // log2 of its bits, and signedness
        bad_index.report = {FATAL, "local overflow",
                            format("Out of bounds: %s uses index %lld in an array of type %s.",
                                   full_name_of(*current).text,
                                   is_int ? int(index) : (long long)index, data->array->name),
                            current, CALL_SITE, {}, data->location.line};
    }
    if (bad_index.count > 3) fail(bad_index.report);
}

void __ubsan_handle_type_mismatch_v1(void*, uintptr_t address) {
    if (!current) return;
    fail({FATAL, "misaligned address",
          format("Misaligned address: %s uses one that is not a multiple of its type's alignment.",
                 full_name_of(*current).text),
          current, CALL_SITE});
}
void __ubsan_handle_alignment_assumption(void*, uintptr_t, uintptr_t, uintptr_t) {}

#ifdef __APPLE__
void __assert_rtn(const char*, const char*, int, const char* text) {
    assertion_failed(text, CALL_SITE);
}
#else
void __assert_fail(const char* text, const char*, unsigned, const char*) {
    assertion_failed(text, CALL_SITE);
}
#endif

}  // extern "C"
