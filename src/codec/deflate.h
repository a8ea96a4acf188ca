/* What ZIP needs of a compression library: libdeflate, or zlib in a build without it. */
#pragma once

#include "base/context.h"

/* Continues a CRC-32, which starts at 0. */
uint32_t checksum_of(uint32_t crc, Bytes bytes);
/* Whether `packed` is a raw deflate stream of exactly `size` bytes, which go to `into`. */
bool inflate_bytes(Context *cx, Bytes packed, uint8_t *into, size_t size);
