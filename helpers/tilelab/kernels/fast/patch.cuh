// Reading a thread's patch of the image into registers, as gray levels packed four to a word.
enum Layout { GRAY, PLANAR, INTERLEAVED };

template <int N>
struct Words {
    Word at[N];  // indexed only by constants, once the loops are unrolled, so it is registers
};

// One load instruction of 8 or 16 bytes. The address must be a multiple of that size.
template <int VECTOR>
__device__ inline void load_vector(const Byte* address, Word* into) {
    if constexpr (VECTOR == 16) {
        uint4 v = __ldg((const uint4*)address);
        into[0] = v.x, into[1] = v.y, into[2] = v.z, into[3] = v.w;
    } else {
        uint2 v = __ldg((const uint2*)address);
        into[0] = v.x, into[1] = v.y;
    }
}

// BYTES bytes in wide loads. From an address that may be unaligned, that means loading the
// aligned vectors around them, one more than they would fill, and shifting them into place.
template <int BYTES, int VECTOR, bool ALIGNED>
__device__ inline Words<BYTES / 4> load(const Byte* address) {
    constexpr int SPAN = ALIGNED ? BYTES : BYTES + VECTOR;
    Word skip = ALIGNED ? 0 : (size_t)address % VECTOR;
    Word raw[SPAN / 4];
#pragma unroll
    for (int i = 0; i < SPAN; i += VECTOR) load_vector<VECTOR>(address - skip + i, raw + i / 4);

    // Registers can't be indexed by a variable, so shift by two words or none, then one or none.
    if constexpr (!ALIGNED) {
#pragma unroll
        for (int words = VECTOR / 8; words > 0; --words)
#pragma unroll
            for (int i = 0; i + words < SPAN / 4; ++i)
                raw[i] = skip & 4 * words ? raw[i + words] : raw[i];
    }
    Words<BYTES / 4> bytes;
#pragma unroll
    for (int i = 0; i < BYTES / 4; ++i) {
        if constexpr (ALIGNED) bytes.at[i] = raw[i];
        else bytes.at[i] = __funnelshift_r(raw[i], raw[i + 1], 8 * skip);  // the last 0 to 3 bytes
    }
    return bytes;
}

// __dp2a_lo(weights, bytes, sum) adds bytes 0 and 1 of a word, each times its own 16-bit weight,
// to a sum; __dp2a_hi takes bytes 2 and 3. So a pixel costs two instructions, with no unpacking.
__device__ constexpr Word weights(Word first, Word second) { return first | second << 16; }

// Gray is a weighted sum >> 16, which is its byte 2. This gathers that byte from four sums.
__device__ inline Word pack_grays(Word a, Word b, Word c, Word d) {
    return __byte_perm(__byte_perm(a, b, 0x62), __byte_perm(c, d, 0x62), 0x5410);
}

// Four pixels from the words RRRR, GGGG and BBBB.
__device__ inline Word gray_from_planes(Word red, Word green, Word blue) {
    Word left = __byte_perm(red, green, 0x5140), right = __byte_perm(red, green, 0x7362);  // RGRG
    return pack_grays(
        __dp2a_lo(weights(RED, GREEN), left, __dp2a_lo(weights(BLUE, 0), blue, HALF)),
        __dp2a_hi(weights(RED, GREEN), left, __dp2a_lo(weights(0, BLUE), blue, HALF)),
        __dp2a_lo(weights(RED, GREEN), right, __dp2a_hi(weights(BLUE, 0), blue, HALF)),
        __dp2a_hi(weights(RED, GREEN), right, __dp2a_hi(weights(0, BLUE), blue, HALF)));
}

// Four pixels from the words RGBR, GBRG and BRGB.
__device__ inline Word gray_from_triples(Word rgbr, Word gbrg, Word brgb) {
    return pack_grays(
        __dp2a_lo(weights(RED, GREEN), rgbr, __dp2a_hi(weights(BLUE, 0), rgbr, HALF)),
        __dp2a_hi(weights(0, RED), rgbr, __dp2a_lo(weights(GREEN, BLUE), gbrg, HALF)),
        __dp2a_hi(weights(RED, GREEN), gbrg, __dp2a_lo(weights(BLUE, 0), brgb, HALF)),
        __dp2a_lo(weights(0, RED), brgb, __dp2a_hi(weights(GREEN, BLUE), brgb, HALF)));
}

