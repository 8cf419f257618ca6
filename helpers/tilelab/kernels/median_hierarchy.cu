#include <cuda/hierarchy>
#include <cuda/mdspan>
#include <cuda/std/span>

extern "C" __global__ void tile_median(const unsigned char* gray, unsigned char* medians,
                                       int width, int height) {
    __shared__ unsigned char storage[TILE * TILE];
    auto in_image = cuda::gpu_thread.index(cuda::grid);  // where am I in the whole image?
    auto in_tile = cuda::gpu_thread.index(cuda::block);  // where am I in my tile?
    int columns = min(TILE, width - (int)blockIdx.x * TILE);
    int rows = min(TILE, height - (int)blockIdx.y * TILE);

    cuda::std::mdspan image(gray, height, width);
    cuda::shared_memory_mdspan tile(storage, rows, columns);
    if (in_image.x < width && in_image.y < height)
        tile(in_tile.y, in_tile.x) = image(in_image.y, in_image.x);
    __syncthreads();

    if (in_tile.x == 0 && in_tile.y == 0) {
        cuda::std::span pixels(storage, rows * columns);  // the same memory, as one row
        for (size_t i = 0; i < pixels.size(); i++)
            for (size_t j = i + 1; j < pixels.size(); j++)
                if (pixels[j] < pixels[i]) cuda::std::swap(pixels[i], pixels[j]);
        medians[(size_t)blockIdx.y * gridDim.x + blockIdx.x] = pixels[pixels.size() / 2];
    }
}
