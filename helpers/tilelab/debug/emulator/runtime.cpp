// Runs a kernel's blocks one after another, with a fiber for each thread. A thread runs until it
// must wait for others, so every run is the same. Reads the file "launches" and writes "arrays"
// (see exchange.py) and "reports" (see reports.py).
#ifdef __APPLE__
#define _XOPEN_SOURCE 700  // for ucontext
#define _DARWIN_C_SOURCE
#endif
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "runtime.h"

using namespace tilelab;
Position tilelab::position;

namespace {

#include "threads.h"

#include "memory.h"

constexpr size_t STACK_BYTES = 256 << 10, MAX_ARGUMENTS = 32;

Kernel entry;
void* arguments[MAX_ARGUMENTS];
int barrier_count;

void wait_in(State state) {
    judge_overwrite();
    judge_early_read();
    if (bad_index.count) fail(bad_index.report);
    current->state = state;
    swapcontext(&current->context, &scheduler);
}

void thread_main() {
    for (;;) {
        entry.call(arguments);
        wait_in(DONE);
    }
}

void create(Thread& thread) {
    char* stack = (char*)map_memory(PAGE + STACK_BYTES, PROT_READ | PROT_WRITE);
    require(stack && !mprotect(stack, PAGE, PROT_NONE), "allocate a thread's stack");
    getcontext(&thread.context);
    thread.context.uc_stack.ss_sp = stack + PAGE;
    thread.context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&thread.context, thread_main, 0);
}

// Lets each group of lanes go on once all that it waits for, and that still run, have arrived.
void release_lanes(Thread* warp, int size) {
    for (Thread* first = warp; first < warp + size; first++) {
        State state = first->state;
        if (state != AT_WARP && state != AT_ACTIVEMASK) continue;
        Lanes lanes = {};
        bool complete = true;
        for (int i = 0; i < size; i++) {
            if (warp[i].state == DONE || (state == AT_WARP && !(first->mask >> i & 1))) continue;
            if (warp[i].state == state && warp[i].mask == first->mask) {
                lanes.present |= 1u << i;
                lanes.values[i] = warp[i].brought;
            } else if (state == AT_WARP) {
                complete = false;
            }
        }
        if (!complete) continue;
        now++;
        for (int i = 0; i < size; i++) {
            if (!(lanes.present >> i & 1)) continue;
            warp[i].state = READY;
            warp[i].received.present = lanes.present;
            for (int j = 0; j < 32; j++) {
                warp[i].received.values[j] = lanes.values[j];
                if (state == AT_WARP && lanes.present >> j & 1) warp[i].met_lane_at[j] = now;
            }
        }
    }
}

Thread* find(State state) {
    for (int i = 0; i < thread_count; i++)
        if (threads[i].state == state) return &threads[i];
    return nullptr;
}

void release_barrier(const Thread& first) {
    barrier_count = 0;
    for (Thread* thread = threads; thread < threads + thread_count; thread++) {
        if (thread->state == DONE) {
            if (!reported[EARLY_EXIT])
                note({EARLY_EXIT, "divergent barrier",
                      format("At {here}, %s waits at a barrier that %s never reaches: it has "
                             "returned. Every thread of a block must reach each __syncthreads().",
                             full_name_of(first).text, name_of(*thread).text),
                      &first});
            continue;
        }
        if (caller_of(*thread) != caller_of(first))
            fail({FATAL, "divergent barrier",
                  format("At {here}, %s waits at one barrier while %s waits at another, at {there}. "
                         "Every thread of a block must reach the same __syncthreads().",
                         full_name_of(first).text, name_of(*thread).text),
                  &first, 0, {caller_of(*thread)}});
        barrier_count += thread->brought;
        thread->state = READY;
    }
    barrier_passed = ++now;
}

