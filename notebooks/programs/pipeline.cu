// The course's finished pipeline in CUDA C++: RGB planes, to gray, to the median of each tile.
//
//   pip install nvidia-cuda-cccl    # newer headers than most toolkits have
//   nvcc -std=c++17 -O3 -arch=native -I PATH_TO_THEM/include/cccl pipeline.cu -o pipeline
//   ./pipeline [IMAGES [WIDTH [HEIGHT]]]

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <random>
#include <stdexcept>
#include <vector>

#include <cub/block/block_radix_sort.cuh>
#include <cub/device/device_transform.cuh>
#include <cuda/algorithm>
#include <cuda/buffer>
#include <cuda/devices>
#include <cuda/launch>
#include <cuda/memory_pool>
#include <cuda/std/mdspan>
#include <cuda/stream>
#include <nvtx3/nvtx3.hpp>

constexpr int TILE = 32, WORKERS = 3, RUNS = 21;

using Pixel = std::uint8_t;
template <class T>
using View = cuda::std::mdspan<T, cuda::std::dims<2>>;  // rows and columns

struct ToGray {
    __host__ __device__ Pixel operator()(Pixel red, Pixel green, Pixel blue) const {
        return (19595 * red + 38470 * green + 7471 * blue + 32768) >> 16;
    }
};

// One block per tile, one thread per pixel.
__global__ void __launch_bounds__(TILE * TILE)
tile_median(View<const Pixel> gray, View<Pixel> medians) {
    auto at = cuda::gpu_thread.index(cuda::grid);  // in the whole image
    auto tile = cuda::block.index(cuda::grid);
    int height = gray.extent(0), width = gray.extent(1);
    Pixel pixel[1] = {255};  // outside the image: sorts last
    if (at.x < width && at.y < height) pixel[0] = gray(at.y, at.x);

    using Sort = cub::BlockRadixSort<Pixel, TILE, 1, cub::NullType, 4, true,
                                     cub::BLOCK_SCAN_WARP_SCANS, cudaSharedMemBankSizeFourByte, TILE>;
    __shared__ Sort::TempStorage scratch;
    Sort(scratch).Sort(pixel);

    int count = min(TILE, width - (int)tile.x * TILE) * min(TILE, height - (int)tile.y * TILE);
    if (cuda::gpu_thread.rank(cuda::block) == count / 2) medians(tile.y, tile.x) = pixel[0];
}

// An image, and the place for its result.
struct Image {
    int height, width, rows, columns;
    cuda::host_buffer<Pixel> planes, medians;
};

Image make_image(cuda::stream_ref stream, int height, int width, int seed) {
    int rows = (height + TILE - 1) / TILE, columns = (width + TILE - 1) / TILE;
    auto& pinned = cuda::pinned_default_memory_pool();
    cuda::host_buffer<Pixel> planes{stream, pinned, 3ul * height * width, cuda::no_init};
    cuda::host_buffer<Pixel> medians{stream, pinned, 1ul * rows * columns, cuda::no_init};
    stream.sync();  // a buffer exists only once its stream gets there

    std::mt19937 random(seed);
    std::generate(planes.begin(), planes.end(), [&] { return Pixel(random()); });
    return {height, width, rows, columns, std::move(planes), std::move(medians)};
}

