// One block per tile, one thread per pixel. TILE is set when the kernel is compiled.
extern "C" __global__ void tile_median(const unsigned char* gray, unsigned char* medians,
                                       int width, int height) {
    __shared__ unsigned char tile[TILE * TILE];
    int x = blockIdx.x * TILE + threadIdx.x;
    int y = blockIdx.y * TILE + threadIdx.y;
    int count = TILE * TILE;

    if (x < width && y < height)
        tile[y * width + x] = gray[(size_t)y * width + x];
    __syncthreads();

    if (threadIdx.x == 0 && threadIdx.y == 0) {
        for (int i = 0; i < count; i++)
            for (int j = i + 1; j < count; j++)
                if (tile[j] < tile[i]) {
                    unsigned char smaller = tile[j];
                    tile[j] = tile[i];
                    tile[i] = smaller;
                }
        medians[(size_t)blockIdx.y * gridDim.x + blockIdx.x] = tile[count / 2];
    }
}