void run_block() {
    block_began = barrier_passed = ++now;
    for (Region& region : regions)
        if (region.used && region.shared) fill_with_junk(region);
    for (int i = 0; i < thread_count; i++) threads[i].state = READY;
    for (;;) {
        for (int i = 0; i < thread_count; i++) {
            if (threads[i].state == READY) {
                current = &threads[i];
                position.thread = current->index;
                swapcontext(&scheduler, &current->context);
                current = nullptr;
            }
            if (i % 32 == 31 || i == thread_count - 1) release_lanes(threads + i / 32 * 32, i % 32 + 1);
        }
        if (reported[FATAL]) quit();
        if (find(READY)) continue;
        if (Thread* stuck = find(AT_WARP))
            fail({FATAL, "divergent barrier",
                  format("At {here}, %s waits for the lanes in mask 0x%08x, and some never come.",
                         full_name_of(*stuck).text, stuck->mask),
                  stuck});
        Thread* waiting = find(AT_BARRIER);
        if (!waiting) return;
        release_barrier(*waiting);
    }
}

struct LaunchHeader { Word grid[3], block[3], shared_bytes, count; };
struct ArgumentHeader { Word kind, bytes, same_as; };

Text describe(Word kind, size_t bytes) {
    const char* kinds[] = {"an integer", "a floating-point number", "a value"};
    return kind == ARRAY ? format("an array") : format("%s of %zu bytes", kinds[kind], bytes);
}

// Returns the argument's region if it is an array.
Region* read_argument(FILE* in, int i, Region** earlier) {
    alignas(16) static char values[MAX_ARGUMENTS][32];
    ArgumentHeader given;
    require(fread(&given, sizeof given, 1, in) == 1, "read an argument");
    const Parameter& wanted = entry.parameters[i];
    bool same_kind = given.kind == wanted.kind || (wanted.kind == OTHER && given.kind != ARRAY);
    if (!same_kind || (given.kind != ARRAY && given.bytes != wanted.size))
        fail({FATAL, "wrong arguments",
              format("Parameter %d of the kernel takes %s, but the launch passes %s.", i + 1,
                     describe(wanted.kind, wanted.size).text,
                     describe(given.kind, given.bytes).text)});
    arguments[i] = values[i];
    Region* region = nullptr;
    if (given.kind == ARRAY) {
        region = given.same_as < Word(i) ? earlier[given.same_as]
                                         : &new_region(false, format("argument %d", i + 1).text);
        resize(*region, given.bytes, !wanted.read_only || region->history);
        *(char**)values[i] = region->data;
    }
    size_t got = fread(region ? region->data : values[i], 1, given.bytes, in);
    require(got == given.bytes, "read an argument");
    return region;
}

void run_launch(const LaunchHeader& launch, FILE* in, FILE* out) {
    if (launch.count != Word(entry.count))
        fail({FATAL, "wrong arguments",
              format("The kernel has %d parameters, but the launch passes %llu arguments.",
                     entry.count, launch.count)});
    require(launch.count <= MAX_ARGUMENTS, "pass that many arguments");
    Region* arrays[MAX_ARGUMENTS];
    for (int i = 0; i < entry.count; i++) arrays[i] = read_argument(in, i, arrays);
    dynamic_shared(nullptr);
    resize(*dynamic_region, launch.shared_bytes, true);
    check_shared_total();

    dim3 grid = position.grid_size = dim3(launch.grid[0], launch.grid[1], launch.grid[2]);
    dim3 size = position.block_size = dim3(launch.block[0], launch.block[1], launch.block[2]);
    thread_count = size.x * size.y * size.z;
    for (unsigned i = 0; i < unsigned(thread_count); i++) {
        if (!threads[i].context.uc_stack.ss_size) create(threads[i]);
        threads[i].index = {i % size.x, i / size.x % size.y, i / size.x / size.y};
    }
    uint3& block = position.block;
    for (block.z = 0; block.z < grid.z; block.z++)
        for (block.y = 0; block.y < grid.y; block.y++)
            for (block.x = 0; block.x < grid.x; block.x++) run_block();
    if (reported[GLOBAL_RACE] || reported[EARLY_EXIT]) quit();

    for (int i = 0; i < entry.count; i++)
        if (arrays[i]) fwrite(arrays[i]->data, 1, arrays[i]->bytes, out);
    fputc('\n', out);
    fflush(out);
    for (int i = 0; i < entry.count; i++) {
        if (!arrays[i]) continue;
        resize(*arrays[i], 0, false);
        arrays[i]->used = false;
    }
}

