// Writes a row of 64 values for each entry of expected_intrinsics in test_backends.py.
extern "C" __global__ void intrinsics(const unsigned* in, unsigned* out) {
    __shared__ unsigned sum, largest, swaps;
    int t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    unsigned x = in[t], all = 0xffffffff;
    auto row = [&](unsigned value) { out[t] = value; out += 64; };
    if (t == 0) sum = largest = swaps = 0;

    row(__shfl_sync(all, x, 5));
    row(__shfl_sync(all, x, 11, 8));
    row(__shfl_up_sync(all, x, 3));
    row(__shfl_down_sync(all, x, 2, 16));
    row(__float_as_uint(__shfl_xor_sync(all, __uint_as_float(x), 9)));
    row(__ballot_sync(all, x & 1));
    row((__any_sync(all, t == 40) != 0) + 2 * (__all_sync(all, t != 40) != 0));
    row(__match_any_sync(all, x & 1));
    row(t % warpSize < 16 ? __shfl_xor_sync(0xffff, x, 1) : 0);
    row(__syncthreads_count(x & 1));
    row(__popc(x));
    row(__clz(x >> 9));
    row(__ffs(x));
    row(__brev(x));
    row(__byte_perm(x, 0xDDCCBBAA, 0x7043));
    row(__dp4a(x, 0xC8030201u, 7u));
    unsigned weights = 38470u << 16 | 19595u;
    row(__dp2a_hi(weights, x, __dp2a_lo(weights, x, 0u)));
    row(__umulhi(x, 1000));
    row(__funnelshift_r(x, 0xAB, 8));
    row(__vminu4(x, 0x80808080));
    row(min(-1, x));
    uint4 four = __ldg(reinterpret_cast<const uint4*>(in) + t / 4);
    row(four.z);

    atomicAdd(&sum, x & 255);
    atomicMax(&largest, x);
    for (unsigned guess = 0, seen; (seen = atomicCAS(&swaps, guess, guess + 1)) != guess;)
        guess = seen;
    __syncthreads();
    row(sum);
    row(largest);
    row(swaps);
}
