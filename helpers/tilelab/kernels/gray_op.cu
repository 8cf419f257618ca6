// What to do with one pixel. cuda.compute links it into cub::DeviceTransform, which does the rest.
struct Pixel { unsigned char red, green, blue; };

extern "C" __device__ void gray_of(void* input, void* output) {
    Pixel p = *static_cast<Pixel*>(input);
    *static_cast<unsigned char*>(output) =
        (19595 * p.red + 38470 * p.green + 7471 * p.blue + 32768) >> 16;
}