void on_signal(int number, siginfo_t*, void* raw) {
    auto& machine = ((ucontext_t*)raw)->uc_mcontext;
#if defined(__APPLE__) && defined(__aarch64__)
    uintptr_t address = machine->__ss.__pc;
#elif defined(__APPLE__)
    uintptr_t address = machine->__ss.__rip;
#elif defined(__aarch64__)
    uintptr_t address = machine.pc;
#elif defined(__x86_64__)
    uintptr_t address = machine.gregs[REG_RIP];
#else
    uintptr_t address = 0;
#endif
    require(current, "go on after a crash outside the kernel");
    if (bad_index.count) note(bad_index.report);
    bool memory = number == SIGSEGV || number == SIGBUS;
    const char* what = memory             ? "uses an address that belongs to no array"
                       : number == SIGFPE ? "divides an integer by zero"
                                          : "aborts, or leaves a function without returning a value";
    note({FATAL, memory ? "illegal address" : number == SIGFPE ? "division by zero" : "trap",
          format("The kernel crashed: %s %s.", full_name_of(*current).text, what), current,
          code_offset((void*)(address + 1))});
    quit();
}

void catch_signals() {
    static char room[256 << 10];
    stack_t stack = {};
    stack.ss_sp = room;
    stack.ss_size = sizeof room;
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    for (int number : numbers) sigaction(number, &action, nullptr);
}

}  // namespace

#include "hooks.h"

void* tilelab::shared(size_t bytes, const char* name) {
    shared_bytes += bytes;
    if (reports) check_shared_total();  // one declared outside any function comes before main
    Region& region = new_region(true, format("shared `%s`", name).text);
    resize(region, bytes, true);
    fill_with_junk(region);
    return region.data;
}

void* tilelab::dynamic_shared(const char* name) {
    if (!dynamic_region) dynamic_region = &new_region(true, "");
    if (name) snprintf(dynamic_region->name, sizeof Region::name, "dynamic shared `%s`", name);
    return dynamic_region->data;
}

int tilelab::block_barrier(bool predicate) {
    current->brought = predicate;
    wait_in(AT_BARRIER);
    return barrier_count;
}

int tilelab::lane() { return (current - threads) % 32; }

const Lanes& tilelab::warp_exchange(unsigned mask, Word value) {
    if (!(mask >> lane() & 1))
        fail({FATAL, "divergent barrier",
              format("At {here}, %s is lane %d, which its own mask 0x%08x leaves out.",
                     full_name_of(*current).text, lane(), mask)});
    current->mask = mask;
    current->brought = value;
    wait_in(AT_WARP);
    return current->received;
}

unsigned tilelab::active_lanes() {
    current->mask = caller_of(*current);  // lanes at the same call count as active together
    wait_in(AT_ACTIVEMASK);
    return current->received.present;
}

void tilelab::set_atomic(bool on) { in_atomic = on, has_used_atomics = true; }
void tilelab::fence() { has_fenced = true; }
void tilelab::let_others_run() { wait_in(READY); }

void tilelab::trap() {
    fail({FATAL, "trap", format("__trap() was called by %s.", full_name_of(*current).text)});
}

int main() {
    Dl_info program;
    require(dladdr((void*)thread_main, &program), "find its own address");
    program_base = uintptr_t(program.dli_fbase);
    FILE *in = fopen("launches", "rb"), *out = fopen("arrays", "wb");
    reports = fopen("reports", "w");
    require(in && out && reports, "open its files");
    setvbuf(stdout, nullptr, _IOLBF, 0);
    catch_signals();
    entry = kernel();
    for (LaunchHeader launch; fread(&launch, sizeof launch, 1, in) == 1;) run_launch(launch, in, out);
}
