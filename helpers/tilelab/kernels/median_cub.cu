#include <cub/block/block_radix_sort.cuh>

// One block per tile, one thread per pixel. TILE is set when the kernel is compiled.
extern "C" __global__ void __launch_bounds__(TILE * TILE)
tile_median(const unsigned char* gray, unsigned char* medians, int width, int height) {
    using Sort = cub::BlockRadixSort<unsigned char, TILE, 1,  // key, block width, keys a thread
                                     cub::NullType, 4, true, cub::BLOCK_SCAN_WARP_SCANS,
                                     cudaSharedMemBankSizeFourByte, TILE>;  // block height
    __shared__ typename Sort::TempStorage scratch;
    int x = blockIdx.x * TILE + threadIdx.x;
    int y = blockIdx.y * TILE + threadIdx.y;
    int columns = min(TILE, width - (int)blockIdx.x * TILE);  // fewer at the right edge
    int rows = min(TILE, height - (int)blockIdx.y * TILE);    // fewer at the bottom edge
    int count = rows * columns;

    // Every thread must join the sort. Those outside the image bring 255, which sorts last.
    unsigned char pixel[1] = {255};
    if (x < width && y < height)
        pixel[0] = gray[(size_t)y * width + x];
    Sort(scratch).Sort(pixel);

    // The block's threads, counted row by row, now hold the pixels in sorted order.
    int rank = threadIdx.y * TILE + threadIdx.x;
    if (rank == count / 2)
        medians[(size_t)blockIdx.y * gridDim.x + blockIdx.x] = pixel[0];
}
