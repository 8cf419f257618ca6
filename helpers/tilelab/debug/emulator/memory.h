// Part of runtime.cpp: arrays and shared variables, and the checks on each access to them.
//
// Each one lies in the middle of its own huge slot of address space, so even a wild index lands
// in the slot of the array that it was meant for.

constexpr size_t SLOTS = 64, MAX_SHARED = 48 << 10, MAX_WATCHED = 4 << 20, PAGE = 64 << 10;
constexpr int JUNK = 0xA5;

struct Access { unsigned time, thread, site, caller; };
struct History { Access write, atomic, reads[2]; };  // of one byte

struct Region {
    char* data;
    size_t bytes;
    bool used, shared;
    char name[64];
    History* history;  // null if races are not looked for
};

Region regions[SLOTS];
Region* dynamic_region;
uintptr_t arena, arena_bytes;
int slot_bits;
size_t shared_bytes;
bool in_atomic, has_fenced, has_used_atomics;

Region& new_region(bool shared, const char* name) {
    for (int bits = 37; !arena; bits--) {
        require(bits >= 24, "reserve address space");
        arena = uintptr_t(map_memory(SLOTS << bits, PROT_NONE));
        slot_bits = bits;
        arena_bytes = arena ? SLOTS << bits : 0;
    }
    size_t slot = 0;
    while (slot < SLOTS && regions[slot].used) slot++;
    require(slot < SLOTS, "hold that many arrays");
    Region& region = regions[slot];
    region = {(char*)(arena + (slot << slot_bits) + (size_t(1) << (slot_bits - 1))), 0, true, shared};
    snprintf(region.name, sizeof region.name, "%s", name);
    return region;
}

void resize(Region& region, size_t bytes, bool watched) {
    size_t room = bytes / PAGE * PAGE + PAGE;
    bool fits = room < size_t(1) << (slot_bits - 1);
    require(fits && !mprotect(region.data, room, PROT_READ | PROT_WRITE), "allocate an array");
    region.bytes = bytes;
    free(region.history);
    region.history = nullptr;
    if (watched && bytes <= MAX_WATCHED) region.history = (History*)calloc(bytes, sizeof(History));
}

void fill_with_junk(Region& region) {
    for (size_t i = 0; i < region.bytes; i++) region.data[i] = JUNK;
}

void check_shared_total() {
    size_t total = shared_bytes + (dynamic_region ? dynamic_region->bytes : 0);
    if (total > MAX_SHARED)
        fail({FATAL, "too much shared memory",
              format("A block uses %zu bytes of shared memory, and CUDA allows %zu.", total,
                     MAX_SHARED)});
}

// Whether a GPU guarantees that `earlier` is over before the running thread goes on.
inline bool is_settled(const Access& earlier, const Region& region) {
    if (earlier.time < block_began) return earlier.time == 0 || region.shared;
    unsigned self = current - threads;
    return earlier.time < barrier_passed || earlier.thread == self ||
           (earlier.thread / 32 == self / 32 &&
            earlier.time < current->met_lane_at[earlier.thread % 32]);
}

enum Conflict { READ_AFTER_WRITE, WRITE_AFTER_READ, WRITE_AFTER_WRITE, LOST_UPDATE };

Report race(const Region& region, Conflict conflict, const Access& earlier, const Access& later) {
    const char* verbs[][2] = {
        {"reads", "writes"}, {"writes", "reads"}, {"writes", "also writes"}, {"updates", "updates"}};
    bool same_block = earlier.time >= block_began;
    bool needs_barrier = same_block && conflict <= WRITE_AFTER_READ;
    const char* advice =
        needs_barrier             ? "No __syncthreads() comes between, so either may be first."
        : conflict == LOST_UPDATE ? "One update can undo the other: use an atomic, like atomicAdd."
                                  : "A GPU may run them in either order.";
    Text other = same_block ? name_of(threads[earlier.thread]) : format("another block");
    return {region.shared ? SHARED_RACE : GLOBAL_RACE,
            needs_barrier ? "missing barrier" : "race",
            format("At {here}, %s %s an element of %s that %s %s at {there}. %s",
                   full_name_of(*current).text, verbs[conflict][0], region.name, other.text,
                   verbs[conflict][1], advice),
            current, later.site, {earlier.site, earlier.caller}};
}

void report_race(const Report& report) {
    // A fence makes no thread wait, but with atomics it can order accesses in ways not modelled.
    if (has_fenced && has_used_atomics) return;
    note(report);
    if (report.rank == SHARED_RACE) quit();
}

// Threads may all store the same value. The check comes before the store, so the verdict waits.
struct { const char* byte; char before[16]; size_t size; Report report; } overwrite;