// Queues all the work for one image, and waits for none of it.
void process(cuda::stream_ref stream, Image& image) {
    nvtx3::scoped_range range{"image"};  // closes at the end of its scope
    std::size_t pixels = 1ul * image.height * image.width;

    auto& pool = cuda::device_default_memory_pool(stream.device());
    cuda::device_buffer<Pixel> planes{stream, pool, 3 * pixels, cuda::no_init};
    cuda::device_buffer<Pixel> gray{stream, pool, pixels, cuda::no_init};
    cuda::device_buffer<Pixel> medians{stream, pool, image.medians.size(), cuda::no_init};

    cuda::copy_bytes(stream, image.planes, planes);

    Pixel* red = planes.data();
    auto channels = cuda::std::make_tuple(red, red + pixels, red + 2 * pixels);
    if (cub::DeviceTransform::Transform(channels, gray.data(), pixels, ToGray{}, stream.get()))
        throw std::runtime_error("The gray transform failed.");

    auto config = cuda::make_config(cuda::grid_dims(dim3(image.columns, image.rows)),
                                    cuda::block_dims<TILE, TILE>());
    cuda::launch(stream, config, tile_median,
                 View<const Pixel>(gray.data(), image.height, image.width),
                 View<Pixel>(medians.data(), image.rows, image.columns));

    cuda::copy_bytes(stream, medians, image.medians);
}  // the buffers go back to the pool, once the stream has finished with them

void process_all(std::vector<cuda::stream>& streams, std::vector<Image>& images) {
    auto work = [&](std::size_t worker) {
        for (std::size_t i = worker; i < images.size(); i += WORKERS)
            process(streams[worker], images[i]);
        streams[worker].sync();
    };
    std::vector<std::future<void>> threads;
    for (int worker = 0; worker < WORKERS; worker++)
        threads.push_back(std::async(std::launch::async, work, worker));
    for (auto& thread : threads) thread.get();  // passes on its exception, if it threw one
}

// The right answer, on the CPU.
std::vector<Pixel> reference(const Image& image) {
    std::size_t pixels = 1ul * image.height * image.width;
    std::vector<Pixel> medians, tile;
    for (int top = 0; top < image.height; top += TILE)
        for (int left = 0; left < image.width; left += TILE) {
            tile.clear();
            for (int y = top; y < std::min(top + TILE, image.height); y++)
                for (int x = left; x < std::min(left + TILE, image.width); x++) {
                    const Pixel* red = image.planes.data() + 1ul * y * image.width + x;
                    tile.push_back(ToGray{}(red[0], red[pixels], red[2 * pixels]));
                }
            std::nth_element(tile.begin(), tile.begin() + tile.size() / 2, tile.end());
            medians.push_back(tile[tile.size() / 2]);
        }
    return medians;
}

int main(int argc, char** argv) try {
    int count = argc > 1 ? std::atoi(argv[1]) : 6, width = argc > 2 ? std::atoi(argv[2]) : 2304;
    int height = argc > 3 ? std::atoi(argv[3]) : width;
    if (std::min({count, width, height}) < 1)
        throw std::runtime_error("Give IMAGES, WIDTH and HEIGHT as whole numbers of 1 or more.");

    cuda::device_ref device = cuda::devices[0];
    cuda::device_default_memory_pool(device).set_attribute(
        cuda::memory_pool_attributes::release_threshold, SIZE_MAX);  // keep memory between runs
    std::vector<cuda::stream> streams;
    for (int worker = 0; worker < WORKERS; worker++) streams.emplace_back(device);

    std::vector<Image> images;
    std::vector<std::vector<Pixel>> expected;
    for (int seed = 0; seed < count; seed++) {
        images.push_back(make_image(streams[0], height, width, seed));
        expected.push_back(reference(images.back()));
    }

    std::vector<double> times;
    for (int run = 0; run <= RUNS; run++) {
        for (auto& image : images) std::fill(image.medians.begin(), image.medians.end(), 0);
        auto began = std::chrono::steady_clock::now();
        process_all(streams, images);
        std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - began;
        if (run) times.push_back(took.count());  // the first run is a warm-up
        for (int i = 0; i < count; i++)
            if (!std::equal(expected[i].begin(), expected[i].end(), images[i].medians.begin()))
                throw std::runtime_error("The medians differ from the reference.");
    }
    std::sort(times.begin(), times.end());
    auto name = device.name();
    std::printf("%d images of %dx%d on %.*s: %.2f ms (%.2f to %.2f, %d runs), all exact\n", count,
                width, height, (int)name.size(), name.data(), times[RUNS / 2], times[RUNS / 4],
                times[3 * RUNS / 4], RUNS);
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
