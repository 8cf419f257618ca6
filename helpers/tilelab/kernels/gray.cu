// One thread per pixel. The weights are 0.299, 0.587 and 0.114, times 65536.
extern "C" __global__ void rgb_to_gray(const unsigned char* red, const unsigned char* green,
                                       const unsigned char* blue, unsigned char* gray,
                                       int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) {
        size_t i = (size_t)y * width + x;
        gray[i] = (19595 * red[i] + 38470 * green[i] + 7471 * blue[i] + 32768) >> 16;
    }
}