// WIDTH neighbouring pixels of one row.
template <int WIDTH, Layout LAYOUT, bool ALIGNED>
__device__ inline Words<WIDTH / 4> read_row(const Byte* pixel, Index channel_stride) {
    Words<WIDTH / 4> gray;
    if constexpr (LAYOUT == GRAY) {
        gray = load<WIDTH, WIDTH, ALIGNED>(pixel);
    } else if constexpr (LAYOUT == PLANAR) {
        auto red = load<WIDTH, WIDTH, ALIGNED>(pixel);
        auto green = load<WIDTH, WIDTH, ALIGNED>(pixel + channel_stride);
        auto blue = load<WIDTH, WIDTH, ALIGNED>(pixel + 2 * channel_stride);
#pragma unroll
        for (int i = 0; i < WIDTH / 4; ++i)
            gray.at[i] = gray_from_planes(red.at[i], green.at[i], blue.at[i]);
    } else {
        auto rgb = load<3 * WIDTH, WIDTH, ALIGNED>(pixel);
#pragma unroll
        for (int i = 0; i < WIDTH / 4; ++i)
            gray.at[i] = gray_from_triples(rgb.at[3 * i], rgb.at[3 * i + 1], rgb.at[3 * i + 2]);
    }
    return gray;
}

// Wide loads reach past a row's ends. Inside the image that is harmless, as those pixels are never
// counted, but at its first and last bytes they would leave the array.
template <int WIDTH, bool ALIGNED>
__device__ inline bool stays_inside(const Job& job, Index top_row, Index bottom_row) {
    constexpr int OVERHANG = ALIGNED ? 0 : WIDTH;
    Index last_row = (job.height - 1) * job.row_stride;
    Index begin = min(last_row, 0LL), end = max(last_row, 0LL) + job.width * job.pixel_stride;
    return min(top_row, bottom_row) - OVERHANG >= begin &&
           max(top_row, bottom_row) + WIDTH * job.pixel_stride + OVERHANG <= end;
}

// A patch of WIDTH x ROWS pixels, `offset` bytes into the image, of which width x height exist.
// The places of the others get arbitrary levels.
template <int WIDTH, int ROWS, Layout LAYOUT, bool ALIGNED>
__device__ inline Words<WIDTH * ROWS / 4> read_patch(const Job& job, Index offset, int width,
                                                     int height) {
    constexpr int ROW_WORDS = WIDTH / 4;
    Words<ROW_WORDS * ROWS> patch = {};
    if (width <= 0 || height <= 0) return patch;

    const Byte* corner = first_pixel(job) + offset;
    if (stays_inside<WIDTH, ALIGNED>(job, offset, offset + (height - 1) * job.row_stride)) {
        // Repeating the last row, where a test would branch, lets all the loads start together.
#pragma unroll
        for (int y = 0; y < ROWS; ++y) {
            const Byte* pixel = corner + min(y, height - 1) * job.row_stride;
            auto row = read_row<WIDTH, LAYOUT, ALIGNED>(pixel, job.channel_stride);
#pragma unroll
            for (int i = 0; i < ROW_WORDS; ++i) patch.at[y * ROW_WORDS + i] = row.at[i];
        }
    } else {
        // A few threads in the whole grid go byte by byte. Each row enters at the top of the
        // patch and pushes the others down, which keeps the indices constant in a rolled loop.
#pragma unroll 1
        for (int y = height - 1; y >= 0; --y) {
#pragma unroll
            for (int i = ROW_WORDS * ROWS - 1; i >= 0; --i)
                patch.at[i] = i < ROW_WORDS ? 0 : patch.at[i - ROW_WORDS];
#pragma unroll
            for (int x = 0; x < WIDTH; ++x) {
                const Byte* pixel = corner + y * job.row_stride +
                                    min(x, width - 1) * (LAYOUT == INTERLEAVED ? 3 : 1);
                Word gray = gray_at(pixel, LAYOUT == GRAY ? 1 : 3, job.channel_stride);
                patch.at[x / 4] |= gray << 8 * (x % 4);
            }
        }
    }
    return patch;
}