void judge_overwrite() {
    const char* byte = overwrite.byte;
    overwrite.byte = nullptr;
    for (size_t i = 0; byte && i < overwrite.size; i++)
        if (byte[i] != overwrite.before[i]) return report_race(overwrite.report);
}

// A read of another thread's write is a lost update, as in `count += 1`, only if this thread goes
// on to write the same byte. Otherwise it is a missing barrier, which is known when it next waits.
struct { const History* history; Report report; } early_read;

void judge_early_read() {
    if (!early_read.history) return;
    early_read.history = nullptr;
    report_race(early_read.report);
}

void watch_read(Region& region, History& history, const Access& access) {
    bool written_by_other = !is_settled(history.write, region);
    if (written_by_other || !is_settled(history.atomic, region)) {
        const Access& writer = written_by_other ? history.write : history.atomic;
        const Access& read = history.reads[0];  // did the writer read it, with this instruction?
        bool may_update = written_by_other && read.site == access.site && read.thread == writer.thread;
        if (region.shared || !reported[GLOBAL_RACE]) {
            if (!may_update)
                report_race(race(region, READ_AFTER_WRITE, writer, access));
            else if (!early_read.history)
                early_read = {&history, race(region, READ_AFTER_WRITE, writer, access)};
        }
    }
    if (!is_settled(history.reads[0], region) &&
        (history.reads[0].thread / 32 != access.thread / 32 || is_settled(history.reads[1], region)))
        history.reads[1] = history.reads[0];
    history.reads[0] = access;
}

void watch_write(Region& region, size_t offset, size_t size, const Access& access) {
    History& history = region.history[offset];
    if (early_read.history == &history) {
        early_read.report = race(region, LOST_UPDATE, history.write, access);
        judge_early_read();
    }
    if (region.shared || !reported[GLOBAL_RACE]) {
        for (const Access& read : history.reads)
            if (!is_settled(read, region)) report_race(race(region, WRITE_AFTER_READ, read, access));
        if (!in_atomic && !is_settled(history.atomic, region))
            report_race(race(region, WRITE_AFTER_READ, history.atomic, access));
        if (!is_settled(history.write, region)) {
            if (in_atomic) {
                report_race(race(region, READ_AFTER_WRITE, history.write, access));
            } else if (!overwrite.byte) {
                overwrite.byte = region.data + offset;
                overwrite.size = size < sizeof overwrite.before ? size : sizeof overwrite.before;
                for (size_t i = 0; i < overwrite.size; i++) overwrite.before[i] = overwrite.byte[i];
                overwrite.report = race(region, WRITE_AFTER_WRITE, history.write, access);
            }
        }
    }
    (in_atomic ? history.atomic : history.write) = access;
}

// An index past a declared bound. The access usually follows, and makes a better report.
struct { int count; Report report; } bad_index;

[[noreturn]] void overflow(const Region& region, long long offset, size_t size, bool writes,
                           unsigned site) {
    fail({FATAL, region.shared ? "shared overflow" : "global overflow",
          format("Out of bounds: %s %s %zu byte%s at offset %lld of %s, which holds %zu bytes.",
                 full_name_of(*current).text, writes ? "writes" : "reads", size,
                 size == 1 ? "" : "s", offset, region.name, region.bytes),
          current, site, {}, bad_index.count ? bad_index.report.line : 0});
}

void check_in_arena(uintptr_t address, size_t size, bool writes, unsigned site) {
    Region& region = regions[(address - arena) >> slot_bits];
    if (!current || !region.used) return;
    size_t offset = address - uintptr_t(region.data);
    if (offset > region.bytes || size > region.bytes - offset)
        overflow(region, offset, size, writes, site);
    // A copy announces its write and its read before it makes either.
    if (overwrite.byte && (writes || site - overwrite.report.site > 256)) judge_overwrite();
    if (!region.history) return;
    Access access = {now, unsigned(current - threads), site, caller_of(*current)};
    for (size_t i = 0; i < size; i++) {
        History& history = region.history[offset + i];
        if (writes) {
            watch_write(region, offset + i, size - i, access);
            continue;
        }
        if (region.shared && !reported[REMARK] && history.write.time < block_began)
            note({REMARK, "",
                  format("The kernel ran to its end, but {here} reads a part of %s that no thread "
                         "has set. On a GPU it could hold anything.", region.name),
                  current, site});
        if (!in_atomic) watch_read(region, history, access);
    }
}

inline void check(const void* address, size_t size, bool writes, unsigned site) {
    if (uintptr_t(address) - arena < arena_bytes && size)
        check_in_arena(uintptr_t(address), size, writes, site);
}
