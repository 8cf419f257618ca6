// Part of runtime.cpp: the state of one block's threads, and reporting what they did wrong.

constexpr int MAX_THREADS = 1024, MAX_FRAMES = 64;

enum State { READY, AT_BARRIER, AT_WARP, AT_ACTIVEMASK, DONE };

struct Thread {
    ucontext_t context;
    State state;
    uint3 index;
    unsigned mask;
    Word brought;
    Lanes received;
    unsigned met_lane_at[32];  // when it last synchronized with each lane of its warp
    int depth;
    unsigned callers[MAX_FRAMES];
};

Thread threads[MAX_THREADS];
Thread* current;  // null while the scheduler runs
int thread_count;
ucontext_t scheduler;

// A logical clock, which ticks at each synchronization.
unsigned now = 1, block_began, barrier_passed;

uintptr_t program_base;
unsigned code_offset(void* address) { return uintptr_t(address) - program_base; }
#define CALL_SITE code_offset(__builtin_return_address(0))

unsigned caller_of(const Thread& thread) {
    return thread.depth > 0 && thread.depth <= MAX_FRAMES ? thread.callers[thread.depth - 1] : 0;
}

struct Text { char text[640]; };

__attribute__((format(printf, 1, 2))) Text format(const char* pattern, ...) {
    Text result;
    va_list values;
    va_start(values, pattern);
    vsnprintf(result.text, sizeof result.text, pattern, values);
    va_end(values);
    return result;
}

Text name_of(const Thread& thread) {
    return format("thread (%u,%u,%u)", thread.index.x, thread.index.y, thread.index.z);
}

Text full_name_of(const Thread& thread) {
    const uint3& block = position.block;
    return format("%s of block (%u,%u,%u)", name_of(thread).text, block.x, block.y, block.z);
}

// The first report of the highest rank is shown. Those from FATAL up end the run.
enum Rank { REMARK, GLOBAL_RACE, EARLY_EXIT, FATAL, SHARED_RACE };

struct Report {
    Rank rank;
    const char* fault;
    Text message;  // reports.py fills in {here} and {there}
    const Thread* thread = current;
    unsigned site = 0, there[2] = {0, 0}, line = 0;
};

FILE* reports;
bool reported[SHARED_RACE + 1];

void note(const Report& report) {
    if (reported[report.rank]) return;
    reported[report.rank] = true;
    fprintf(reports, "%d\t%s\t%u\t%x", report.rank, report.fault, report.line, report.site);
    if (const Thread* thread = report.thread)
        for (int i = thread->depth < MAX_FRAMES ? thread->depth : MAX_FRAMES; i-- > 0;)
            fprintf(reports, " %x", thread->callers[i]);
    fprintf(reports, "\t%x %x\t%s\n", report.there[0], report.there[1], report.message.text);
    fflush(reports);
}

[[noreturn]] void quit() {
    fflush(stdout);
    _exit(1);
}

[[noreturn]] void fail(const Report& report) {
    note(report);
    // Junk read from shared memory may be what led this thread astray. Let the others reach their
    // next barrier: if one of them writes what it read, the missing barrier is the better report.
    if (report.rank == FATAL && reported[REMARK] && current) {
        current->state = DONE;
        swapcontext(&current->context, &scheduler);
    }
    quit();
}

void* map_memory(size_t bytes, int protection) {
    void* memory = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? nullptr : memory;
}

void require(bool condition, const char* what) {
    if (condition) return;
    printf("The emulator could not %s.\n", what);
    quit();
}
