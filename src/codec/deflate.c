#include "codec/deflate.h"

#ifdef HAVE_LIBDEFLATE

#include <libdeflate.h>

uint32_t checksum_of(uint32_t crc, Bytes bytes) {
    return bytes.size ? libdeflate_crc32(crc, bytes.at, bytes.size) : crc;
}

bool inflate_bytes(Context *cx, Bytes packed, uint8_t *into, size_t size) {
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater) out_of_memory(cx);
    bool whole = !libdeflate_deflate_decompress(inflater, packed.at, packed.size, into, size, NULL);
    libdeflate_free_decompressor(inflater);
    return whole;
}

#else

#define ZLIB_CONST
#include <zlib.h>

uint32_t checksum_of(uint32_t crc, Bytes bytes) {
    return bytes.size ? (uint32_t)crc32_z(crc, bytes.at, bytes.size) : crc;
}

/* zlib counts a step's bytes in 32 bits. */
static uInt step_to(const uint8_t *end, const uint8_t *at) { return (uInt)min_int(end - at, INT32_MAX); }

bool inflate_bytes(Context *cx, Bytes packed, uint8_t *into, size_t size) {
    z_stream stream = {.next_in = packed.at, .next_out = into};
    int status = inflateInit2(&stream, -MAX_WBITS);
    while (status == Z_OK) {
        stream.avail_in = step_to(packed.at + packed.size, stream.next_in);
        stream.avail_out = step_to(into + size, stream.next_out);
        status = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    if (status == Z_MEM_ERROR) out_of_memory(cx);
    return status == Z_STREAM_END && stream.next_out == into + size;
}

#endif
