// Holds its stream until the host writes `ticket` to `slot`, which is in pinned memory.
// It gives up after a few milliseconds, in case the host is itself waiting for this stream.
extern "C" __global__ void gate(const volatile int* slot, int ticket) {
    long long began = clock64();
    while (*slot < ticket && clock64() - began < 4000000) {}
}
