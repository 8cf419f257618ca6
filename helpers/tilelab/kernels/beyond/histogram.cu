// The median by counting, with no sort. One block per tile, one thread per pixel.
extern "C" __global__ void __launch_bounds__(TILE * TILE)
histogram_median(const unsigned char* gray, unsigned char* medians, int width, int height) {
    __shared__ int counts[256];  // how many of the tile's pixels have each gray level
    __shared__ int coarse[16];   // the same for each run of 16 levels, to shorten the search
    int thread = threadIdx.y * TILE + threadIdx.x;
    for (int level = thread; level < 256; level += TILE * TILE) counts[level] = 0;
    __syncthreads();

    int x = blockIdx.x * TILE + threadIdx.x;
    int y = blockIdx.y * TILE + threadIdx.y;
    if (x < width && y < height) {
        atomicAdd(&counts[gray[(size_t)y * width + x]], 1);
    }
    __syncthreads();

    for (int run = thread; run < 16; run += TILE * TILE) {
        int sum = 0;
        for (int k = 0; k < 16; ++k) sum += counts[16 * run + k];
        coarse[run] = sum;
    }
    __syncthreads();

    if (thread == 0) {  // skip the darker half of the pixels: whole runs first, then levels
        int rank = min(TILE, width - x) * min(TILE, height - y) / 2;
        int level = 0;
        for (; rank >= coarse[level / 16]; level += 16) rank -= coarse[level / 16];
        for (; rank >= counts[level]; ++level) rank -= counts[level];
        medians[(size_t)blockIdx.y * gridDim.x + blockIdx.x] = level;
    }
}
