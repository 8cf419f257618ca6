// What a kernel's side of the program (device.h) and the runtime (runtime.cpp) know of each other.
#pragma once
#include <stddef.h>

struct uint3 { unsigned x, y, z; };
struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
};

namespace tilelab {

using Word = unsigned long long;

struct Position { uint3 thread, block; dim3 block_size, grid_size; };
extern Position position;  // of the thread that is running

enum Kind { INTEGER, FLOATING, OTHER, ARRAY };
struct Parameter { Kind kind; size_t size; bool read_only; };
struct Kernel { void (*call)(void** arguments); int count; const Parameter* parameters; };
Kernel kernel();

void* shared(size_t bytes, const char* name);
void* dynamic_shared(const char* name);

// Waits for the whole block, and counts the threads whose predicate is true.
int block_barrier(bool predicate);

// Waits for the lanes in `mask`, and tells each what all of them brought.
struct Lanes { unsigned present; Word values[32]; };
const Lanes& warp_exchange(unsigned mask, Word value);
unsigned active_lanes();
int lane();

void set_atomic(bool on);  // accesses made while this is on don't race with each other
void fence();
void let_others_run();
[[noreturn]] void trap();

}  // namespace tilelab
