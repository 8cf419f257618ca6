// Part of runtime.cpp: counting accesses, for counts.py.
//
// Lanes run one after another, so a warp's requests are put together afterwards: the nth time that
// its lanes come to one place, since they last waited, makes one request.

struct Tally { Word accesses[2], atomics, requests[2], cost[2]; };  // [0] reads, [1] writes

struct {
    Tally global, shared;  // their cost is in sectors, and in bank conflicts
    Word busiest, barriers, warp_operations;
    struct { const char* name; Word calls; } collectives[8];
} counted;

// The addresses that each lane of the running warp has used at one place.
struct Trace {
    bool shared, writes, pending;
    unsigned size;
    Trace* next;
    struct { Word* addresses; unsigned count, capacity; } lanes[32];
};

Trace* traces[PLACES][2][2];
Trace* pending_traces;
size_t pending_count;

// Keeps one of each value, and gives their number.
int keep_distinct(Word* values, int count) {
    int kept = 0;
    for (int i = 0; i < count; i++) {
        int j = kept;
        while (j > 0 && values[j - 1] != values[i]) j--;
        if (!j) values[kept++] = values[i];
    }
    return kept;
}

int sectors(Word* addresses, int count) {
    for (int i = 0; i < count; i++) addresses[i] /= 32;
    return keep_distinct(addresses, count);
}

// Each of the 32 banks serves one 4-byte word in a pass, to any number of lanes.
int conflicts(Word* addresses, int count) {
    for (int i = 0; i < count; i++) addresses[i] /= 4;
    unsigned char words[32] = {};
    int extra = 0;
    for (int i = keep_distinct(addresses, count); i-- > 0;)
        if (words[addresses[i] % 32]++ > extra) extra++;
    return extra;
}

void count_requests(Trace& trace) {
    Tally& tally = trace.shared ? counted.shared : counted.global;
    // A pass moves 128 bytes at most, so wide accesses go by half or quarter warps.
    int group = trace.shared && trace.size > 4 ? 128 / trace.size : 32;
    unsigned active = 0;
    for (int i = 0; i < 32; i++) active |= unsigned(trace.lanes[i].count > 0) << i;
    for (unsigned nth = 0; active; nth++) {
        tally.requests[trace.writes]++;
        for (unsigned left = active; left;) {
            Word addresses[32];
            int count = 0, end = (__builtin_ctz(left) / group + 1) * group;
            for (int i; left && (i = __builtin_ctz(left)) < end; left &= left - 1) {
                addresses[count++] = trace.lanes[i].addresses[nth];
                if (trace.lanes[i].count == nth + 1) trace.lanes[i].count = 0, active &= ~(1u << i);
            }
            tally.cost[trace.writes] += (trace.shared ? conflicts : sectors)(addresses, count);
        }
    }
}

void count_pending_requests() {
    for (; pending_traces; pending_traces = pending_traces->next) {
        count_requests(*pending_traces);
        pending_traces->pending = false;
    }
    pending_count = 0;
}

void add_use(Use& use, size_t offset, size_t size) {
    if (!use.count++ || offset < use.first) use.first = offset;
    if (offset + size > use.end) use.end = offset + size;
}

void count_atomic(Region& region, size_t offset, size_t size) {
    (region.shared ? counted.shared : counted.global).atomics++;
    current->accesses++;
    add_use(region.reads, offset, size);
    add_use(region.writes, offset, size);
}

void count_access(Region& region, size_t offset, size_t size, bool writes, unsigned place) {
    Trace*& trace = traces[place][region.shared][writes];
    if (!trace) trace = (Trace*)calloc(1, sizeof(Trace));
    if (!trace->pending) {
        trace->shared = region.shared, trace->writes = writes, trace->pending = true;
        trace->next = pending_traces;
        pending_traces = trace;
    }
    trace->size = (size | 16) & -(size | 16);  // a float3 moves as three floats
    auto& lane = trace->lanes[(current - threads) % 32];
    for (size_t at = offset; at < offset + size; at += trace->size) {
        if (lane.count == lane.capacity) {
            lane.capacity = 2 * lane.capacity + 4;
            lane.addresses = (Word*)realloc(lane.addresses, lane.capacity * sizeof(Word));
            require(lane.addresses, "count that many accesses");
        }
        lane.addresses[lane.count++] = Word(&region - regions) << 40 | at;
        (region.shared ? counted.shared : counted.global).accesses[writes]++;
        add_use(writes ? region.writes : region.reads, at, trace->size);
        current->accesses++;
        pending_count++;
    }
    if (pending_count > 8 << 20) count_pending_requests();  // an endless loop must not fill memory
}

void count_collective(const char* name) {
    auto* entry = counted.collectives;
    while (entry->name && strcmp(entry->name, name)) entry++;
    *entry = {name, entry->calls + 1};
}

// One line of JSON, with the names of `Counts`.
void write_counts(FILE* file, Region** buffers, size_t count) {
    const Tally &global = counted.global, &shared = counted.shared;
    const struct { const char* name; Word value; } numbers[] = {
        {"global_reads", global.accesses[0]},  {"global_writes", global.accesses[1]},
        {"shared_reads", shared.accesses[0]},  {"shared_writes", shared.accesses[1]},
        {"global_atomics", global.atomics},    {"shared_atomics", shared.atomics},
        {"read_requests", global.requests[0]}, {"write_requests", global.requests[1]},
        {"read_sectors", global.cost[0]},      {"write_sectors", global.cost[1]},
        {"read_conflicts", shared.cost[0]},    {"write_conflicts", shared.cost[1]},
        {"busiest_accesses", counted.busiest}, {"barriers", counted.barriers},
        {"warp_operations", counted.warp_operations}};
    fprintf(file, "{");
    for (auto& number : numbers) fprintf(file, "\"%s\": %llu, ", number.name, number.value);
    fprintf(file, "\"collectives\": {");
    for (auto* each = counted.collectives; each->name; each++)
        fprintf(file, "%s\"%s\": %llu", each == counted.collectives ? "" : ", ", each->name, each->calls);
    fprintf(file, "}, \"buffers\": [");
    for (size_t i = 0; i < count; i++) {
        const Use &read = buffers[i]->reads, &written = buffers[i]->writes;
        fprintf(file, "%s[%llu, %llu, %llu, %llu, %llu, %llu]", i ? ", " : "", read.count,
                read.first, read.end, written.count, written.first, written.end);
    }
    fprintf(file, "]}\n");
    counted = {};
}
