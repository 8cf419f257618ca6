// One warp per 32x32 tile, and four tiles to a block of (32, 4) threads.
// Only for planes whose sides are multiples of 32, which keeps every load aligned.
extern "C" __global__ void __launch_bounds__(128)
wide_median(const uint4* planes, unsigned char* medians, int width, int height) {
    __shared__ int all_counts[4][256], all_coarse[4][16];
    int *counts = all_counts[threadIdx.y], *coarse = all_coarse[threadIdx.y];
    int lane = threadIdx.x, column = blockIdx.x * 4 + threadIdx.y;
    if (column >= width / 32) return;  // a whole warp leaves, and no other waits for it
    for (int level = lane; level < 256; level += 32) counts[level] = 0;
    __syncwarp();

    size_t row_length = width / 16, plane = row_length * height;  // a uint4 is 16 pixels
    for (int y = lane / 2; y < 32; y += 16) {                     // two lanes to a row
        size_t i = (blockIdx.y * 32 + y) * row_length + column * 2 + lane % 2;
        union { uint4 all; unsigned char at[16]; } red, green, blue;
        red.all = planes[i], green.all = planes[plane + i], blue.all = planes[2 * plane + i];
#pragma unroll
        for (int k = 0; k < 16; ++k) {
            int gray = (19595 * red.at[k] + 38470 * green.at[k] + 7471 * blue.at[k] + 32768) >> 16;
            atomicAdd(&counts[gray], 1);
        }
    }
    __syncwarp();

    if (lane < 16) {
        int sum = 0;
        for (int k = 0; k < 16; ++k) sum += counts[16 * lane + k];
        coarse[lane] = sum;
    }
    __syncwarp();

    if (lane == 0) {
        int rank = 512, level = 0;
        for (; rank >= coarse[level / 16]; level += 16) rank -= coarse[level / 16];
        for (; rank >= counts[level]; ++level) rank -= counts[level];
        medians[(size_t)blockIdx.y * (width / 32) + column] = level;
    }
}
